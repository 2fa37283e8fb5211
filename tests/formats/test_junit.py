from xml.etree.ElementTree import fromstring

import pytest

from aqe_audit.formats.junit import render
from tests.formats import reports


def cases(report):
    return list(fromstring(render(report).encode()).iter("testcase"))


def results(report):
    return {case.get("name"): case[0].tag.replace("system-out", "passed") for case in cases(report)}


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (reports.clean(), {"filter-sum": "passed", "gate": "passed"}),
        (reports.red(), {"filter-sum": "passed", "group-by": "failure", "gate": "failure"}),
        (reports.accepted(), {"group-by": "skipped", "rollup": "skipped", "gate": "passed"}),
        (reports.report(reports.regressed()), {"group-by": "passed", "gate": "passed"}),
        (reports.grown(), {"group-by": "failure", "gate": "failure"}),
        (reports.under_min_native(), {"filter-sum": "passed", "gate": "failure"}),
        (reports.nothing(), {"gate": "error"}),
    ],
)
def test_results_follow_the_gate(report, expected):
    assert results(report) == expected


@pytest.mark.parametrize(
    ("exit_code", "result", "gate"),
    [(2, "error", "error"), (1, "skipped", "failure"), (0, "skipped", "passed")],
)
def test_what_could_not_be_audited_is_an_error_unless_excused(exit_code, result, gate):
    assert results(reports.incomplete(exit_code)) == {
        "filter-sum": "passed",
        "divide": result,
        "app-2.lz4 is cut short.": result,
        "gate": gate,
    }


def test_totals_count_the_cases():
    root = fromstring(render(reports.everything()).encode())
    totals = {"name": "aqe-audit", "tests": "10", "failures": "1", "errors": "3", "skipped": "1"}
    assert root.attrib == root[0].attrib == totals


def test_a_failure_has_its_place_its_cause_and_its_remedies():
    case, gate = cases(reports.proven())
    assert (case.get("file"), case.get("line")) == ("sql/sales.sql", "7")
    assert case[0].get("message").startswith("cache-stage-fallback: 2 operators fell")
    for expected in (
        "▲ TableCacheQueryStage",
        "it does not work.",
        "2.1× as fast",
    ):
        assert expected in case[0].text
    assert "supportedOperatorList Range," in gate[0].text


def test_a_skip_and_a_gate_failure_say_why():
    assert "ignored: tiny table" in cases(reports.accepted())[1][0].get("message")
    assert cases(reports.under_min_native())[-1][0].get("message").endswith(reports.SHARE_TOO_LOW)


def test_names_are_unique():
    report = reports.report(*map(reports.native, ["a", "a", "a (2)", "a", "gate"]))
    assert list(results(report)) == ["a", "a (3)", "a (2)", "a (4)", "gate", "gate (2)"]


def test_phases_and_stresses_are_cases_of_their_own():
    expected = {"group-by [cold]", "group-by [warm]", "orders [skew-split]"}
    assert expected <= set(results(reports.everything()))


@pytest.mark.parametrize(
    ("text", "shown"),
    [(reports.AWKWARD, reports.AWKWARD_SHOWN), ('"&\0\ud800\uffff', '"&\\x00\\ud800\\uffff')],
)
def test_users_text_stays_text(text, shown):
    *others, gate = cases(reports.awkward(text))
    [first] = [case for case in others if case.get("line")]
    assert first.get("name").startswith(shown) and first.get("file") == shown
    assert shown in gate[0].text
