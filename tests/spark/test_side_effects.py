"""What may write unseen by Spark runs at most once, and under --no-write never."""

import pytest

from aqe_audit.live.session.query import Query
from aqe_audit.plan import Capture
from tests.spark import test_comet_0_12
from tests.spark.test_comet_0_12 import result_of

OPTIONS = test_comet_0_12.OPTIONS
ONE_ROW = "range(0, 1, 1, 1)"


def reflect(folder):
    return f"reflect('org.apache.spark.util.Utils', 'createDirectory', '{folder}', 'call')"


def workload(folder):
    """Each statement leaves a line or a folder each time that it runs."""

    def transform(name):
        script = f'sh -c "cat; echo >> {folder / name}"'
        return f"SELECT TRANSFORM(id) USING '{script}' AS (k long) FROM {ONE_ROW}"

    return f"""
    CREATE TABLE IF NOT EXISTS piped (k long) USING parquet;
    CREATE TEMPORARY VIEW through AS {transform("view")};
    -- name: view
    SELECT k FROM b JOIN through USING (k);
    -- name: insert
    INSERT INTO piped {transform("insert")};
    -- name: subquery
    SELECT max(k), (SELECT {reflect(folder / "subquery")} FROM {ONE_ROW}) FROM b;
    CREATE TEMPORARY VIEW kept AS {transform("cache")};
    CACHE TABLE kept;
    CREATE TEMPORARY VIEW harmless AS SELECT k FROM b;
    CACHE TABLE harmless;
    -- name: harmless
    SELECT count(*) FROM harmless;
    -- name: cached
    TABLE kept;
    """


def runs(folder):
    return {
        path.name: len(list(path.iterdir()) if path.is_dir() else path.read_text())
        for path in folder.iterdir()
    }


def test_experiments_repeat_no_side_effect(spark, tmp_path):
    report = spark.audit(workload(tmp_path), cold_warm=True, stress=True, prove=True)
    assert runs(tmp_path) == {"view": 1, "insert": 1, "subquery": 1, "cache": 1}
    assert all(entry.complete for entry in report.queries) and report.problems == ()
    assert [e.phase for e in report.queries if e.name == "harmless"] == ["cold", "warm"]
    once = ":5 ran only once, because it calls TRANSFORM, which may write."
    assert any(note.endswith(once) for note in report.notes)


def test_no_write_runs_none(spark, tmp_path):
    report = spark.audit(workload(tmp_path), no_write=True)
    assert runs(tmp_path) == {}
    assert [e.name for e in report.queries if e.complete and e.kind == "query"] == ["harmless"]
    assert "it calls reflect, which may write" in report.queries[2].note


def test_planning_a_remedy_calls_nothing(spark, tmp_path):
    sql = f"SELECT {reflect(tmp_path / 'values')} FROM VALUES (1)"
    assert spark.session.plan(Query(sql, Capture(name="values", source=""))).final
    assert runs(tmp_path) == {}


@pytest.mark.parametrize("table", ["IDENTIFIER('by_name')", "by_name"])
def test_no_write_audits_an_insert_under_a_with(spark, table):
    create = "CREATE TABLE IF NOT EXISTS by_name (k long) USING parquet;"
    insert = f"WITH c AS (SELECT k FROM a WHERE v > 1) INSERT INTO {table} SELECT * FROM c"
    (entry,) = spark.audit(create + insert, no_write=True).queries
    assert (entry.verdict, result_of(spark, "TABLE by_name").rows) == ("native", 0)
