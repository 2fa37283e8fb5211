"""The `native_spark` fixture. Nothing else is imported until a test asks for it."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """`exec` offers its plugin through PYTHONPATH, which the command may have replaced."""
    folder = os.environ.get("AQE_AUDIT_EXEC")
    if folder and folder not in os.environ.get("PYTHONPATH", ""):
        pluginmanager.import_plugin("aqe_audit.live.command.pytest_times")


@pytest.fixture(scope="session")
def native_spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator["SparkSession"]:
    """A SparkSession with the engine and the Spark settings of aqe-audit's settings file."""
    from aqe_audit.errors import AuditError
    from aqe_audit.live.session.inprocess import start_session
    from aqe_audit.settings import load_settings

    try:
        spark = start_session(load_settings(), tmp_path_factory.mktemp("spark"))
    except AuditError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    yield spark
    spark.stop()
