"""Inputs written after public bug reports, and others of their kind."""

from pathlib import Path

import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.inspection import inspect
from aqe_audit.plan import Capture
from aqe_audit.sources import content
from tests.plans import COMET, n

FILES = Path(__file__).parent / "fixtures" / "reported"
NOT_ON_GPU = "!Expression <X> x(a#1) cannot run on GPU because "


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "input.txt").write_text(text)
        return inspect([str(path)])

    return read


def text_of(name):
    return (FILES / name).read_text()


def told(blocker):
    return " ".join(f"{remedy.settings} {remedy.advice}" for remedy in blocker.remedies)


@pytest.mark.parametrize(
    ("name", "subjects", "words"),
    [
        ("gluten-summary.txt", ["sentences"], "functions that Gluten supports"),
        ("gluten-summary-cache.txt", ["JSON", "json(id)"], "columnar.tableCache': 'true'"),
        ("gluten-deletion-vectors.txt", ["Delta deletion vector"], "APPLY (PURGE)"),
        ("rapids-time-zone.log", ["spark.sql.session.timeZone"], "-Duser.timezone=UTC"),
        ("rapids-cache.log", ["unnamed"], "com.nvidia.spark.ParquetCachedBatchSerializer"),
        ("rapids-format-number.log", ["format_number"], "formatNumberFloat"),
        ("rapids-delta-metadata.log", ["Delta's transaction log"], "Nothing is needed"),
        ("photon-sequence.txt", ["sequence"], "functions that Photon supports"),
        (
            "comet-disabled.log",
            ["spark.shuffle.manager"],
            "CometShuffleManager'} None {} Comet is off",
        ),
    ],
)
def test_the_blockers(read, name, subjects, words):
    blockers = read(text_of(name)).blockers
    assert [blocker.subject for blocker in blockers] == subjects
    assert words in told(blockers[-1])


def test_a_cache_that_rapids_does_not_read_is_a_blocker_whatever_the_reason(read):
    log, serializer = text_of("rapids-cache.log"), "ParquetCachedBatchSerializer is not being used"
    report = read(log)
    assert [(b.kind, b.reason) for b in report.blockers] == [("cache", serializer)]
    types = "unsupported data types in output: BinaryType [photo]"
    (blocker,) = read(log.replace(serializer, types)).blockers
    assert (blocker.subject, blocker.reason) == ("InMemoryTableScan", types)


def test_glutens_summary_names_the_engine_and_can_have_long_reasons(read):
    report = read(
        "== Fallback Summary ==\n(2) Filter: Native validation failed:\n"
        "  |- Scalar function name not registered: soundex\n\n"
        "== Physical Plan ==\n* Filter (2)\n+- * Range (1)\n\n"
        "(1) Range\nOutput [1]: [id#1L]\n\n(2) Filter\nInput [1]: [id#1L]\n"
    )
    assert report.queries[0].environment.engine == "gluten"
    assert [blocker.subject for blocker in report.blockers] == ["soundex"]


def test_deltas_own_queries_fail_no_gate(cli):
    assert cli("inspect", FILES / "rapids-delta-metadata.log").exit_code == 2
    assert cli("inspect", FILES / "rapids-time-zone.log").exit_code == 1


def test_the_users_typed_code_is_still_a_blocker_beside_deltas(read):
    deltas = text_of("rapids-delta-metadata.log")
    users = deltas.partition("\n")[2].replace("org.apache.spark.sql.delta.actions", "com.shop")
    logged = {blocker.subject: blocker.logged for blocker in read(deltas + users + deltas).blockers}
    assert (logged["MapPartitions"], "objects" in logged) == (1, False)


@pytest.mark.parametrize(
    ("message", "subject"),
    [
        ("plugin is disabled because Spark is not running in off-heap mode.", "offHeap.enabled"),
        ("extension is disabled, please turn on spark.comet.enabled to enable it", "comet.enabled"),
        ("extension is disabled because of error when loading native lib.", "every operator"),
    ],
)
def test_each_reason_for_which_comet_is_off(read, message, subject):
    (blocker,) = read(f"26/09/01 08:00:09 WARN Plugin: Comet {message}\n").blockers
    assert blocker.subject.endswith(subject) and "Comet is off" in told(blocker)


