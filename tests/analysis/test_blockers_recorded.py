"""Blockers of queries that ran on real Comet."""

import pytest

from aqe_audit.inspection import inspect
from tests.blockers import FIXTURES, advised, by_name, live, log_without_reasons, logged, named

ON_BOTH = {
    "clean": set(),
    "range": {"operator range"},
    "range-on": set(),
    "json": {"scan JSON"},
    "orc": {"scan ORC"},
    "union": {"scan JSON", "scan CSV"},
    "cache": {"cache customers"},
    "cache-again": {"cache customers"},
    "cache:skews": {"expression skewness"},
    "converted": {"scan JSON"},
    "skewness": {"expression skewness"},
    "subquery": {"expression skewness", "scan JSON"},
    "regexp": {"expression regexp_replace"},
    "add-off": {"setting spark.comet.expression.Add.enabled"},
    "sort-off": {"setting spark.comet.exec.sort.enabled"},
    "scan-off": {"setting spark.comet.scan.enabled"},
    "udf-two": {"python-udf device", "python-udf to_upper"},
    "udf-nested": {"python-udf device", "python-udf to_upper"},
    "udf-lambda": {"python-udf <lambda>"},
    "pandas": {"python-udf score"},
    "pandas-agg": {"python-udf middle"},
    "pandas-window": {"python-udf middle"},
    "map-in-pandas": {"python-udf enrich"},
    "apply-in-pandas": {"python-udf per_group"},
    "udtf": {"python-udf words"},
    "java-udf": {"scala-udf mask_card"},
    "cast": {"expression cast"},
    "cross": {"operator CartesianProduct"},
    "nested-loop": {"operator BroadcastNestedLoopJoin"},
    "rdd": {"operator ExistingRDD"},
    "skew": {"skew-split skewed join"},
}
MANY = {"scan JSON", "cache customers", "python-udf device"}


@pytest.mark.parametrize("version", ["0.12", "1.2"])
@pytest.mark.parametrize("query", ON_BOTH)
def test_exactly_the_root_causes_are_named(query, version):
    assert named(live(version)[query]) == ON_BOTH[query]


@pytest.mark.parametrize(
    ("version", "query", "expected"),
    [
        ("1.2", "many", {*MANY, "expression skewness"}),
        ("0.12", "many", MANY),
        ("1.2", "window-bad", {"expression skewness"}),
        ("0.12", "window", {"operator Window"}),
        ("0.12", "upper", {"expression rlike"}),
        ("1.2", "upper", {"expression rlike", "expression upper", "expression initcap"}),
        ("1.2", "dispatch-only", {"expression format_number", "expression transform"}),
        (
            "0.12",
            "dispatch-off",
            {"expression levenshtein", "expression regexp_replace", "expression upper"},
        ),
    ],
)
def test_where_the_versions_differ(version, query, expected):
    assert named(live(version)[query]) == expected


def test_a_log_agrees_with_the_live_session():
    def told(entry):
        return [(b.key, b.reason, b.operators, b.remedies) for b in entry.blockers]

    entries = by_name(logged().queries)
    differing = {name for name, entry in live("1.2").items() if told(entry) != told(entries[name])}
    # Without spark.comet.explain.codegen.enabled, Comet doesn't print these expressions.
    assert differing == {"dispatch-only", "java-udf", "cast"}


def test_every_operator_on_spark_belongs_to_a_known_blocker():
    for entry in (*logged().queries, *live("1.2").values(), *live("0.12").values()):
        rows = [row for row in entry.plans.final if row.role == "operator" and not row.native]
        assert all(row.blockers for row in rows), entry.name
        for index, blocker in enumerate(entry.blockers):
            assert blocker.kind != "unknown"
            assert blocker.operators == sum(index in row.blockers for row in rows)
            assert "intermediate buffer" not in (blocker.reason or "")


def test_without_reasons_a_log_gives_what_the_plan_shows(tmp_path):
    (tmp_path / "log").write_text(log_without_reasons())
    entries = by_name(inspect([str(tmp_path / "log")]).queries)
    for query in ("range", "union", "cache", "udf-two", "skew", "cross"):
        assert named(entries[query]) == ON_BOTH[query]
    assert named(entries["many"]) == MANY
    assert named(entries["regexp"]) == set()
    [unknown] = entries["skewness"].blockers
    assert (unknown.kind, unknown.reason, unknown.operators) == ("unknown", None, 3)
    assert "spark.sql.extendedExplainProviders=" in unknown.remedies[0].advice


def test_remedies_fit_the_version_and_what_is_in_force():
    def first(version, query):
        return advised(live(version)[query].blockers[0])[:1]

    assert first("1.2", "cache") == ["spark.comet.exec.inMemoryCache.enabled"]
    assert first("0.12", "cache") == ["spark.comet.sparkToColumnar.enabled"]
    assert first("1.2", "range") == ["spark.comet.exec.range.enabled"]
    assert first("1.2", "json") == ["spark.comet.convert.json.enabled"]
    assert advised(by_name(logged().queries)["converted"].blockers[0]) == []
    assert not [key for b in logged().blockers for key in advised(b) if "sparkToColumnar" in key]


def test_a_remedy_that_can_change_results_says_so():
    for version in ("0.12", "1.2"):
        remedies = [r for e in live(version).values() for b in e.blockers for r in b.remedies]
        for remedy in remedies:
            keys = " ".join(remedy.settings)
            risky = ("allowIncompat", "caseConversion", "convert.text")
            risky += (
                ("sparkToColumnar", "convert.", "adaptive.enabled") if version == "0.12" else ()
            )
            assert remedy.changes_results == any(part in keys for part in risky)
            assert not remedy.changes_results or "results can differ" in remedy.gives_up


def test_an_expression_in_the_jvm_leaves_the_verdict_native():
    entry = by_name(logged().queries)["regexp"]
    [finding], [blocker] = entry.findings, entry.blockers
    assert (entry.verdict, finding.rule, finding.severity) == ("native", "jvm-expression", "info")
    assert (blocker.in_jvm, blocker.operators) == (True, 0)
    assert blocker.look_for == ("RegExpReplace", "regexp_replace")


def test_writes():
    entries = by_name(logged().queries)
    assert (entries["write"].verdict, named(entries["write"])) == ("native", {"write Parquet"})
    (remedy,) = entries["write"].blockers[0].remedies
    assert list(remedy.settings) == [
        "spark.comet.write.parquet.enabled",
        "spark.comet.operator.WriteFilesExec.allowIncompatible",
    ]
    assert (remedy.changes_results, remedy.note[:9]) == (True, "not tried")
    assert named(entries["write-json"]) == {"write JSON"}
    assert advised(entries["write-json"].blockers[0]) == []
    assert named(entries["write-native"]) == named(entries["noop"]) == set()
    fell = entries["write-falls"]
    write = fell.findings[0].operators[0]
    assert fell.findings[0].rule == "skew-split-fallback"
    assert (write.was, write.now) == ("CometWriteFiles", "WriteFiles")
    assert (fell.coverage.final.spark, named(fell)) == (4, {"skew-split skewed join"})


def test_photons_explanation_names_the_udf():
    [blocker] = inspect([str(FIXTURES.parent / "wrapped" / "photon-udf.txt")]).blockers
    assert (blocker.kind, blocker.subject, blocker.operators) == ("scala-udf", "mask", 1)
