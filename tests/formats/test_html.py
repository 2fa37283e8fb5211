from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aqe_audit.formats.html import render
from aqe_audit.inspection import inspect
from aqe_audit.report import PlanRow, Plans, Remedy, Timing
from tests.formats import reports
from tests.sources.logs import FIXTURES


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, {key: value or "" for key, value in attrs})
        if tag in ("meta", "input"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def page(report):
    reader = Reader()
    reader.feed(render(report).strip())
    return reader.tree.close()


def having(root, name):
    return [element for element in root.iter() if name in element.get("class", "").split()]


def text_of(element):
    return "".join(element.itertext())


def plan_lines(entry):
    """The names in each cell of the lines that are not folded away."""
    [plans] = having(page(reports.report(entry)), "plans")
    shown = (row for row in plans.iterfind(".//tbody/tr") if row.get("class") is None)
    return [[cell.findtext(".//b") or cell.text for cell in row] for row in shown]


def dots(plot):
    return [float(dot.get("style").removeprefix("left:").rstrip("%")) for dot in plot.iter("i")]


def operators(depths, pairs=()):
    pairs = dict(pairs)
    return [
        PlanRow(depth=depth, name=str(index), role="operator", pair=pairs.get(index))
        for index, depth in enumerate(depths)
    ]


@pytest.mark.parametrize("make", reports.RED)
def test_a_gate_that_did_not_pass_is_red(make):
    [answer] = having(page(make()), "answer")
    assert answer.get("class") == "answer bad"
    assert "passed" not in text_of(answer)


@pytest.mark.parametrize("make", reports.GREEN)
def test_nothing_is_red_when_all_is_clean_or_accepted(make):
    root = page(make())
    assert text_of(root.find(".//h1")).startswith("✔ The gate passed.")
    assert having(root, "bad") == having(root, "warn") == []


def test_partners_share_a_line_and_the_cause_is_not_folded():
    assert plan_lines(reports.regressed()) == [
        ["CometHashAggregate", "HashAggregate"],
        [None, "ColumnarToRow"],
        ["CometExchange", "CometColumnarExchange"],
        ["CometHashAggregate", "HashAggregate"],
        [None, "TableCacheQueryStage"],
        ["CometSparkColumnarToColumnar", None],
        ["Scan In-memory table sales", "Scan In-memory table sales"],
    ]


def test_marks_are_words():
    marks = [text_of(having(cell, "badge")[0]) for cell in having(page(reports.red()), "marked")]
    assert marks == ["✘ fell back", "↓ JVM shuffle", "✘ fell back", "▲ cause"]


def test_without_a_reference_there_is_one_tree():
    assert plan_lines(reports.without_reference()) == [
        ["Window"],
        ["ColumnarToRow"],
        ["CometScan parquet orders"],
    ]


@pytest.mark.parametrize(
    "expected",
    [
        "1 query failed.",
        "Copy it again.",
        "returns: cache-stage-fallback",
        "supportedOperatorList Range,RDDScan",
        "Stage 5 failed. Stages 3 and 4 had finished.",
        "group-by [warm]",
        "cache-stage-fallback, in the baseline",
        "From --stress",
        "1 shuffle, 0 sorts",
        "coalesce",
        "12.6 min",
        "TableCacheQueryStage is not supported",
        "it does not work",
        "Trade-off: no skew handling.",
        "too close to tell",
    ],
)
def test_everything_in_the_report_is_shown(expected):
    assert expected in text_of(page(reports.everything()).find("body"))


def test_the_plot_has_every_sample_on_an_axis_from_zero():
    samples = [*reports.FASTER.before_samples, *reports.FASTER.after_samples]
    drawn = [left * max(samples) / 100 for left in dots(having(page(reports.proven()), "plot")[0])]
    assert drawn == pytest.approx(samples, abs=1)


@pytest.mark.parametrize("samples", [(), (0,), (-5, 1e300)])
def test_odd_samples_stay_inside_the_plot(samples):
    remedy = Remedy(timing=Timing(0, 0, True, samples))
    root = page(reports.report(reports.regressed(remedies=(remedy,))))
    inside = [0 <= left <= 100 for plot in having(root, "plot") for left in dots(plot)]
    assert inside == [True] * len(samples) * any(samples)


@pytest.mark.parametrize(
    "make", [reports.everything, lambda: inspect([str(FIXTURES / "fallbacks.zstd")])]
)
def test_the_page_refers_to_nothing_outside_it(make):
    root = page(make())
    assert root.findall(".//*[@src]") == root.findall(".//*[@href]") == []


def test_only_the_first_urgent_sections_start_open():
    assert len(page(reports.many(50)).findall(".//details[@open]")) == 12
    assert [d.findtext(".//h3") for d in page(reports.red()).findall(".//*[@open]")] == ["group-by"]


@pytest.mark.parametrize("text", [reports.AWKWARD, "\"'></script></style><!-- &lt;"])
def test_users_text_adds_no_markup(text):
    def structure(report):
        return [(element.tag, sorted(element.attrib)) for element in page(report).iter()]

    assert structure(reports.awkward(text)) == structure(reports.awkward("x"))
    assert "\x1b" not in render(reports.awkward(text))


def test_a_saved_plan_with_wrong_numbers_is_still_shown():
    rows = tuple(
        PlanRow(depth=depth, name=f"N{depth}", role="operator", pair=at, finding=at, mark="fell")
        for depth, at in ((7, 99), (-3, -1), (10**9, 0))
    )
    lines = plan_lines(replace(reports.regressed(), plans=Plans(rows, rows)))
    assert sorted(filter(None, (name for line in lines for name in line))) == sorted(
        [row.name for row in rows] * 2
    )


def test_only_forks_take_a_new_lane():
    entry = replace(reports.native(), plans=Plans((), tuple(operators([0, 1, 2, 3, 2, 3]))))
    cells = page(reports.report(entry)).findall(".//td[@style]")
    assert [cell.get("style") for cell in cells] == [f"--lane:{n}" for n in (0, 0, 1, 1, 0, 0)]


@given(st.permutations(range(8)), st.integers(0, 8))
def test_every_node_keeps_its_order_and_only_partners_share_a_line(order, paired):
    pairs = list(enumerate(order))[:paired]
    plans = Plans(operators(range(8), pairs), operators(range(8), [(b, a) for a, b in pairs]))
    lines = plan_lines(replace(reports.native(), plans=plans))
    for side in zip(*lines, strict=True):
        assert [int(name) for name in side if name] == list(range(8))
    assert {tuple(map(int, line)) for line in lines if all(line)} <= set(pairs)


def test_any_number_of_queries_gives_a_page_of_a_few_megabytes_that_says_what_it_leaves_out():
    text = render(reports.many(600))
    assert len(text.encode()) < 5_000_000
    assert "Only the first 500 queries have a section" in text
