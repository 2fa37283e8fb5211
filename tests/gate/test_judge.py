import pytest

from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Ignore, Policy
from aqe_audit.plan import Environment
from aqe_audit.report import Problem
from tests.plans import cache, entry, group_by, n, report

FELL, NEVER, NATIVE = (group_by(state, state) for state in ("fell", "never", "native"))
FAILED = group_by(name="failed", outcome="failed", note="boom")
PLAIN = entry(n("Filter", cache()), n("Filter", cache()), environment=Environment())


@pytest.mark.parametrize(
    ("entries", "policy", "exit_code"),
    [
        ([NATIVE], {}, 0),
        ([FELL], {}, 1),
        ([NEVER], {}, 0),
        ([NEVER], {"fail_on": "warning"}, 1),
        ([FELL], {"fail_on": "never", "min_native": 100}, 0),
        ([NEVER, NATIVE], {"min_native": 66}, 0),
        ([NEVER, NATIVE], {"min_native": 67}, 1),
        ([FELL], {"severity": {"cache-stage-fallback": "warning"}}, 0),
        ([NEVER], {"severity": {"never-native-cache": "error"}}, 1),
        ([], {}, 2),
        ([FELL, FAILED], {}, 2),
        ([NATIVE, FAILED], {"fail_on": "never"}, 2),
        ([NATIVE, FAILED], {"allow_incomplete": True}, 0),
        ([FELL, FAILED], {"allow_incomplete": True}, 1),
        ([FAILED], {"allow_incomplete": True}, 2),
        ([PLAIN], {}, 2),
        ([PLAIN], {"allow_incomplete": True}, 2),
        ([PLAIN], {"no_engine": True}, 0),
        ([PLAIN, FAILED], {"no_engine": True}, 2),
    ],
)
def test_exit_codes(entries, policy, exit_code):
    judged = judge(report(*entries), Policy(**policy))
    assert (judged.gate.exit_code, judged.passed) == (exit_code, exit_code == 0)


@pytest.mark.parametrize(("fatal", "exit_code"), [(False, 0), (True, 2)])
def test_allow_incomplete_excuses_damage_but_not_bad_input(fatal, exit_code):
    damaged = report(NATIVE, problems=(Problem("cut", fatal=fatal),))
    assert judge(damaged, Policy()).gate.exit_code == 2
    assert judge(damaged, Policy(allow_incomplete=True)).gate.exit_code == exit_code


@pytest.mark.parametrize(
    "selector",
    [
        {"rule": "cache-stage-fallback"},
        {"query": "fe*"},
        {"operator": "HashAggregate"},
        {"table": "t"},
        {"source": "w.sql:1"},
    ],
)
def test_an_ignore_accepts_what_it_names(selector):
    judged = judge(report(FELL), Policy(ignores=(Ignore(reason="known", **selector),)))
    assert (judged.passed, judged.queries[0].findings[0].ignored) == (True, "known")
    assert judged.gate.notes == ()


def test_an_ignore_needs_all_its_parts_to_match_and_is_reported_otherwise():
    ignore = Ignore(reason="known", rule="cache-stage-fallback", table="other")
    judged = judge(report(FELL), Policy(ignores=(ignore,)))
    assert judged.gate.exit_code == 1
    assert judged.gate.notes == (
        "An ignore matches nothing: rule cache-stage-fallback, table other.",
    )


def test_one_who_said_that_there_is_no_engine_is_not_asked_to_name_it():
    def note(**policy):
        return judge(report(PLAIN), Policy(**policy)).queries[0].note

    assert "name it with --engine" in note()
    assert note(no_engine=True) == "It ran on plain Spark, as --engine none says."