def test_aurons_driver_log_is_refused_as_what_it_is(read):
    tree = (
        "INFO X: Transformed spark plan after preColumnarTransitions:\nSort [a#1]\n+- Range (0)\n"
    )
    (problem,) = read(text_of("auron-driver.log") + tree).problems
    assert "Auron's are not read" in problem.message


@pytest.mark.parametrize(
    ("streaming", "subject"), [(True, "input of foreachBatch"), (False, "ExistingRDD")]
)
def test_the_batch_of_a_stream_is_no_rdd_to_store_as_parquet(streaming, subject):
    plan = n("HashAggregate", n("Scan ExistingRDD|[k#1]", reasons=("Scan is not supported",)))
    capture = Capture(name="q", source="log", final=plan, environment=COMET, streaming=streaming)
    (blocker,) = audit_capture(capture).blockers
    assert (blocker.subject, "Parquet" in told(blocker)) == (subject, not streaming)
    assert blocker.remedies[0].settings


@pytest.mark.parametrize(
    ("text", "differs"),
    [
        (text_of("rapids-format-number.log"), True),
        (text_of("rapids-time-zone.log"), True),
        (
            f"{NOT_ON_GPU}it cannot sort, set spark.sql.execution.sortBeforeRepartition to false",
            True,
        ),
        (
            f"{NOT_ON_GPU}results will not match. Set spark.rapids.sql.expression.Ascii to true",
            True,
        ),
        (f"{NOT_ON_GPU}set spark.rapids.sql.castDecimalToFloat.enabled to true.", True),
        (f"{NOT_ON_GPU}please set spark.rapids.sql.window.range.byte.enabled to true.", True),
        (f"{NOT_ON_GPU}To enable setspark.rapids.sql.format.csv.enabled to true", False),
        (
            "CometColumnarExchange\n+- *(1) Project [v#1]\n   +- FileScan text [v#1] Batched\n",
            True,
        ),
    ],
)
def test_a_setting_that_can_change_results_says_so(read, text, differs):
    (blocker,) = read(text).blockers
    remedy = blocker.remedies[0]
    assert remedy.settings and remedy.changes_results == differs
    assert ("results can differ" in (remedy.gives_up or "")) == differs


@pytest.mark.parametrize(
    ("node", "reason", "words"),
    [
        ("BatchScan db.t", "Unsupported scan: a.SparkCopyOnWriteScan.", "MERGE, UPDATE or DELETE"),
        ("Window", "SUM on DECIMAL with a sliding window frame is not supported", "window frame"),
        ("Sort", "Unsupported data type: VariantType", "the column that has this type"),
        ("CartesianProduct", "CartesianProduct is not supported", "add an equality"),
        ("Expand", "for a reason of tomorrow", "nothing can be done"),
    ],
)
def test_advice_says_what_can_be_done_or_that_nothing_can(node, reason, words):
    plan = n(node, reasons=(reason,))
    (blocker,) = audit_capture(Capture(name="q", source="", final=plan, environment=COMET)).blockers
    assert words in told(blocker)


def test_a_plan_over_the_size_limit_is_refused_unread_and_the_next_is_read(read, monkeypatch):
    monkeypatch.setattr(content, "MAX_TEXT_BYTES", 1 << 20)
    endless = "== Physical Plan ==\n" + "Output [1]: [id#1L]\n" * 100_000
    report = read(endless + "a line of the log\n" * 40_000 + text_of("gluten-summary.txt"))
    assert [p.message.partition(" has ")[2] for p in report.problems] == [
        "over 1 MB of plan text from line 1."
    ]
    assert [blocker.subject for blocker in report.blockers] == ["sentences"]
