"""The steps that `run` and `inspect` share: settings, the gate, the baseline, the outputs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from aqe_audit.cli.output import Outputs, complain_of
from aqe_audit.errors import AuditError
from aqe_audit.files import locked, refuse_overwriting
from aqe_audit.gate import baseline as baselines
from aqe_audit.gate.hidden_names import with_true_names
from aqe_audit.gate.judge import has_valid_answer, judge
from aqe_audit.gate.policy import Ignore
from aqe_audit.report import Problem, Report
from aqe_audit.settings import FILE_NAME, Settings, load_settings
from aqe_audit.sources.files import local_files
from aqe_audit.wording import counted


def settings_from(flags: Mapping[str, Any]) -> Settings:
    return load_settings(Path(flags["config"]) if flags.get("config") else None).overridden(flags)


def failed(error: AuditError) -> Report:
    return Report(problems=(Problem(error.cause, error.next_step, fatal=True),))


def files_in(paths: Iterable[str], suffix: str = "") -> Iterator[str]:
    """The local files that these paths name. Of a folder, those whose names end in `suffix`."""
    for path in paths:
        with suppress(AuditError):
            files = local_files("/dev/stdin" if path == "-" else path)
            yield from (f.name for f in files if not f.listed or f.name.lower().endswith(suffix))


def inputs_of(settings: Settings, flags: Mapping[str, Any]) -> Iterator[str]:
    """Every file that a command may read. The baseline is one unless it is being updated."""
    folders = (Path.cwd(), *Path.cwd().parents)
    named = [str(folder / name) for folder in folders for name in (FILE_NAME, "pyproject.toml")]
    named += [flags.get("config") or "", *flags.get("paths", ()), *settings.tables.values()]
    named += [settings.properties_file or "", *settings.jars, *settings.py_files]
    named += [target.jar or "" for target in (settings, *settings.targets.values())]
    named += [] if flags.get("update_baseline") else [settings.baseline or ""]
    return chain(files_in(named), files_in([*settings.workloads, *settings.setup], ".sql"))


class Gate:
    """Reads the baseline at once, so that a damaged one doesn't cost a run."""

    def __init__(self, settings: Settings, flags: Mapping[str, Any]) -> None:
        self.outputs = Outputs(
            settings.format, flags["verbose"], flags.get("top"), inputs=inputs_of(settings, flags)
        )
        self._settings = settings
        self._path = Path(settings.baseline) if settings.baseline else None
        self._update = bool(flags.get("update_baseline"))
        if self._update and self._path is None:
            raise AuditError("--update-baseline needs a file.", "Add --baseline aqe-baseline.json.")
        if self._update and self._path is not None:
            outputs = [*self.outputs.files, ("--update-baseline", self._path)]
            refuse_overwriting(outputs, inputs_of(settings, flags))
        self._baseline = None
        if self._path is not None and (self._path.exists() or not self._update):
            self._baseline = baselines.load(self._path)

    def keeps_answer(self, saved: Report) -> bool:
        return not self._settings.sets_the_gate and has_valid_answer(saved, self._settings.policy())

    def judged(self, report: Report, inline: Iterable[Ignore] = ()) -> Report:
        policy = replace(self._settings.policy(inline), is_explicit=self._settings.sets_the_gate)
        stored = self._baseline and with_true_names(self._baseline, report)
        before = judge(report, policy, stored)
        if not self._update or self._path is None:
            return before
        # Without the baseline: one that has none of these queries is what an update is for.
        alone = judge(report, replace(policy, fail_on="never"))
        if alone.gate.exit_code == 2:
            left = f"{self._path} was left as it was: the audit is incomplete."
            return _noted(before if before.gate.exit_code == 2 else alone, left)
        try:
            with locked(self._path):
                # Another run may have updated it while this one ran.
                latest = baselines.load(self._path) if self._path.exists() else None
                baseline = baselines.updated(latest and with_true_names(latest, report), before)
                baselines.save(baseline, self._path)
        except AuditError as error:
            return judge(replace(report, problems=failed(error).problems), policy, stored)
        after = judge(report, replace(policy, fail_on="never"), baseline)
        new = sum(
            now.baselined and not then.baselined
            for old, entry in zip(before.queries, after.queries, strict=True)
            for then, now in zip(old.findings, entry.findings, strict=True)
        )
        fixed = len(before.gate.fixed)
        return _noted(
            after, f"Wrote {self._path}: {counted(new, 'finding')} accepted, {fixed} fixed."
        )

    def finish(self, report: Report) -> int:
        """Write a judged report, and return its exit code."""
        if report.gate.exit_code != 2:
            self.outputs.write(report)
            return report.gate.exit_code
        try:
            self.outputs.write(report)
        finally:
            complain_of(
                report.problems,
                () if report.problems and not report.queries else report.gate.blockers,
            )
        return 2


def _noted(report: Report, note: str) -> Report:
    return replace(report, gate=replace(report.gate, notes=(*report.gate.notes, note)))
