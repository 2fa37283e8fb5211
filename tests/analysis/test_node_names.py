"""Nodes whose names don't say what they are, in whole plans."""

import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.engines import ENGINES
from aqe_audit.live.session.checks import inactive
from aqe_audit.plan import Capture, Environment
from aqe_audit.plan.info import PlanInfo, to_node
from tests.plans import chain, changes, entry, n, scan

HUDI = (
    "Scan MergeOnReadSnapshotRelation(org.apache.spark.sql.SQLContext@{0},Map(path -> s3://b/{0}))"
)
ANSI = "spark.sql.ansi.enabled"


def audited(plan, engine, spark=None, **fields):
    environment = Environment(spark, engine)
    return audit_capture(
        Capture(name="q", source="log", final=plan, environment=environment, **fields)
    )


@pytest.mark.parametrize(
    ("name", "subject", "tables"),
    [
        (HUDI.format("5d3f"), "MergeOnReadSnapshotRelation", ()),
        (HUDI.format("5d3f") + " spark_catalog.db.t", "MergeOnReadSnapshotRelation", ("db.t",)),
        ("Scan org.apache.hudi.IncrementalRelation@5d3f db.t", "IncrementalRelation", ("db.t",)),
        ("Scan DeltaCDFRelation(Snapshot(path=/t, version=3),Some(0))", "DeltaCDFRelation", ()),
    ],
)
def test_a_relation_that_reads_files_is_a_scan_on_spark(name, subject, tables):
    result = audited(chain("CometProject", "CometSparkRowToColumnar", n(f"{name}|[k#1]")), "comet")
    assert (result.verdict, result.on_spark, result.tables) == ("partial", {"scan": 1}, tables)
    assert [(blocker.kind, blocker.subject) for blocker in result.blockers] == [("scan", subject)]


def test_a_relations_fields_are_no_part_of_the_fingerprint():
    first, second = (audited(n(f"{HUDI.format(run)}|[k#1]"), "comet") for run in ("5d3f", "abcd"))
    assert first.fingerprint == second.fingerprint


@pytest.mark.parametrize(
    ("engine", "native", "spark"),
    [
        ("photon", "PhotonWindow", "RunningWindowFunction"),
        ("photon", "PhotonUnionShuffleExchangeSink", "Union"),
        ("rapids", "GpuBatchedBoundedWindow", "Window"),
        ("rapids", "GpuAggregateInPandas", "ArrowAggregatePython"),
        ("rapids", "GpuWindowInPandas", "ArrowWindowPython"),
        ("gluten", "CHAggregateGroupLimitExecTransformer", "Window"),
    ],
)
def test_a_fallback_to_an_operator_of_another_name_is_a_regression(engine, native, spark):
    planned, ran = (chain(name, n("Range (0, 9)")) for name in (native, spark))
    initial = planned if engine == "photon" else ran
    result = entry(initial, ran, environment=Environment(engine=engine), aqe_off=planned)
    assert (result.verdict, changes(result.findings[0])) == ("regressed", [(native, spark)])
    assert audited(planned, engine).fingerprint == audited(ran, engine).fingerprint


@pytest.mark.parametrize("name", ["ApplyResourceProfile", "GpuResizeBufferColumnarBatch"])
def test_glutens_helper_nodes_leave_a_plan_native(name):
    result = audited(chain("SortExecTransformer", name, n("ScanTransformer parquet|[k#1]")), None)
    assert (result.environment.engine, result.verdict) == ("gluten", "native")


def test_glutens_arrow_scan_is_native_under_sparks_name():
    logged = to_node(PlanInfo("Scan csv ", "ArrowFileScan csv [k#1] Batched: true"))
    assert audited(chain("ProjectExecTransformer", logged), None).verdict == "native"


def test_an_insert_only_merge_is_a_write_and_no_operator():
    result = audited(chain("InsertOnlyMerge", "CometColumnarToRow", scan("t", "k#1")), None)
    assert (result.verdict, [blocker.kind for blocker in result.blockers]) == ("native", ["write"])


def test_the_subquery_that_projects_a_broadcast_is_no_operator():
    pruning = chain(
        "ProjectedBroadcastValueSubquery dynamicpruning#7",
        "CometBroadcastExchange",
        scan("d", "k#2"),
    )
    result = audited(n("CometNativeScan parquet db.t|[k#1]", pruning), None)
    assert (result.verdict, result.coverage.final.native) == ("native", 3)


@pytest.mark.parametrize(
    ("spark", "settings", "named"),
    [
        ("4.0.1", {}, True),
        ("3.5.5", {ANSI: "true"}, True),
        ("3.5.5", {}, False),
        ("4.0.1", {ANSI: "false"}, False),
        ("4.0.1", {"spark.gluten.sql.ansiFallback.enabled": "false"}, False),
    ],
)
def test_ansi_mode_is_glutens_blocker_even_without_a_reason(spark, settings, named):
    plan = chain("Project", n("Scan parquet|[k#1]"))
    (blocker,) = audited(plan, "gluten", spark, settings=settings).blockers
    assert (blocker.subject == ANSI) == named


def test_a_session_in_which_ansi_mode_stops_gluten_is_refused_with_the_setting():
    old, new = (inactive(ENGINES["gluten"], {}, PlanInfo("Scan"), v) for v in ("3.5.5", "4.0.1"))
    assert (ANSI in str(old), f"--conf {ANSI}=false" in new.next_step) == (False, True)
