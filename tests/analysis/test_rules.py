import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.plan import Capture, Environment, Stage
from tests.plans import COMET, cache, capture, chain, changes, entry, group_by, n, rules, scan

A, B = scan("a", "a#1"), scan("b", "b#2")
GLUTEN = Environment("3.5.5", "gluten", "1.7.0")


def staged(source, read="coalesced", exchange="CometExchange"):
    return chain(f"AQEShuffleRead {read}", "ShuffleQueryStage 0", exchange, source)


def native_join(left=A, right=B, exchange="CometExchange"):
    sides = (chain("CometSort", exchange, side) for side in (left, right))
    return n("CometSortMergeJoin [a#1], [b#2], Inner", *sides)


def split_join(left=A, right=B, exchange="CometExchange"):
    return n(
        "SortMergeJoin(skew=true) [a#1], [b#2], Inner",
        n("Sort", staged(left, "coalesced and skewed", exchange)),
        n("Sort", staged(right, "coalesced", exchange)),
    )


def test_an_aggregate_above_a_cache_stage_is_one_finding_through_the_jvm_shuffle():
    audited = group_by()
    assert (audited.verdict, audited.reference) == ("regressed", "initial")
    assert rules(audited) == ["cache-stage-fallback", "shuffle-downgrade"]
    finding = audited.findings[0]
    assert changes(finding) == [("CometHashAggregate", "HashAggregate")] * 2
    assert [(c.node, c.relation) for c in finding.causes] == [("TableCacheQueryStage", "t")]
    assert (audited.coverage.reference.native, audited.coverage.final.spark) == (3, 2)


def test_a_skewed_join_over_a_filtered_cache_is_not_the_caches_fault():
    before = chain("CometFilter", "CometSparkRowToColumnar", cache("t", "a#1"))
    after = chain(
        "CometFilter", "CometSparkRowToColumnar", "TableCacheQueryStage", cache("t", "a#1")
    )
    audited = entry(native_join(before), split_join(after))
    assert rules(audited) == ["skew-split-fallback"]
    assert {cause.node for cause in audited.findings[0].causes} == {"AQEShuffleRead"}


def test_what_never_was_native_keeps_its_own_cause_beneath_a_fallen_join():
    before = n("Filter", cache("t", "a#1"))
    after = chain("Filter", "TableCacheQueryStage", cache("t", "a#1"))
    jvm = "CometColumnarExchange"
    audited = entry(native_join(before, exchange=jvm), split_join(after, exchange=jvm))
    assert rules(audited) == ["skew-split-fallback", "never-native-cache"]
    assert changes(audited.findings[1]) == [(None, "Filter")]


def test_both_sides_of_a_split_join_that_stayed_native_are_one_finding():
    final = n("CometSortMergeJoin", n("Sort", staged(A, "skewed")), n("Sort", staged(B)))
    (finding,) = entry(native_join(), final).findings
    assert (finding.rule, changes(finding)) == ("skew-split-fallback", [("CometSort", "Sort")] * 2)


def test_a_switched_join_is_still_that_join_and_added_operators_have_no_was():
    final = n("BroadcastHashJoin", n("BroadcastExchange", staged(A)), staged(B))
    audited = entry(native_join(), final)
    assert rules(audited) == ["join-switch-fallback"]
    assert changes(audited.findings[0]) == [
        ("CometSortMergeJoin", "BroadcastHashJoin"),
        (None, "BroadcastExchange"),
    ]
    assert audited.adaptations == ("coalesce", "join-switch")


@pytest.mark.parametrize("empty", ["LocalTableScan <empty>, [a#1]", "EmptyRelation [plan_id=3]"])
def test_a_fall_on_no_rows_is_a_warning(empty):
    audited = entry(n("CometHashAggregate", native_join()), n("HashAggregate", n(empty)))
    assert [(f.rule, f.severity) for f in audited.findings] == [("empty-input-fallback", "warning")]


@pytest.mark.parametrize("live", [scan("c", "c#3"), n("ReusedExchange [c#3]")])
def test_a_union_of_live_rows_with_an_emptied_join_is_an_error(live):
    initial = n("CometUnion", scan("c", "c#3"), n("CometHashAggregate", native_join()))
    final = n("Union", live, n("HashAggregate", n("LocalTableScan <empty>, [a#1]")))
    assert [(f.rule, f.severity) for f in entry(initial, final).findings] == [
        ("replan-fallback", "error")
    ]


def test_with_several_causes_all_are_listed_and_the_first_rule_is_taken():
    initial = n("CometUnion", n("CometSparkRowToColumnar", cache()), native_join())
    final = n("Union", n("TableCacheQueryStage", cache()), split_join())
    (finding,) = entry(initial, final).findings
    assert finding.rule == "cache-stage-fallback"
    assert [cause.node for cause in finding.causes] == ["TableCacheQueryStage", "AQEShuffleRead"]


def test_a_cache_that_the_engine_cannot_read_is_blamed_and_one_that_it_can_is_not():
    assert rules(group_by("never")) == ["never-native-cache"]
    native = n("CometInMemoryTableScan Scan In-memory table t [k#1]")
    audited = entry(
        n("SortAggregate", native), chain("SortAggregate", "TableCacheQueryStage", native)
    )
    assert (audited.verdict, rules(audited)) == ("partial", ["never-native"])


def test_removed_and_newly_native_operators_are_no_findings():
    initial = chain("HashAggregate", "CometSort", "CometExchange", "CometFilter", A)
    audited = entry(initial, chain("CometHashAggregate", "CometFilter", A))
    assert (audited.verdict, audited.findings) == ("native", ())
    assert audited.adaptations == ("shuffle-removed", "sort-removed")


