"""Run a command under each set of settings that the search asks for, as `exec` runs it once."""

import dataclasses
import subprocess
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aqe_audit.analysis.tuning.runs import Run, candidates_of, queries_of
from aqe_audit.analysis.tuning.search import Search, Settings
from aqe_audit.engines import keeping_encryption
from aqe_audit.errors import AuditError
from aqe_audit.live.builds import Build
from aqe_audit.live.builds.cache import new_log
from aqe_audit.live.builds.listed_settings import listed_settings
from aqe_audit.live.builds.properties import given_settings
from aqe_audit.live.command import build_for, run_command
from aqe_audit.live.command.detection import with_submit_flags
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.session.launch import settings_to_roll_out
from aqe_audit.live.session.plain import engine_classes_removed
from aqe_audit.redaction import SECRETS
from aqe_audit.report import Report
from aqe_audit.wording import spelled


def tune_command(
    words: Sequence[str], options: Options, prepare: str | None, most_runs: int, progress: Progress
) -> Report:
    """The audit of the best run on the engine, with `tuning`."""
    build = build_for(words, options, progress)
    if (engine := build.engine) is None:
        raise AuditError("There is no engine to tune.", "Leave out --engine none.")
    its_own = given_settings(with_submit_flags(words, Options()))
    for tried in options.tries:
        SECRETS.learn(tried)
        if overridden := sorted(tried.keys() & its_own.keys()):
            cause = f"The command sets {overridden[0]} itself, which wins over --try."
            raise AuditError(cause, "Give its present value to aqe-audit's --conf instead.")
    listed, log, problems = listed_settings(build), new_log("tune"), Problems()
    search = Search(most_runs, options.tries, fixed={*its_own, *build.settings})
    reports: list[Report] = []
    progress(f"Tuning {Path(words[0]).name} on {build}. Its output goes to {log}")
    with problems.collecting():
        while search.goes_on:
            settings = search.next_settings()
            progress(f"Run {len(reports) + 1} of at most {most_runs}: {_name_of(settings, build)}")
            _prepare(prepare, log)
            of_this_run = Problems()
            report, wall_ms = run_command(words, _under(settings, build), of_this_run, log)
            if of_this_run.interrupted:
                raise KeyboardInterrupt
            if settings is None and any(entry.coverage.final.native for entry in report.queries):
                raise AuditError(
                    f"The command loads {engine.title} itself, so it cannot run on plain Spark.",
                    "Take the engine's settings out of the command: aqe-audit adds them.",
                )
            reports.append(report)
            error = next((problem.message for problem in report.problems if problem.fatal), None)
            candidates = candidates_of(report, reports[0], engine, listed)
            search.record(Run(settings, wall_ms, queries_of(report, reports[0]), error, candidates))
            progress(f"  {wall_ms / 1000:.1f} s. {search.last_note}".rstrip())
        _check_something_works(search, reports, log, engine.title)
    tuning = search.result()
    audits = (
        r for r, run in zip(reports, search.runs, strict=True) if run.settings == tuning.settings
    )
    encrypted = any(keeping_encryption(engine, report.launch_settings) for report in reports)
    return replace(
        next(audits, Report()),
        problems=problems.found,
        launch_settings=settings_to_roll_out(build, encrypted=encrypted),
        tuning=tuning if reports else None,
    )


def _under(settings: Settings, build: Build) -> Build:
    given, all_ = given_settings(build.options), build.settings
    if settings is not None:
        options = replace(build.options, conf=build.options.conf | settings)
        return dataclasses.replace(build, options=options, settings=all_ | settings)
    given, all_ = (
        {k: v for k, v in (each | engine_classes_removed(build, each)).items() if v is not None}
        for each in (given, all_)
    )
    options = replace(build.options, conf=given, properties_file=None)
    return dataclasses.replace(build, options=options, settings=all_, jar=None)


def _name_of(settings: Settings, build: Build) -> str:
    if settings is None or build.engine is None:
        return "plain Spark"
    return spelled(settings) or f"stock {build.engine.title}"


def _prepare(command: str | None, log: Path) -> None:
    with log.open("ab") as output:
        code = command and subprocess.call(command, shell=True, stdout=output, stderr=output)
    if code:
        raise AuditError(f"The command of --prepare exited with {code}.", f"Its output is in {log}")


def _check_something_works(
    search: Search, reports: Sequence[Report], log: Path, engine: str
) -> None:
    tuning = search.result()
    if tuning.spark_ms is None:
        steps = (p.next_step for r in reports for p in r.problems if p.next_step)
        raise AuditError(
            f"The command failed on plain Spark, in run {len(reports)}: {tuning.trials[0].note}",
            f"{next(steps, 'If it ran before, undo its writes with --prepare.')} See {log}",
        )
    if tuning.engine_helps is None:
        raise AuditError(
            f"The command does not work on stock {engine}: {tuning.trials[1].note}",
            f"`aqe-audit run --against-spark` looks for the cause. The output is in {log}",
        )
