import pytest
from msgspec.structs import replace

from aqe_audit.analysis.compare import cold_cache_rework
from aqe_audit.gate.comparisons import judge_comparison, judge_matrix
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Environment
from aqe_audit.report.comparison import Column
from tests.plans import cache, chain, entry, group_by, n, report, scan


def compare(before, after, **policy):
    return judge_comparison(before, after, Policy(**policy))


def matrix(*reports, agree=None):
    columns = [Column(target=str(at), report=each) for at, each in enumerate(reports)]
    columns[-1] = replace(columns[-1], results_agree={"group-by": agree})
    return judge_matrix(columns, {column.target: Policy() for column in columns})


def test_a_lost_operator_is_exit_1_and_a_gained_one_is_not():
    native, fell = report(group_by("native")), report(group_by("fell"))
    worse, better = compare(native, fell), compare(fell, native)
    assert (worse.exit_code, [o.now for o in worse.changes[0].lost]) == (1, ["HashAggregate"] * 2)
    assert (better.exit_code, len(better.changes[0].gained)) == (0, 2)


def test_regressed_turning_into_partial_is_no_gain():
    (change,) = compare(report(group_by("fell")), report(group_by("never"))).changes
    assert (change.lost, change.gained) == ((), ())


def test_queries_pair_by_identity_in_any_order():
    before = report(group_by("native", "a"), group_by("fell", "b"), group_by("fell", "old", "u"))
    after = report(group_by("fell", "b"), group_by("native", "a"), group_by("native", "new", "v"))
    result = compare(before, after)
    assert (result.exit_code, result.only_before, result.only_after) == (0, ("old",), ("new",))


def test_two_single_plans_pair_across_engines():
    before = n("CometSortMergeJoin", scan("a", "a#1"), scan("b", "b#2"))
    after = n("BroadcastHashJoin", n("Scan parquet|[a#2]"), n("Scan parquet|[b#1]"))
    plain = entry(after, after, "y", environment=Environment())
    (change,) = compare(report(entry(before, before, "x")), report(plain)).changes
    assert len(change.lost) == 3
    assert [(o.was, o.now) for o in change.joins] == [("CometSortMergeJoin", "BroadcastHashJoin")]


def test_what_cannot_be_compared_is_exit_2():
    failed = group_by(outcome="failed", note="boom")
    assert compare(report(group_by()), report(failed)).exit_code == 2
    assert compare(report(group_by(name="a"), group_by(name="b")), report()).exit_code == 2


def test_cold_rework_names_what_the_warm_run_does_without():
    cold = chain("SortAggregate", "Sort", "Exchange", "SortAggregate", "Sort", cache())
    warm = chain("SortAggregate", "SortAggregate", cache())
    finding = cold_cache_rework(entry(cold, cold), entry(warm, warm))
    assert [operator.now for operator in finding.operators] == ["Sort", "Exchange", "Sort"]
    assert "1 shuffle and 2 sorts" in finding.message
    assert cold_cache_rework(entry(warm, warm), entry(cold, cold)) is None


def test_a_pair_of_caches_is_no_comparison():
    shared = replace(group_by("native", "cache:t"), kind="cache")
    before = report(group_by(name="a"), group_by(name="b"), shared)
    after = report(group_by("native", "c", "u"), group_by("native", "d", "u"), shared)
    assert compare(before, after, allow_incomplete=True).exit_code == 2


def test_two_runs_without_an_engine_pass_only_if_plain_spark_was_asked_for():
    plan = n("Filter", cache())
    plain = report(entry(plan, plan, environment=Environment()))
    assert compare(plain, plain, allow_incomplete=True).exit_code == 2
    assert compare(plain, plain, no_engine=True).exit_code == 0
    assert compare(plain, report(group_by("native"))).exit_code == 0


@pytest.mark.parametrize(
    ("later_name", "operator"), [("q", "Project"), ("r", "Project"), ("q", "Window")]
)
def test_a_query_whose_fingerprint_changed_cannot_leave_the_engine(later_name, operator):
    native = n("CometProject", scan("a", "a#1"))
    spark = n(operator, n("Scan parquet|[a#1]") if operator == "Project" else cache())
    before = report(group_by(), entry(native, native, "q", named=False))
    after = report(group_by(), entry(spark, spark, later_name, named=False))
    assert compare(before, after).exit_code == matrix(before, after).exit_code == 1


def test_a_new_query_with_a_udf_fails_and_is_named():
    plan = chain("BatchEvalPython [tier(a#1)#8], [pythonUDF0#9]", scan("a", "a#1"))
    before, after = report(group_by()), report(group_by(), entry(plan, plan, "tiers"))
    result = compare(before, after, allow_incomplete=True)
    assert (result.exit_code, result.only_after) == (1, ("tiers",))
    assert result.failures == ("tiers is new, and needs Spark for tier.",)


@pytest.mark.parametrize(("agree", "exit_code"), [(True, 0), (None, 0), (False, 1)])
def test_a_matrix_fails_when_results_differ(agree, exit_code):
    assert matrix(report(group_by()), report(group_by()), agree=agree).exit_code == exit_code


def test_a_matrix_that_stopped_after_one_target_compared_nothing():
    assert matrix(report(group_by("native"))).exit_code == 2
