"""Without a judged query, nothing exits 0."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aqe_audit.gate import baseline
from aqe_audit.gate.comparisons import judge_comparison, judge_matrix
from aqe_audit.gate.judge import has_valid_answer, judge
from aqe_audit.gate.policy import Ignore, Policy
from aqe_audit.plan import Environment
from aqe_audit.report import Problem, Report
from aqe_audit.report.comparison import Column
from tests.plans import cache, entry, group_by, n, report

NAMES = st.sampled_from(["a", "b", "c"])
STATES = st.sampled_from(["native", "fell", "never"])
JUDGED = st.builds(group_by, STATES, NAMES)
COMMAND = n("Execute InsertIntoHadoopFsRelationCommand")
FILTER = n("Filter", cache())
NEVER_JUDGED = st.one_of(
    st.builds(group_by, STATES, NAMES, outcome=st.sampled_from(["failed", "unfinished"])),
    JUDGED.map(lambda each: replace(each, kind="cache")),
    NAMES.map(lambda name: entry(COMMAND, COMMAND, name)),
    NAMES.map(lambda name: entry(COMMAND, COMMAND, name, environment=Environment())),
)
PLAIN_SPARK = NAMES.map(lambda name: entry(FILTER, FILTER, name, environment=Environment()))
POLICIES = st.builds(
    Policy,
    fail_on=st.sampled_from(["error", "warning", "never"]),
    min_native=st.none() | st.floats(),
    allow_incomplete=st.booleans(),
    no_engine=st.booleans(),
    ignores=st.sampled_from([(), (Ignore(reason="all", query="*"),)]),
)


def reports(entries):
    problems = st.sampled_from([(), (Problem("cut"),)])
    queries = st.lists(entries, max_size=4).map(tuple)
    return st.builds(Report, queries=queries, problems=problems, passed=st.booleans())


def unjudged(policy):
    return reports(NEVER_JUDGED if policy.no_engine else NEVER_JUDGED | PLAIN_SPARK)


@given(POLICIES, st.none() | reports(JUDGED | NEVER_JUDGED), st.data())
def test_a_report(policy, accepted, data):
    empty = data.draw(unjudged(policy))
    known = accepted and baseline.updated(None, accepted)
    judged = judge(empty, policy, known)
    assert (judged.gate.exit_code, judged.passed) == (2, False)
    assert not has_valid_answer(empty, policy)


@given(
    POLICIES, reports(JUDGED), reports(st.builds(group_by, STATES, st.just("other"), st.just("u")))
)
def test_a_baseline_of_other_queries(policy, run, accepted):
    assert not judge(run, policy, baseline.updated(None, accepted)).passed


@given(POLICIES, st.data())
def test_a_comparison_and_a_matrix(policy, data):
    sides = data.draw(st.lists(unjudged(policy), min_size=2, max_size=3))
    assert judge_comparison(sides[0], sides[1], policy).exit_code == 2
    sides[0] = data.draw(reports(JUDGED))
    columns = [Column(target=str(at), report=side) for at, side in enumerate(sides)]
    assert judge_matrix(columns, dict.fromkeys("012", policy)).exit_code == 2


@given(POLICIES, reports(JUDGED), reports(NEVER_JUDGED))
def test_a_comparison_with_one_empty_side(policy, full, empty):
    assert judge_comparison(full, empty, policy).exit_code == 2
    assert judge_comparison(empty, full, policy).exit_code == 2


def test_select_1_is_a_query_and_has_no_native_share():
    plan = n("LocalTableScan [1#1]")
    assert judge(report(entry(plan, plan)), Policy()).passed
    assert judge(report(entry(plan, plan)), Policy(min_native=90)).gate.exit_code == 2
