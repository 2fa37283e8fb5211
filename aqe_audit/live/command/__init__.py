"""Audit any command: run it once, and read the event logs of the applications that it starts.

spark-submit gets the engine from a copy of the user's spark-defaults.conf. A Java agent (../java)
gives it to every other JVM, and sees each application start whatever its settings are.
"""

import dataclasses
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.live.builds import Build
from aqe_audit.live.builds.properties import user_settings
from aqe_audit.live.builds.resolve import resolve_on
from aqe_audit.live.command.detection import commands_spark, with_submit_flags
from aqe_audit.live.command.run import CommandRun
from aqe_audit.live.options import Options, Progress
from aqe_audit.report import Report

__all__ = ["CommandRun", "audit_command", "build_for"]


def audit_command(words: Sequence[str], options: Options, progress: Progress) -> Report:
    build = build_for(words, options, progress)
    progress(f"Running {Path(words[0]).name} on {build}")
    return CommandRun(words, build).audit()


def _refuse_what_cannot_run(words: Sequence[str], options: Options) -> None:
    if os.name != "posix":
        raise AuditError("Live runs need Linux or macOS.", "Use WSL, or `aqe-audit inspect`.")
    if options.no_write:
        raise AuditError(
            "The settings file has no-write, which cannot prevent a command's writes.",
            "Point the command at test data, and give it other settings with --config.",
        )
    if shutil.which(words[0]) is None:
        raise AuditError(
            f"{words[0]} was not found, or is not executable.",
            "Check the command after `--`. For shell syntax, write: -- sh -c 'COMMAND'",
        )


def build_for(words: Sequence[str], options: Options, progress: Progress) -> Build:
    """It has a note if it is not on the Spark that the command would have found."""
    _refuse_what_cannot_run(words, options)
    options = replace(options, jars=_absolute(options.jars), py_files=_absolute(options.py_files))
    own = commands_spark(words, options)
    build = resolve_on(own, with_submit_flags(words, options), progress)
    note = None
    if own is None or own.home != build.spark.home:
        found = f"Spark {own.version}" if own else "no Spark"
        note = (
            f"--spark pointed SPARK_HOME, PATH and PYTHONPATH at Spark {build.spark.version}. "
            f"Without it, {found} is found."
        )
    # spark-submit applies the command's own flags itself.
    settings = user_settings(options, build.spark.home)
    return dataclasses.replace(build, options=options, settings=settings, note=note)


def _absolute(paths: Sequence[str]) -> tuple[str, ...]:
    """The command may change its folder."""
    return tuple(path if ":/" in path else str(Path(path).absolute()) for path in paths)
