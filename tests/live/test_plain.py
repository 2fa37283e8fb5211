"""The settings of the session without an engine."""

import dataclasses
from pathlib import Path

import pytest

from aqe_audit.errors import AuditError
from aqe_audit.live.session.launch import spark_settings
from aqe_audit.live.session.plain import without_engine
from tests.live.builds import EXTENSION, SERIALIZER, SHUFFLE, build


def plain(settings):
    return spark_settings(without_engine(build(Path("build"), settings)), Path("scratch"))


def test_the_engines_classes_go_and_the_users_own_stay():
    settings = plain(
        {
            "spark.plugins": "my.own.Plugin, org.apache.spark.CometPlugin",
            "spark.sql.extensions": f"{EXTENSION},io.delta.sql.DeltaSparkSessionExtension",
            "spark.shuffle.manager": SHUFFLE,
            "spark.sql.cache.serializer": SERIALIZER,
            "spark.sql.shuffle.partitions": "7",
        }
    )
    assert settings["spark.plugins"] == "my.own.Plugin"
    assert settings["spark.sql.extensions"] == "io.delta.sql.DeltaSparkSessionExtension"
    assert settings["spark.sql.shuffle.partitions"] == "7"
    assert [value for value in settings.values() if "comet" in value.lower()] == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"spark.driver.memory": "5120m"}),
        (
            {"spark.driver.memory": "2GB", "spark.memory.offHeap.size": "536870912"},
            {"spark.driver.memory": "2560m"},
        ),
        ({"spark.memory.offHeap.enabled": "false"}, {"spark.driver.memory": None}),
        (
            {"spark.master": "yarn", "spark.executor.memory": "8g"},
            {"spark.executor.memory": "12288m", "spark.driver.memory": None},
        ),
        (
            {"spark.master": "local-cluster[2,1,1024]"},
            {"spark.executor.memory": "5120m", "spark.master": "local-cluster[2,1,5120]"},
        ),
    ],
)
def test_off_heap_memory_becomes_heap(given, expected):
    settings = plain(given)
    assert {key: settings.get(key) for key in expected} == expected
    assert settings.get("spark.memory.offHeap.enabled", "false") == "false"


def test_without_an_engine_both_sessions_are_identical():
    none = dataclasses.replace(build(Path("b"), {"spark.memory.offHeap.enabled": "true"}), jar=None)
    assert without_engine(none) == none


def test_a_standalone_cluster_must_have_room_for_both():
    with pytest.raises(AuditError, match="would take every core"):
        plain({"spark.master": "spark://host:7077"})
    assert plain({"spark.master": "spark://host:7077", "spark.cores.max": "4"})
