"""Results are compared in real Spark. One session plays both sides, each with its own literals."""

import random

import pytest

from aqe_audit.live.experiments.differing_rows import differing_rows
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.session.query import Query
from aqe_audit.live.session.results import Runnable
from aqe_audit.plan import Capture
from scripts.benchmark import changed_results
from tests.spark import test_comet_1_2_stock

OPTIONS = test_comet_1_2_stock.OPTIONS
T = "(SELECT id, id % 7 k, id / 3 x FROM range(0, 200, 1, 2))"
# The same rows come in another order, so that sums and ties turn out otherwise.
REVERSED = "(SELECT 199 - id id, (199 - id) % 7 k, (199 - id) / 3 x FROM range(0, 200, 1, 1))"


@pytest.fixture(scope="module")
def compared(spark):
    def sameness(expected, found):
        blank, settings = Capture(name="check", source=""), {"spark.sql.geospatial.enabled": "true"}
        first = Query(expected, blank, settings=settings)
        second = Query(found, blank, settings=settings, clock_us=first.clock_us)
        return compare(*(Runnable(spark.session, query).run() for query in (first, second)))

    with spark.session:
        yield sameness


@pytest.mark.parametrize("seed", range(len(changed_results.VALUES)))
def test_one_changed_value_of_any_type_differs_and_another_order_does_not(compared, seed):
    case = changed_results.case(random.Random(seed), seed, rows=3000 if seed % 5 == 0 else 40)
    assert compared(case.original, case.changed).same is False, case.changed
    assert compared(case.original, case.reordered).same is True, case.reordered


@pytest.mark.parametrize(
    "columns",
    [
        "id DIV 2, IF({}, 0D, (100D + id DIV 2) * IF(id % 2 = 0, 1, -1))",
        "id / 20, IF({}, 199 - id, id) / 10",
        "id, 1767225600D + id + IF({} AND id = 7, 3600, 0)",
        "id, IF({} AND id = 7, 1.000000002D, 1D)",
        "id, rand(), nullif(id, IF({}, 1, -1))",
        "id, datediff(current_date, DATE'2020-01-01') + IF({}, 365, 0)",
        "struct(id, IF({}, 0, id) AS id)",
        "IF({}, parse_json('\"2020-01-01\"'), CAST(DATE'2020-01-01' AS variant))",
        "k, round(sum(x * IF({}, 10, 1)), 2) FROM T GROUP BY k",
        "k, sum(x * 1e7), max(x / 2e4 * IF({}, 2, 1)) FROM T GROUP BY k",
        "k, sum(IF(k = 0, (id % 2 - 0.5D) * 1e15, x + IF({}, 0.01D, 0))) FROM T GROUP BY k",
        "k, collect_list(id + IF({}, 5000, 0)) FROM T GROUP BY k",
        "k, collect_list(IF({}, array(id, k), array(k, id))) FROM T GROUP BY k",
        "k, first(id), max(id) + IF({}, 1, 0) FROM T GROUP BY k",
        "k FROM T GROUP BY k HAVING sum(x) > IF({}, 1e12, 0D)",
        "id + IF({}, 5000, 0) FROM T LIMIT 150",
        "id, k FROM T ORDER BY IF({}, -k, k) LIMIT 4",
        "* FROM (SELECT id + IF({}, 1, 0) FROM T) TABLESAMPLE (50 PERCENT)",
    ],
)
def test_a_wrong_value_is_not_excused(compared, columns):
    sql = f"SELECT {columns if 'FROM T' in columns else f'{columns} FROM T'}"
    sql = sql.replace("FROM T", f"FROM {T}")
    assert compared(sql.format("false"), sql.format("true")).same is False


