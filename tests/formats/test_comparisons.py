"""`compare`, `matrix` and --against-spark in every format."""

import html
import re
from xml.etree.ElementTree import fromstring

import cmarkgfm
import pytest
from msgspec.structs import replace

from aqe_audit.formats import report_renderer, terminal
from aqe_audit.gate.comparisons import judge_comparison
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Environment
from tests.formats import compared
from tests.formats.reports import AWKWARD
from tests.formats.test_markdown import unfolded
from tests.plans import chain, entry, n, report, scan

every_format = pytest.mark.parametrize("name", ["text", "markdown", "junit", "github", "html"])


def render(name, result):
    return terminal.render(result, width=300) if name == "text" else report_renderer(name)(result)


def words(name, result):
    """What a reader sees."""
    text = render(name, result)
    if name == "markdown":
        text = cmarkgfm.github_flavored_markdown_to_html(text)
    if name == "junit":
        text = " ".join(f"{e.get('name', '')} {e.text or ''}" for e in fromstring(text).iter())
    if name in ("markdown", "html"):
        text = html.unescape(re.sub(r"<[^>]*>", " ", text))
    return " ".join(text.split())


@every_format
def test_a_report_gives_the_ratio_the_slower_query_and_the_rows_that_differ(name):
    text = words(name, compared.run())
    assert "Not the same answers as plain Spark in 1 of 4 queries: fast." in text
    assert "the 3 queries timed are 1.2× as fast (1.1× to 1.4×) with the engine: 4,000 ms" in text
    assert "1 query ran slower." in text
    assert "With the recommended settings they are 2.5× as fast (2.3× to 2.8×)." in text
    assert "0.9–1.1×" in text and "0.5× (0.4–0.6)" in text
    assert re.search(r"merge\W+not compared\W+it has no query", text)
    assert "It took 2,000 ms with the engine, and 1,000 ms on plain Spark." in text
    assert "Spark: id=1, name='<b>|Ab'" in text.replace("  ", " ")


@every_format
def test_without_an_engine_a_difference_is_called_noise(name):
    run = compared.run()
    plain = tuple(replace(entry, environment=Environment("4.1.4")) for entry in run.queries)
    text = words(name, replace(run, queries=plain))
    assert "Neither session has an engine, so this is noise: the first is 1.2× as fast" in text
    assert "with the engine:" not in text


@pytest.mark.parametrize("width", [80, 100])
def test_a_narrow_table_cuts_no_verdict_and_no_reason(width):
    run, why = compared.run("a long name " * 4), "it fails on plain Spark: " + "no such table " * 5
    run = replace(run, against_spark=replace(run.against_spark, skipped={"merge": why}))
    text = " ".join(terminal.render(run, width=width).split())
    assert "1,000 ms 0.9–1.1× 1,000 ms 0.9–1.1×" in text
    assert why in text


@every_format
def test_two_logs_give_a_ratio_and_the_operators_that_grew(name):
    text = words(name, compared.logs())
    assert (
        "between 0.3× and 1.6× as fast with the engine: 3,000 ms against 2,000 ms, in one" in text
    )
    assert "Task time grew most in CometHashAggregate (200 → 900 ms)." in text
    assert not re.search("[✔✅] q0", text)
    assert ("gained:" in text) is (name == "html")


@every_format
def test_compare_names_what_was_lost(name):
    assert "lost: CometHashAggregate → HashAggregate" in words(name, compared.lost())


@every_format
def test_a_matrix_names_losses_results_that_differ_and_targets_that_did_not_run(name):
    text = words(name, compared.matrix())
    assert "q on new" in text and "lost: CometHashAggregate → HashAggregate" in text
    assert "result of r on new" in text and "Its result differs from that on old." in text
    assert "regressed 1/3" in text
    assert name == "text" or "broken: No jar." in words(name, compared.matrix(broken=True))


@pytest.mark.parametrize(
    ("result", "failures", "errors"),
    [(compared.logs(), 0, 0), (compared.lost(), 2, 0), (compared.matrix(broken=True), 2, 2)],
)
def test_junit_and_github_fail_as_the_exit_code_does(result, failures, errors):
    suites = fromstring(render("junit", result))
    assert (int(suites.get("failures")), int(suites.get("errors"))) == (failures, errors)
    assert render("github", result).count("::error") == failures + errors


@every_format
@pytest.mark.parametrize("make", [compared.run, compared.logs, compared.lost, compared.matrix])
def test_names_stay_text(name, make):
    text = render(name, make(AWKWARD))
    assert "\x1b" not in text and "\n::error::x" not in text
    assert "<b> ]]>" in words(name, make(AWKWARD))
    if name == "markdown":
        assert "raw HTML omitted" not in cmarkgfm.github_flavored_markdown_to_html(unfolded(text))


def test_markdown_of_thousands_of_queries_fits_in_a_comment():
    assert len(render("markdown", compared.logs(number=2_000)).encode()) < 65_536


@every_format
def test_more_operators_on_spark_get_no_tick_although_none_was_lost(name):
    native = chain("CometFilter", scan("a", "a#1"))
    before, after = (report(entry(plan, plan)) for plan in (native, n("Window", native)))
    text = words(name, judge_comparison(before, after, Policy()))
    assert "The gate failed: 1 query has more work on Spark." in text
    assert "2/2 → 2/3 native" in text
    assert not re.search("[✔✅]", text)


@every_format
def test_queries_without_a_partner_are_in_the_answer(name):
    text = words(name, replace(compared.logs(), only_before=("a", "b"), only_after=("c",)))
    assert "The gate passed, but 3 queries had no partner in the other run." in text
    assert "Only before, so in no figure here: a and b." in text
