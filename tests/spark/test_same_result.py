"""Results are compared in real Spark. One session plays both sides, each with its own SQL."""

import pytest

from aqe_audit.live.experiments.same_result import compare_results
from aqe_audit.live.session.query import Query
from aqe_audit.live.session.results import Side
from aqe_audit.plan import Capture
from tests.spark import test_comet_0_12

OPTIONS = test_comet_0_12.OPTIONS
T = "(SELECT id, id % 7 k, id / 3 x FROM range(20))"


def side(spark, sql):
    return Side(spark.session, Query(sql, Capture(name="check", source="")))


def compare(spark, expected, found):
    return compare_results(side(spark, expected), side(spark, found))


@pytest.mark.parametrize(
    ("sql", "columns", "depends_on"),
    [
        ("SELECT k, sum(x) s, count(*) n FROM {} GROUP BY k ORDER BY s", "k s n", None),
        ("SELECT id, rank() OVER (ORDER BY k) r FROM {}", "id r", None),
        ("SELECT id, rand() r, uuid() u FROM {}", "id", "rand()"),
        ("SELECT id, year(current_date) y, now() n FROM {}", "id", "current_date()"),
        ("SELECT k, first(id), collect_list(x), max(x) m FROM {} GROUP BY k", "k m", "first()"),
        ("SELECT k, round(sum(x), 2) FROM {} GROUP BY k", "k", "floating-point sum"),
        ("SELECT k, sum(x) s FROM {} GROUP BY k HAVING s > 3", "k s", "floating-point sum"),
        ("SELECT id, k FROM {} ORDER BY k LIMIT 3", "id k", "LIMIT"),
        ("SELECT id FROM {} LIMIT 3", "", "LIMIT"),
        ("SELECT id, sum(id) OVER (ORDER BY k ROWS 1 PRECEDING) FROM {}", "id", "tied rows"),
        (
            "WITH n AS (SELECT id, row_number() OVER (ORDER BY k) r FROM {}) "
            "SELECT id + 1 FROM n WHERE r = 1",
            "id",
            "row_number()",
        ),
        ("SELECT id, 1.0D r FROM {} UNION ALL SELECT 1, rand()", "id", "rand()"),
        ("SELECT id FROM {0} WHERE k IN (SELECT k FROM {0} LIMIT 1)", "id k x", "LIMIT"),
        ("SELECT DISTINCT k, shuffle(array(1, 2)) FROM {}", "k", "shuffle()"),
        ("SELECT count(*) FROM {} TABLESAMPLE (10 PERCENT)", "id k x", "Sample"),
    ],
)
def test_what_is_not_deterministic_is_left_out(spark, sql, columns, depends_on):
    part = side(spark, sql.format(T)).stable_part()
    assert part.columns == columns.split()
    assert depends_on in part.left_out if depends_on else part.left_out is None


def test_a_random_column_is_no_alarm_and_hides_no_other(spark):
    sql = "SELECT id, rand() r, {} v FROM range(3)"
    unknown = compare(spark, sql.format("id"), sql.format("id"))
    assert (unknown.same, unknown.note) == (None, "it depends on rand(); all else is the same")
    differs = compare(spark, sql.format("id"), sql.format("if(id = 1, NULL, id)"))
    assert "both return 3 rows, with different values in v." in differs.finding.message
    assert differs.finding.rows == (
        "Only on plain Spark:  id=1, v=1",
        "Only with the engine: id=1, v=NULL",
    )


@pytest.mark.parametrize(
    ("value", "same"), [("1", True), ("current_date", None), ("rand(1)", None)]
)
def test_only_a_deterministic_query_has_the_same_result(spark, value, same):
    assert compare(spark, f"SELECT {value}", f"SELECT {value}").same is same


def test_one_row_is_found_among_many_and_secrets_are_hidden(spark):
    sql = "SELECT id, 'hunter22' password, id / 8 + {} x FROM range(30000)"
    finding = compare(spark, sql.format("0"), sql.format("if(id = 12344, 1e4, 0)")).finding
    assert finding.rows == (
        "Only on plain Spark:  id=12344, password='***', x=1543.0",
        "Only with the engine: id=12344, password='***', x=11543.0",
    )


def test_a_missing_copy_of_a_row_differs(spark):
    finding = compare(spark, "VALUES ('a'), ('a'), ('b')", "VALUES ('a'), ('b')").finding
    assert finding.message == "The engine returns 2 rows, and plain Spark 3."
    assert finding.rows == ("Only on plain Spark:  col1='a' (×2)",)


def test_a_sum_that_cancels_out_is_no_alarm(spark):
    sql = "SELECT sum(col1) FROM VALUES (1e6), ({}), (-1e6)"
    assert compare(spark, sql.format("1e-9"), sql.format("-1e-9")).same is None