@pytest.mark.parametrize(
    ("sql", "left_out"),
    [
        (
            "SELECT id, rand() r, uuid() u, now(), current_date, localtimestamp() FROM {}",
            ("r", "u"),
        ),
        ("SELECT k, named_struct('s', sum(x - 33.1D)), array(avg(x)) FROM {} GROUP BY k", ()),
        ("SELECT sum(x / 7 - 199 / 42), round(sum(x / 7 - 199 / 42) + 0.005D, 2) FROM {}", ()),
        ("SELECT k, stddev(1e9 + x / 1e4), corr(1e9 + x / 1e4, id) FROM {} GROUP BY k", ()),
        ("SELECT k, struct(collect_list(x)), size(collect_set(id)) FROM {} GROUP BY k", ()),
        ("SELECT IF(id < 99, 'a', 'A') COLLATE UTF8_LCASE, count(*) FROM {} GROUP BY 1", ()),
        ("SELECT id, k FROM {} ORDER BY k LIMIT 4 OFFSET 1", ()),
        ("SELECT id, rand() r FROM {} LIMIT 3", ("r",)),
        ("SELECT id, lag(k) OVER (PARTITION BY k ORDER BY x) FROM {}", ()),
    ],
)
def test_what_the_query_leaves_open_is_the_same(compared, sql, left_out):
    sameness = compared(sql.format(T), sql.format(REVERSED))
    assert (sameness.same, sameness.note, sameness.left_out) == (True, None, left_out)


@pytest.mark.parametrize(
    ("sql", "why"),
    [
        ("SELECT k, first(id) f FROM {} GROUP BY k", "only in f, which can vary with first()"),
        ("SELECT k, array_join(collect_list(string(id)), '') FROM {} GROUP BY k", "collect_list()"),
        ("SELECT id, row_number() OVER (ORDER BY k) FROM {}", "row_number()"),
        ("SELECT id, sum(id) OVER (ORDER BY k ROWS 1 PRECEDING) FROM {}", "tied rows"),
        ("SELECT sum(id) FROM (SELECT id FROM {} LIMIT 3)", "the rows that reach LIMIT"),
        ("SELECT id FROM {} WHERE rand() < 0.5", "rand()"),
    ],
)
def test_a_difference_that_may_be_allowed_is_not_settled(compared, sql, why):
    sameness = compared(sql.format(T), sql.format(REVERSED))
    assert (sameness.same, why in sameness.note) == (None, True), sameness.note


def test_a_last_digit_of_a_function_is_no_alarm_even_as_text(compared):
    sql = "SELECT id, string(exp(id) * {}) FROM range(3)"
    sameness = compared(sql.format("1D"), sql.format("1.0000000000000002D"))
    assert (sameness.same, "last digits" in sameness.note) == (None, True)


def test_many_rows_that_differ_within_the_tolerance_are_paired(compared):
    sql = "SELECT 1767225600D * {} + id * {} FROM range(8000)"
    assert compared(sql.format("1", 9), sql.format("1.0000000004D", 9)).same is True


def test_many_rows_within_the_tolerance_of_each_other_are_no_alarm(compared):
    sql = "SELECT 1767225600D * {} + id FROM range(8000)"
    assert compared(sql.format("1"), sql.format("1.0000000004D")).same is None


def test_a_function_that_spark_takes_for_deterministic_is_left_out_if_it_is_not(compared):
    sql = "SELECT id + {}, aes_encrypt(string(id), '0123456789abcdef') e FROM range(3)"
    assert compared(sql.format(0), sql.format(0)).left_out == ("e",)
    assert compared(sql.format(0), sql.format(1)).same is False


def test_an_error_is_told_by_its_class_and_not_by_the_users_data(compared):
    sql = "SELECT {}(concat('timeout Connection ', id) AS int) FROM range(1)"
    difference = compared(sql.format("CAST"), sql.format("TRY_CAST")).difference
    assert (difference.symptom, difference.expected.error.name) == (
        "Spark raises",
        "CAST_INVALID_INPUT",
    )


def test_one_row_is_found_among_many_and_secrets_are_hidden(compared):
    sql = "SELECT id, 'hunter22' password, id / 8 + if(id = 12344, {}, 0) x FROM range(30000)"
    assert differing_rows(compared(sql.format("0e0"), sql.format("1e4")).difference) == [
        "Only on plain Spark:  id=12344, password=***, x=1543.0",
        "Only with the engine: id=12344, password=***, x=11543.0",
    ]


def test_a_missing_copy_of_a_row_differs(compared):
    difference = compared("VALUES ('a'), ('a'), ('a')", "VALUES ('a')").difference
    assert differing_rows(difference) == ["Only on plain Spark:  col1='a' (×2)"]


def test_values_that_print_alike_are_shown_as_bytes(compared):
    sql = "SELECT array(CAST(X'{}' AS string)) v"
    assert differing_rows(compared(sql.format("FF"), sql.format("FE")).difference) == [
        "Only on plain Spark:  v=X'FF'",
        "Only with the engine: v=X'FE'",
    ]
