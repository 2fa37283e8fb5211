"""The output is read with cmark-gfm, the parser that GitHub uses."""

import re
from xml.etree.ElementTree import fromstring

import cmarkgfm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aqe_audit.formats.markdown import render
from aqe_audit.formats.phrases import plain
from aqe_audit.report import Problem, Recommendation
from tests.formats import reports

COMMENT_LIMIT = 65_536
MARKUP = [
    reports.AWKWARD,
    "@team #12 GH-3 !4 deadbeef :smile: $x$",
    "https://example.com www.example.com me@example.com [a](b) ![a](b)",
    "`a` `` ``` **b** _c_ ~~d~~ &amp; \\",
    "a \\| b",
    "- [ ] task",
    "1. first",
    "# title",
    "> quote",
    "---",
    "<!-- hidden",
]


def unfolded(text):
    """Folds are the only HTML that it may hold."""
    return re.sub(r"(?m)^(<details><summary>[\w ,]+</summary>|</details>)$", "", text)


def page(report):
    html = cmarkgfm.github_flavored_markdown_to_html(unfolded(render(report)))
    assert "<!-- raw HTML omitted -->" not in html
    return fromstring(f"<body>{html}</body>")


def text_of(element):
    return "".join(element.itertext())


def table(report):
    return [[text_of(cell) for cell in row] for row in page(report).iterfind("table/tbody/tr")]


@pytest.mark.parametrize("make", reports.RED)
def test_a_gate_that_did_not_pass_says_so_first(make):
    assert render(make()).startswith("## ❌ aqe-audit: The ")


@pytest.mark.parametrize("make", reports.GREEN)
def test_clean_and_accepted_queries_are_not_red_and_get_no_section(make):
    text = render(make())
    assert text.startswith("## ✅ aqe-audit: The gate passed.")
    assert "❌" not in text
    assert "Cause" not in text


def test_the_table_has_the_most_urgent_first():
    assert table(reports.red()) == [
        ["group-by", "✘ fails", "regressed", "3/3 → 1/3 native"],
        ["filter-sum", "✔ passes", "native", "2/2 native"],
    ]


def test_the_table_says_what_was_accepted():
    assert [row[1] for row in table(reports.accepted())] == ["– accepted"] * 2


@pytest.mark.parametrize(
    "expected",
    [
        "1 query failed.",
        "app-2.lz4 is cut short.\n\nCopy it again.",
        "Stage 5 failed. Stages 3 and 4 had finished.",
        "group-by [cold] · sql/sales.sql:7",
        "▲ TableCacheQueryStage   ← cause",
        "CometHashAggregate           ✘ HashAggregate",
        "The engine says: TableCacheQueryStage is not supported",
        "--conf spark.comet.sparkToColumnar",
        "2.1× as fast",
        "too close to tell",
        "--conf spark.comet.x=1\nTried by running: it does not work.",
        "Trade-off: no skew handling.",
        "From --stress",
        "returns: cache-stage-fallback",
        "The baseline was written with Comet 0.9.0.",
    ],
)
def test_what_needs_action_is_told(expected):
    assert expected in text_of(page(reports.everything()))


def test_gate_failures_are_told():
    assert reports.SHARE_TOO_LOW in text_of(page(reports.under_min_native()))
    assert "1 more sort is on Spark." in render(reports.grown())
    assert "Nothing was audited." in render(reports.nothing())


def test_the_recommendation_is_lines_for_spark_defaults():
    settings = {"spark.a": "x,y", "spark.b": "C:\\tmp ```"}
    recommendation = Recommendation(settings=settings, spark_before=2, spark_after=0)
    block = page(reports.report(recommendation=recommendation)).find("pre")
    assert text_of(block) == "spark.a x,y\nspark.b C:\\\\tmp ```\n"


def test_thousands_of_queries_fit_a_comment_and_say_what_is_left_out():
    report = reports.many(3000)
    text = render(report)
    assert len(text.encode()) < COMMENT_LIMIT
    assert "2,995 more need attention." in text
    assert text.count("The rest is left out for size.") == 2
    assert text.count("<details>") == text.count("</details>") == 2
    assert "spark-defaults.conf" in text


def test_long_text_in_every_field_fits_a_comment():
    report = reports.awkward("語<" * 1000)
    lists = dict.fromkeys(("failures", "fixed", "notes"), report.gate.notes * 50)
    report = replace(
        report,
        queries=report.queries * 10,
        problems=report.problems * 50,
        gate=replace(report.gate, **lists),
    )
    assert len(render(report).encode()) < COMMENT_LIMIT
    assert "The rest is left out for size." in render(report)


@pytest.mark.parametrize("text", MARKUP)
def test_users_text_adds_no_markup(text):
    def structure(report):
        return [element.tag for element in page(report).iter() if element.tag != "code"]

    assert structure(reports.awkward(text)) == structure(reports.awkward("x"))
    assert table(reports.report(reports.native(text)))[0][0] == plain(text)


@pytest.mark.parametrize("text", MARKUP[1:3])
def test_mentions_references_and_links_are_only_in_code(text):
    body = page(reports.awkward(text))
    for code in body.iter("code"):
        code.text = ""
    assert not re.search(r"[@#$]|!4|GH-|deadbeef|:smile:|example", text_of(body))


@given(st.text(" \\`*_[]()<>&|~#@$!:/.-+=1aw\n", min_size=1).filter(str.strip))
def test_any_sentence_reads_as_it_was_written(sentence):
    item = page(reports.report(problems=(Problem("Why.", f"{sentence}."),))).find("ul/li")
    assert text_of(item).split() == plain(f"{sentence}.").split()
    assert {child.tag for child in item} <= {"code"}