def test_a_plan_with_nothing_to_count_is_native_with_a_note():
    audited = entry(n("Range (0, 1)"), n("Range (0, 1)"))
    assert (audited.verdict, audited.coverage.final.total) == ("native", 0)
    assert "no operators" in audited.note


def test_commands_are_not_counted_and_the_plan_beneath_them_is():
    inner = capture(n("CometProject", A), n("Project", A)).final
    write = chain("Execute InsertIntoHadoopFsRelationCommand", "WriteFiles", inner)
    audited = audit_capture(Capture(name="w", source="s", final=write))
    assert (audited.verdict, audited.on_spark) == ("regressed", {"project": 1})


def test_a_subquery_counts_once_however_often_it_is_printed():
    inner = capture(n("CometHashAggregate", B), n("HashAggregate", B)).final
    subquery = n("Subquery subquery#7, [id=#9]", inner)
    plan = n(
        "CometFilter",
        subquery,
        n("ReusedSubquery", subquery),
        n("CometScan parquet|[a#1]", subquery),
    )
    audited = entry(plan, plan)
    assert (audited.verdict, audited.on_spark) == ("regressed", {"aggregate": 1})
    assert audited.coverage.reference.native == 4


def test_a_subquery_is_audited_where_only_its_reuse_is_left():
    inner = capture(n("CometHashAggregate", B), n("HashAggregate", B)).final
    subquery, reuse = n("Subquery subquery#7", inner), "ReusedSubquery Subquery subquery#7"
    planned = n("CometFilter", subquery, cache())
    # A log has it beneath the reuse; a simple text only in the initial plan.
    for shown in (n(reuse, subquery), n(reuse)):
        audited = entry(planned, n("CometFilter", shown, cache()))
        assert (audited.verdict, audited.on_spark) == ("regressed", {"aggregate": 1})
    formatted = n("CometFilter", n(reuse), cache())
    assert entry(formatted, formatted).note == "1 subquery had no final plan: not counted."


def test_a_late_engine_has_no_reference_offline_and_says_so():
    spark = chain("Project", n("Scan parquet|[a#1]"))
    final = chain("Project", "VeloxColumnarToRow", n("FileSourceScanExecTransformer parquet|[a#1]"))
    offline = entry(spark, final, environment=GLUTEN)
    assert (offline.verdict, offline.reference, rules(offline)) == (
        "partial",
        None,
        ["never-native"],
    )
    assert "regression cannot be seen" in offline.note
    aqe_off = n("ProjectExecTransformer", n("FileSourceScanExecTransformer parquet|[a#1]"))
    live = entry(spark, final, environment=GLUTEN, aqe_off=aqe_off)
    assert (live.verdict, live.reference) == ("regressed", "aqe-off")


def test_a_failed_query_shows_its_stages_and_provisional_fallbacks():
    stages = (Stage(id=1), Stage(id=2, status="failed", failed_tasks=3))
    audited = group_by(outcome="failed", note="boom", stages=stages)
    assert (audited.verdict, audited.note) == ("failed", "boom")
    assert (audited.failure.stage, audited.failure.finished_stages) == (2, (1,))
    assert [(f.rule, f.provisional) for f in audited.findings] == [("cache-stage-fallback", True)]


def test_what_a_stage_by_stage_engine_has_not_reached_yet_has_not_fallen():
    initial = n("PhotonAgg", n("PhotonScan parquet|[a#1]"))
    current = n("HashAggregate", n("Scan parquet|[a#1]"))
    audited = entry(initial, current, environment=Environment(), outcome="unfinished")
    assert (audited.verdict, audited.findings) == ("unchecked", ())


def test_an_unfinished_plan_is_never_native():
    plan = n("AdaptiveSparkPlan isFinalPlan=false", A)
    audited = audit_capture(Capture(name="q", source="s", final=plan, environment=COMET))
    assert (audited.verdict, audited.complete) == ("unchecked", False)


def test_retried_tasks_and_stages_are_counted():
    audited = group_by("native", stages=(Stage(id=1, failed_tasks=2), Stage(id=2, attempts=2)))
    assert audited.findings[0].message.startswith("2 tasks and 1 stage ran again")


def test_a_cache_read_without_a_stage_is_found_only_in_a_plan_with_stages():
    plan = staged(n("CometInMemoryTableScan [k#1]"))
    assert rules(entry(None, plan)) == ["missing-cache-stage"]
    no_aqe = Capture(
        name="q", source="s", final=n("CometExchange", n("CometInMemoryTableScan [k#1]"))
    )
    assert rules(audit_capture(no_aqe)) == []


def test_remedies_follow_the_engines_version():
    def settings(version):
        finding = group_by("never", environment=Environment("4.1.3", "comet", version)).findings[0]
        return [key.rpartition("comet.")[2] for r in finding.remedies for key in r.settings]

    assert settings("1.1.0") == ["exec.inMemoryCache.enabled", "sparkToColumnar.enabled"]
    assert settings("1.2.0") == ["exec.inMemoryCache.enabled", "convert.inMemoryCache.enabled"]
    assert settings("0.12.0") == [
        "sparkToColumnar.enabled",
        "sparkToColumnar.supportedOperatorList",
    ]


def test_a_reason_is_one_line():
    plan = n("Generate", A, reasons=("\n - no such generator:\n   stack",))
    assert entry(plan, plan).findings[0].operators[0].reason == "no such generator: stack"
