"""A session in the caller's own process, for the Python API and the pytest fixture."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import msgspec
from msgspec.structs import replace

from aqe_audit.analysis import Collector, shown_engine, summarise
from aqe_audit.engines import NO_ENGINE, engine_from_settings
from aqe_audit.errors import AuditError
from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session import checks, launch
from aqe_audit.live.session.replies import Description, QueryRun, to_captures
from aqe_audit.live.worker import embedded
from aqe_audit.live.worker.driver import Driver
from aqe_audit.plan import Capture, Environment
from aqe_audit.plan.info import PlanInfo
from aqe_audit.redaction import Secrets
from aqe_audit.report import Report
from aqe_audit.sources.eventlog.kinds import has_no_plan

_ALREADY_RAN = (
    "This DataFrame holds only the result of a command, which Spark has already run. "
    "To audit a write, pass the query whose rows it stores."
)


def start_session(options: Options, scratch: Path) -> Any:
    if embedded.jvm_is_running():
        raise AuditError(
            "Spark is already running in this process, so the engine's jar cannot be added.",
            "Use only the native_spark fixture, or load the engine in your own fixture.",
        )
    if options.spark and not f"{embedded.VERSION}.".startswith(f"{options.spark}."):
        raise AuditError(
            f"The settings ask for Spark {options.spark}, and PySpark is {embedded.VERSION}.",
            f"Install pyspark {options.spark} where the tests run.",
        )
    build = resolve(options, silent, installed_only=True)
    settings = launch.on_loopback(build, launch.spark_settings(build, scratch))
    engine = launch.worker_engine(build.engine, build.environment.engine_version)
    with patch.dict(os.environ, launch.environment(build, settings, scratch)):
        spark, described = embedded.start(engine)
    if why := checks.not_ready(build.engine, msgspec.convert(described, Description), None):
        spark.stop()
        raise why
    return spark


def audit_dataframe(df: Any, blank: Capture) -> Report:
    spark, secrets = df.sparkSession, Secrets()
    settings = Driver(spark, None).settings()
    secrets.learn(settings)
    engine, version = engine_from_settings(settings) or (None, None)
    driver = Driver(spark, launch.worker_engine(engine, version))
    name = engine.name if engine else None
    blank = replace(blank, environment=Environment(spark.version, name, version), settings=settings)
    # Not its analysed plan: that of `spark.sql("INSERT ...")` is the write itself.
    answer = driver.capture_plan(df._jdf.logicalPlan(), blank.name, None, time.perf_counter())
    run = msgspec.convert(answer, QueryRun)
    (capture,) = to_captures(run, blank, secrets)
    if any(each.plan and has_no_plan(each.plan) for each in run.executions):
        capture = checks.unchecked(capture, AuditError(_ALREADY_RAN))
    elif engine is None:
        capture = replace(capture, note=capture.note or "This session loads no native engine.")
    elif capture.final is not None:
        why = checks.switched_off(engine, settings)
        if why is None and shown_engine(capture) is None:
            with tempfile.TemporaryDirectory() as scratch:
                probe = msgspec.convert(driver.probe(scratch), PlanInfo)
            why = checks.inactive(engine, settings, probe)
        capture = checks.unchecked(capture, why)
    collector = Collector(name or NO_ENGINE)
    collector.add(capture)
    return summarise(Report(queries=collector.entries()))
