import re

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from aqe_audit.formats import phrases
from aqe_audit.formats.terminal import render
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.report import Cause, Finding, Operator, Remedy, Timing
from tests.plans import entry, group_by, n, report, scan

ANSI = re.compile(r"\x1b\[[\d;]*m")


def judged(*entries):
    return judge(report(*entries), Policy())


def test_the_answer_comes_first_then_what_fell_and_why():
    lines = render(judged(group_by(), group_by("native", "fine")), width=80).splitlines()
    assert lines[:15] == [
        "Spark 3.5.9 · Comet 0.12.0 · 2 queries",
        "",
        "✘ group-by   regressed   3/3 → 1/3 native",
        "✔ fine       native      3/3",
        "",
        "group-by  w.sql:1                                           cache-stage-fallback",
        "2 operators fell back to Spark when AQE planned again above the cached table t.",
        "",
        "  planned                  ran",
        "  CometHashAggregate       ✘ HashAggregate",
        "  CometExchange              CometColumnarExchange",
        "  CometHashAggregate       ✘ HashAggregate",
        "                           ▲ TableCacheQueryStage   ← cause",
        "  Scan In-memory table t     Scan In-memory table t",
        "",
    ]
    assert lines[-1] == "1 regressed, 1 native; 4 of 6 operators ran natively. The gate failed."


def test_colour_adds_nothing_but_colour():
    result = judged(group_by(), group_by("never", "other"))
    coloured = render(result, colour=True, verbose=True)
    assert "\x1b[31m" in coloured
    assert ANSI.sub("", coloured) == render(result, verbose=True)


@pytest.mark.parametrize("width", [80, 160])
def test_a_hundred_queries_fit_a_few_screens_with_the_failing_ones_listed(width):
    states = ["never"] * 40 + ["native"] * 50 + ["fell"] * 10
    entries = [
        group_by(state, f"{'数' * 32}{i}" if i == 3 else f"q{i}") for i, state in enumerate(states)
    ]
    lines = render(judged(*entries), width=width).splitlines()
    assert len(lines) < 110
    assert sum(line.startswith("✘ q9") for line in lines) == 10
    # What is meant to be copied is never cut or wrapped.
    assert all(cell_len(line) <= width for line in lines if "--conf" not in line)


def test_top_lists_only_so_many_and_still_sums_up_all():
    text = render(judged(*(group_by(name=f"q{i}") for i in range(5))), top=2)
    assert ("q1" in text, "q2" in text, "5 regressed" in text) == (True, False, True)


def test_proofs_say_what_failed_and_give_no_ratio_within_the_noise():
    fell = group_by()
    remedies = (
        Remedy(
            settings={"a": "1"}, proven=True, timing=Timing(549, 632, False, (500, 700), (520, 690))
        ),
        Remedy(settings={"b": "1"}, proven=False, note="it changes the result"),
    )
    text = render(judged(replace(fell, findings=(replace(fell.findings[0], remedies=remedies),))))
    assert "no measurable difference: 549 ms (500–700) → 632 ms (520–690)" in text
    assert "✘ failed   --conf b=1\n             it changes the result" in text
    assert "faster" not in text and "slower" not in text


def test_a_short_table_name_is_not_mistaken_for_part_of_the_node():
    assert phrases.cause(Cause("TableCacheQueryStage", "t")) == "TableCacheQueryStage of t"
    assert phrases.cause(Cause("Scan In-memory table t", "t")) == "Scan In-memory table t"


def test_every_query_that_failed_alike_is_named():
    failed = (group_by("native", name, outcome="failed", note="boom") for name in ("q12", "q90"))
    assert "boom\nThe same in q90." in render(judged(*failed))


def test_a_query_that_passes_only_because_its_data_is_empty_is_pointed_out():
    emptied = entry(n("CometFilter", scan("a", "a#1")), n("EmptyRelation"), "q7")
    assert "No rows match in q7, so AQE left no operator to check." in render(judged(emptied))


def test_a_reason_of_a_higher_operator_names_it_and_yields_to_a_known_cause():
    operators = (Operator(None, "HashAggregate", reason="buffers differ"),)
    causes = (Cause("Scan", reason="not supported"),)
    finding = Finding(rule="never-native", severity="warning", causes=causes, operators=operators)
    assert phrases.reasons(finding) == ["not supported", "buffers differ (at HashAggregate)"]
    assert phrases.reasons(replace(finding, rule="never-native-cache")) == ["not supported"]
    assert phrases.reasons(replace(finding, rule="never-native-cache", causes=())) == []


def test_rows_name_their_engine_only_where_engines_differ():
    old, new = group_by(), group_by("native")
    new = replace(new, environment=replace(new.environment, engine_version="1.2.0"))
    assert render(judged(old, new)).splitlines()[2:4] == [
        "✘ group-by   regressed   3/3 → 1/3 native   Comet 0.12.0",
        "✔ group-by   native      3/3                Comet 1.2.0",
    ]
