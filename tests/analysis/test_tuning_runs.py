"""From a run's report to its queries and candidates."""

from pathlib import Path

from msgspec.structs import replace

from aqe_audit.analysis import Collector
from aqe_audit.analysis.tuning.runs import candidates_of, queries_of
from aqe_audit.engines import ENGINES
from aqe_audit.engines.settings import Setting
from aqe_audit.inspection import inspect
from aqe_audit.plan import Environment, Stage
from aqe_audit.report import Report
from tests.plans import cache, capture, chain, scan

PAIRS = Path(__file__).parents[1] / "fixtures" / "pairs"
NEW = Environment("4.1.4", "comet", "1.2.0")


def audited(*captures):
    collector = Collector()
    for each in captures:
        collector.add(replace(each, environment=NEW))
    return Report(queries=collector.entries())


def ran(plan, name="q", **fields):
    return capture(plan, plan, name, **fields)


def by_name(report, first):
    return {query.name: query for query in queries_of(report, first).values()}


def offered(report, *features):
    listed = {key: Setting(key, "false", text) for key, text in features}
    found = candidates_of(report, report, ENGINES["comet"], listed)
    return {" ".join(each.remedy.settings): each for each in found}


def test_a_loops_executions_add_up_to_one_query():
    stages = (Stage(id=1, rows_written=3), Stage(id=2))
    plan = chain("CometFilter", scan("t", "k#1"))
    report = audited(*(ran(plan, duration_ms=10, stages=stages, execution_id=n) for n in (1, 2)))
    (query,) = queries_of(report, report).values()
    assert query.ms == 20


def test_an_eager_cache_has_its_own_time_and_changes_with_the_way_it_is_read():
    def run(name):
        cached = cache("t", "k#1", chain("CometColumnarToRow", scan("u", "k#1")))
        read = chain("HashAggregate", replace(cached, name=name or cached.name))
        other = chain("CometFilter", scan("v", "k#2"))
        filling = ran(read, "fill", caches_only=True, duration_ms=900)
        return audited(filling, ran(read, duration_ms=50), ran(other, "other"))

    stock = run(None)
    before, after = by_name(stock, stock), by_name(run("CometInMemoryTableScan"), stock)
    assert (before["cache:t"].ms, before["q"].ms) == (900, 50)
    assert before["q"].plan != after["q"].plan
    assert before["other"].plan == after["other"].plan
    assert len(offered(stock)["spark.comet.exec.inMemoryCache.enabled"].queries) == 2


def test_a_switch_that_no_table_knows_is_offered_where_it_names_the_blocker_or_an_operator():
    join = chain("CometSortMergeJoin [k#1], [k#2], Inner", scan("t", "k#1"))
    report = audited(ran(chain("AppendDataExecV1 DeltaTableV2(t)", "CometColumnarToRow", join)))
    found = offered(
        report,
        ("spark.comet.write.delta.enabled", "Writes natively. It is experimental."),
        ("spark.comet.write.delta.trace", "Used by tests."),
        ("spark.comet.write.orc.enabled", "Writes natively."),
        ("spark.comet.hashInstead", "Replaces SortMergeJoinExec."),
        ("spark.comet.quickTopK", "Replaces TakeOrderedAndProject."),
    )
    assert set(found) == {"spark.comet.write.delta.enabled", "spark.comet.hashInstead"}
    assert "It is experimental." in found["spark.comet.write.delta.enabled"].remedy.gives_up


def test_the_lakehouse_jobs_queries_pair_with_plain_sparks_and_its_writer_comes_first():
    reports = [inspect([str(PAIRS / f"lakehouse-{name}.zstd")]) for name in ("plain", "comet")]
    plain, stock = (queries_of(report, reports[0]).keys() for report in reports)
    assert plain == stock
    found = offered(reports[1])
    assert max(found, key=lambda key: found[key].cost_ms) == "spark.comet.write.iceberg.enabled"
    assert not any("parquet" in key for key in found)
