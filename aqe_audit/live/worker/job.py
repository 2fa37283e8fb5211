"""The worker of a PySpark job: run it unmodified, and watch every session that it builds.

Each context gets an event log of our own, whatever the job's settings say. A listener adds what
no log holds: the engine's reasons, and the plan without AQE.
"""

from __future__ import annotations

import functools
import os
import runpy
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyspark import SparkContext, java_gateway
from pyspark.sql import SparkSession

from .channel import Channel
from .driver import Driver
from .jvm import Jvm
from .listener import ExecutionListener
from .plans import PlanReader


class Watcher:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._setup = channel.setup
        self._sessions: set[int] = set()
        self._log: Any = None
        self._jvm: Jvm | None = None

    def install(self) -> None:
        log = Path(self._setup["log"]).open("ab")  # noqa: SIM115 - the JVM writes until the end
        java_gateway.Popen = functools.partial(subprocess.Popen, stdout=log, stderr=log)  # type: ignore[attr-defined,assignment]
        _wrap(SparkContext, "_initialize_context", self._start_context)
        _wrap(SparkContext, "stop", self._stop_context)
        _wrap(SparkSession, "__init__", self._start_session)

    def _start_context(self, start: Callable[..., Any], context: Any, conf: Any) -> Any:
        if conf.get("spark.master", "local").startswith("local"):
            for key, value in self._setup["local_settings"].items():
                conf.setIfMissing(key, value)
        java_context = start(context, conf)
        view, scala_context = context._jvm, java_context.sc()
        plain = scala_context.getConf()
        for key in ("compress", "rolling.enabled"):
            plain.set(f"spark.eventLog.{key}", "false")
        self._log = view.org.apache.spark.scheduler.EventLoggingListener(
            scala_context.applicationId(),
            view.scala.Option.empty(),
            view.java.net.URI(self._setup["events"]),
            plain,
            scala_context.hadoopConfiguration(),
        )
        self._log.start()
        scala_context.listenerBus().addToEventLogQueue(self._log)
        return java_context

    def _stop_context(self, stop: Callable[..., Any], context: Any) -> None:
        if self._jvm is not None:
            self._jvm.drain_events()
        stop(context)
        if self._log is not None:
            self._log.stop()
        self._log = self._jvm = None

    def _start_session(self, start: Callable[..., Any], spark: Any, *rest: Any, **kw: Any) -> None:
        start(spark, *rest, **kw)
        identity = spark._jsparkSession.hashCode()
        if identity in self._sessions:
            return
        self._sessions.add(identity)
        self._jvm = jvm = Jvm(spark)
        engine = self._setup["engine"]
        driver = Driver(spark, engine)
        started = {"type": "SessionStarted", **driver.describe()}
        # Without the probe's plan, the parent reports that the engine is not working.
        with suppress(Exception):
            started["probe"] = driver.probe(self._setup["scratch"]) if engine else None
        self._channel.send(started)
        ExecutionListener(jvm, functools.partial(self._report, jvm, PlanReader(jvm, engine)))

    def _report(self, jvm: Jvm, plans: PlanReader, execution: Any) -> None:
        ended = {"type": "QueryEnded", "settings": jvm.settings()}
        self._channel.send({**ended, **plans.read(execution)})


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


def _run(path: str, arguments: list[str]) -> str | None:
    """Run the job as `python job.py` would, and return how it failed."""
    sys.argv = [path, *arguments]
    sys.path.insert(0, str(Path(path).resolve().parent))
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as leaving:
        return f"it exited with {leaving.code!r}" if leaving.code not in (None, 0) else None
    except BaseException as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return f"{type(error).__name__}: {str(error).strip().partition(os.linesep)[0]}"
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    return None


def main() -> None:
    channel = Channel()
    Watcher(channel).install()
    error = _run(channel.setup["path"], channel.setup["arguments"])
    if SparkContext._active_spark_context is not None:
        with suppress(Exception):
            SparkContext._active_spark_context.stop()
    sys.stdout.flush()
    channel.send({"type": "JobEnded", "error": error})
