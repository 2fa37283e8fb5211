"""Real faults of Comet 0.12. The same session, with the engine off, stands in for plain Spark."""

from dataclasses import replace

import pytest

from aqe_audit.live.experiments.faults import explained
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.session.query import Query
from aqe_audit.live.session.results import Runnable
from aqe_audit.plan import Capture
from tests.spark import test_comet_0_12

OPTIONS = test_comet_0_12.OPTIONS
ROWS = "VALUES (1, double('-0.0'), 'a', 2), (2, 0D, 'b', NULL), (3, 1.5D, 'c', 1) t(id, v, s, n)"


@pytest.fixture(scope="module")
def finding(spark, tmp_path_factory):
    session, path = spark.session, tmp_path_factory.mktemp("awkward") / "rows"

    def found(sql, ansi="false"):
        query = Query(sql, Capture(name="q", source="q.sql:1"))
        engine = Runnable(session, query).under({"spark.sql.ansi.enabled": ansi})
        expected, run = engine.under({"spark.comet.enabled": "false"}).run(), engine.run()
        finding = explained(expected, replace(run, sameness=compare(expected, run)), engine.under)
        assert finding.remedies[0].proven
        return finding

    with session:
        session.execute(f"INSERT OVERWRITE DIRECTORY '{path}' USING parquet SELECT * FROM {ROWS}")
        session.execute(f"CREATE TEMPORARY VIEW awkward USING parquet OPTIONS (path '{path}')")
        yield found


def test_an_error_that_only_spark_raises_is_traced_past_its_neighbours(finding):
    sql = "WITH a AS (SELECT id, abs(\n7D % (v - 1.5D)) + 1 r FROM awkward)\nSELECT max(r) FROM a"
    found = finding(sql, ansi="true")
    assert (found.rule, found.difference) == ("result-differs", "Spark raises DIVIDE_BY_ZERO")
    assert (found.cause.subject, found.cause.where) == ("%", ("q.sql:2",))
    assert (
        found.cause.example
        == "7.0D % 0.0D: Spark raises DIVIDE_BY_ZERO, Comet returns CAST('NaN' AS DOUBLE)"
    )
    assert found.remedies[0].settings == {"spark.comet.expression.Remainder.enabled": "false"}


def test_a_wrong_order_counts_though_its_keys_are_not_selected(finding):
    found = finding("SELECT s FROM awkward ORDER BY v, id DESC")
    assert (found.difference, found.cause.kind, found.cause.subject) == (
        "order",
        "operator",
        "Sort",
    )


def test_a_failure_gets_the_input_that_causes_it(finding):
    found = finding("SELECT lpad(s, n) FROM awkward")
    assert (found.rule, found.remedies[0].sends_back) == ("engine-fails", 1)
    assert found.cause.example.startswith("lpad('b', NULL, ' '): Spark returns NULL, Comet raises")
