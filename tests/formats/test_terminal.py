import re

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from aqe_audit.formats import report_renderer
from aqe_audit.formats.document import findings
from aqe_audit.formats.terminal import render
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.report import Cause, Finding, Operator, Remedy, Timing
from aqe_audit.report.ratio import Ratio
from tests.formats import reports
from tests.plans import chain, entry, group_by, n, report, scan

ANSI = re.compile(r"\x1b\[[\d;]*m")


def judged(*entries):
    return judge(report(*entries), Policy())


def test_the_answer_comes_first_then_what_fell_and_why():
    lines = render(judged(group_by(), group_by("native", "fine")), width=80).splitlines()
    assert lines[:12] == [
        "The gate failed: 1 query fell back to Spark while running.",
        "Spark 3.5.9 · Comet 0.12.0 · 2 queries",
        "1 regressed, 1 native; 4 of 6 operators ran natively.",
        "",
        "✘ group-by   w.sql:1   3/3 → 1/3 native",
        "  2 operators fell back to Spark when AQE planned again above the cached table",
        "  t. (cache-stage-fallback)",
        "    planned                  ran",
        "    CometHashAggregate       ✘ HashAggregate",
        "    CometExchange              CometColumnarExchange",
        "    CometHashAggregate       ✘ HashAggregate",
        "                             ▲ TableCacheQueryStage   ← cause",
    ]


def test_colour_adds_nothing_but_colour():
    result = judged(group_by(), group_by("never", "other"))
    coloured = render(result, colour=True, verbose=True)
    assert "\x1b[31m" in coloured
    assert ANSI.sub("", coloured) == render(result, verbose=True)


def test_a_finding_that_repeats_in_one_plan_is_shown_three_times_and_hides_no_other():
    def union(*tops):
        branches = (
            chain(f"{top} [k#{at}]", "CometExchange", scan(f"t{at}", f"k#{at}"))
            for at, top in enumerate(tops)
        )
        return n("CometUnion", *branches)

    planned = union(*["CometHashAggregate"] * 10, "CometSort")
    result = judged(entry(planned, union(*["HashAggregate"] * 10, "Sort")))
    short, full = render(result), render(result, verbose=True)
    assert short.count("✘ HashAggregate") == 3
    assert short.count("✘ Sort") == 1
    assert "The same in 7 more places of this plan. -v lists each." in short
    assert full.count("(replan-fallback)") == 11


@pytest.mark.parametrize("width", [80, 160])
def test_a_hundred_queries_are_short_with_the_failing_ones_first(width):
    states = ["never"] * 40 + ["native"] * 50 + ["fell"] * 10
    entries = [
        group_by(state, f"{'数' * 32}{i}" if i == 3 else f"q{i}") for i, state in enumerate(states)
    ]
    lines = render(judged(*entries), width=width).splitlines()
    assert len(lines) < 60
    assert sum(line.startswith("✘ q9") for line in lines) == 5
    assert "45 more need attention. -v lists them." in lines
    assert lines[0] == "The gate failed: 10 queries fell back to Spark while running."
    # What is meant to be copied is never cut or wrapped.
    assert all(cell_len(line) <= width for line in lines if "--conf" not in line)


def test_top_lists_only_so_many_and_still_sums_up_all():
    text = render(judged(*(group_by(name=f"q{i}") for i in range(5))), top=2)
    assert ("q1" in text, "q2" in text, "5 regressed" in text) == (True, False, True)


def test_proofs_say_what_failed_and_give_no_ratio_within_the_noise():
    fell = group_by()
    remedies = (
        Remedy(
            settings={"a": "1"},
            proven=True,
            timing=Timing(549, 632, False, (500, 700), (520, 690), Ratio(0.87, 0.55, 1.37)),
        ),
        Remedy(settings={"b": "1"}, proven=False, note="it changes the result"),
    )
    text = render(
        judged(replace(fell, findings=(replace(fell.findings[0], remedies=remedies),))), width=200
    )
    assert "549 ms → 632 ms, between 0.6× and 1.4× as fast" in " ".join(text.split())
    assert "--conf b=1\n  Tried by running: it does not work. It changes the result." in text
    assert "faster" not in text and "slower" not in text


def test_every_query_that_failed_alike_is_named():
    failed = (group_by("native", name, outcome="failed", note="boom") for name in ("q12", "q90"))
    assert "boom\n  The same in q90." in render(judged(*failed))


def test_a_query_that_was_judged_without_rows_is_pointed_out():
    emptied = entry(n("CometFilter", scan("a", "a#1")), n("EmptyRelation"), "q7")
    assert "For lack of rows AQE removed 2 operators of q7." in render(judged(emptied))


def test_a_reason_of_a_higher_operator_names_it_and_yields_to_a_known_cause():
    operators = (Operator(None, "HashAggregate", reason="buffers differ"),)
    causes = (Cause("Scan", reason="not supported"),)
    finding = Finding(rule="never-native", severity="warning", causes=causes, operators=operators)
    assert findings.reasons(finding) == ["not supported", "buffers differ (at HashAggregate)"]
    assert findings.reasons(replace(finding, rule="never-native-cache")) == ["not supported"]
    assert findings.reasons(replace(finding, rule="never-native-cache", causes=())) == []


def test_rows_name_their_engine_only_where_engines_differ():
    old, new = group_by(), group_by("native")
    new = replace(new, environment=replace(new.environment, engine_version="1.2.0"))
    rows = [
        row for row in render(judged(old, new), top=2, verbose=True).splitlines() if "/3" in row
    ]
    assert {row.rpartition("   ")[2] for row in rows} >= {"Comet 0.12.0", "Comet 1.2.0"}


@pytest.mark.parametrize("name", ["text", "markdown", "junit"])
@pytest.mark.parametrize("words", range(0, 30, 3))
def test_no_text_of_a_user_becomes_a_command_in_ci(name, words):
    """Wrapping can put any word at the start of a line."""
    report = reports.awkward("word " * words + "::error::x ##[error]y ##vso[task.complete]")
    text = (
        render(report, width=40, verbose=True) if name == "text" else report_renderer(name)(report)
    )
    assert "::error::x" in text
    assert not re.search(r"^\s*::|##(vso)?\[", text, re.MULTILINE)
