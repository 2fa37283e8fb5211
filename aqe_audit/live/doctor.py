"""Check each thing that a live run needs, in the order it needs them. Nothing is downloaded."""

import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.live.builds import resolve
from aqe_audit.live.builds.cache import NotCachedError, cache_folder
from aqe_audit.live.builds.java import find_java
from aqe_audit.live.builds.spark import find_spark
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session.session import Session
from aqe_audit.live.session.startup import archive


@dataclass(frozen=True)
class Check:
    subject: str
    found: str
    ok: bool = True
    next_step: str = ""


def examine(options: Options) -> Iterator[Check]:
    yield Check("Python", f"{platform.python_version()} on {sys.platform} {platform.machine()}")
    cache = cache_folder()
    writable = os.access(next(f for f in (cache, *cache.parents) if f.exists()), os.W_OK)
    advice = "It is read-only. Set AQE_AUDIT_CACHE if something must be downloaded."
    yield Check("Cache", str(cache), next_step="" if writable else advice)
    subject = "Java"
    try:
        java = find_java()
        yield Check(subject, f"{java.version} at {java.path}")
        subject = "PySpark"
        spark = find_spark(options.spark, sys.executable, True, silent)
        java.check_runs(spark.version)
        yield Check(subject, f"{spark.version} (Scala {spark.scala}) at {spark.home}")
        subject = "Engine"
        build = resolve(replace(options, offline=True), silent)
        yield Check(subject, str(build.jar.path) if build.jar else "none", True, build.note or "")
        subject = "Session"
        with Session(build):
            advice = "" if archive(build) else "`aqe-audit prepare` makes it start faster."
        yield Check(subject, f"{build} starts", next_step=advice)
    except NotCachedError as error:
        yield Check(subject, f"{error.what} is not downloaded yet.", False, error.remedy)
    except AuditError as error:
        yield Check(subject, error.cause, False, error.next_step)
