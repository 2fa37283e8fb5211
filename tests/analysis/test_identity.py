import pytest
from msgspec.structs import replace

from aqe_audit.analysis import Collector
from aqe_audit.analysis.time.ranking import rank
from aqe_audit.plan import Metric, Stage
from tests.plans import cache, capture, chain, entry, group_by, n, report, scan


def fingerprint(plan):
    return entry(plan, plan, named=False).identity


def joined(join, table="b", function="sum", literal=3, ids=(1, 2), native="Comet"):
    a, b = f"a#{ids[0]}", f"b#{ids[1]}"
    right = chain(f"{native}Filter ({b} > {literal})", scan(table, b))
    between = ("CometSort", "CometExchange") if "SortMerge" in join else ("BroadcastExchange",)
    top = n(f"{native}{join} [{a}], [{b}], Inner", scan("a", a), chain(*between, right))
    return n(f"{native}HashAggregate [{a}], [{function}(({b} + {literal}))]", top)


def test_ids_literals_strategies_and_engines_leave_the_fingerprint_alone():
    other = joined("BroadcastHashJoin", literal=20261224, ids=(71, 72), native="")
    assert fingerprint(joined("SortMergeJoin")) == fingerprint(other)


def test_tables_and_functions_change_it():
    plans = [joined("SortMergeJoin", **each) for each in ({}, {"table": "c"}, {"function": "max"})]
    assert len(set(map(fingerprint, plans))) == 3


def test_a_name_from_the_author_is_the_identity():
    assert group_by(name="nightly").identity == "nightly"


def test_repeats_from_a_log_fold_into_one_entry():
    collector = Collector()
    plan = n("Project", scan("a", "a#1"), metrics=(Metric(1),))
    stages = (Stage(id=1, task_ms=10, metrics={1: 1}),)
    for number in range(50):
        collector.add(capture(plan, plan, execution_id=number, stages=stages))
    assert [(e.count, e.time_ms) for e in collector.entries()] == [(50, 500)]


def test_a_cache_is_listed_once_after_the_queries_with_its_own_verdict():
    source = scan("a", "a#1")
    inner = capture(n("CometProject", source), n("Project", source)).final
    plan = chain("CometFilter", "TableCacheQueryStage", cache("t", "k#1", inner))
    collector = Collector()
    for name in ("one", "two"):
        collector.add(capture(plan, plan, name))
    assert [(e.name, e.kind, e.verdict) for e in collector.entries()] == [
        ("one", "query", "native"),
        ("two", "query", "native"),
        ("cache:t", "cache", "regressed"),
    ]


def test_an_unnamed_cache_is_called_after_what_it_holds():
    plan = n("InMemoryTableScan [a#1]", n("InMemoryRelation", scan("a", "a#1,v#2")))
    collector = Collector()
    collector.add(capture(plan, plan))
    assert collector.entries()[1].name == "cache:db.a(a, v)"


def test_queries_are_ranked_by_their_task_time_on_spark():
    costs = [("small", 1_000, 995), ("large", 900, 0), ("medium", 50, 0)]
    entries = (
        replace(group_by(name=name), time_ms=ms, native_time_ms=native)
        for name, ms, native in costs
    )
    assert [e.name for e in rank(report(*entries)).queries] == ["large", "medium", "small"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("sales_20260301", "sales_20260302", True),
        ("sales2026_03_01_raw", "sales2026_12_31_raw", True),
        ("batch_9", "batch_10", True),
        ("tmp_9f86d081", "tmp_20ab44fe", True),
        ("t1", "t2", False),
        ("sales_v1", "sales_v2", False),
        ("sales_20260301", "refunds_20260301", False),
    ],
)
def test_a_date_or_a_run_number_is_no_part_of_a_tables_identity(one, other, same):
    identities = {fingerprint(joined("SortMergeJoin", table)) for table in (one, other)}
    assert (len(identities) == 1) == same
