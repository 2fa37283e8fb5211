"""Spark 4.1 with Comet 1.2.0 and its native cache."""

import pytest

from aqe_audit.live.experiments.stress import SETTINGS
from aqe_audit.live.options import Options
from tests.spark.workloads import CACHES, JOIN, SMALL, answer, cases, expected

OPTIONS = Options(
    spark="4.1",
    engine="comet:1.2.0",
    conf=SMALL | {"spark.comet.exec.inMemoryCache.enabled": "true"},
)
CASES = cases("comet-1.2-spark-4.1-native-cache")


@pytest.mark.parametrize("name", CASES)
def test_recorded_case(spark, name):
    assert answer(spark.case(CASES[name])) == expected(CASES[name])


def test_stress_finds_the_skew_fallback_on_even_data(spark):
    plain, *stressed = spark.audit(CACHES + JOIN, stress=True).queries[:4]
    assert (plain.verdict, plain.unexercised) == ("native", ("skew-split", "join-switch"))
    assert [(e.stress, e.provoked, answer(e)["rules"]) for e in stressed] == [
        ("sort-merge", True, []),
        ("skew-split", True, ["skew-split-fallback"]),
        ("join-switch", True, []),
    ]
    assert "would fall back to Spark if" in stressed[1].findings[0].message


def test_stress_leaves_off_what_the_user_turned_off(spark):
    off = "SET spark.sql.adaptive.skewJoin.enabled = false;\n"
    skewed = spark.audit(CACHES + off + JOIN, stress=True).queries[2]
    assert (skewed.verdict, skewed.provoked) == ("native", False)
    assert "skewJoin.enabled=false rules it out" in skewed.note


def test_a_skewed_join_over_a_filtered_cache_is_not_the_caches_fault(spark):
    settings = "".join(f"SET {key}={value};" for key, value in SETTINGS["skew-split"].items())
    query = "SELECT sum(t.id + b.v) FROM t JOIN b ON t.k = b.k WHERE t.id > 5"
    entry = spark.audit(CACHES + settings + query).queries[0]
    assert (entry.tables, answer(entry)["rules"]) == (("t",), ["skew-split-fallback"])
