"""What `tune` found: its verdict, the settings, what the command wrote, and each run."""

from collections.abc import Iterator, Sequence

from aqe_audit.analysis.time.ratios import typical
from aqe_audit.engines import ENGINES, engine_from_settings
from aqe_audit.formats import phrases
from aqe_audit.formats.document import blockers, notes
from aqe_audit.formats.parts import (
    Code,
    Document,
    More,
    Part,
    Section,
    SettingsToCopy,
    Table,
    Text,
    Tone,
    first_of,
    texts,
)
from aqe_audit.report import Remedy, Report, Timing
from aqe_audit.report.tuning import LEAST_GAIN, Output, Trial, Tuning
from aqe_audit.wording import counted, listed, spelled

_TONES: dict[str, Tone] = {"faster": "good", "no-gain": "warn", "unclear": "warn"}
_OUTCOMES = {
    "ok": Text(""),
    "failed": Text("failed", "bad"),
    "rows-differ": Text("other values", "bad"),
}
_OUTPUTS_SHOWN = 5
_MOST_RUNS_WORTH_MAKING = 100


def of_tuning(report: Report, tuning: Tuning) -> Document:
    parts = [
        *notes.not_audited(report.problems, report.gate.exit_code, ()),
        *_settings(tuning),
        *_outputs(tuning),
        Section("Runs", [*_runs(tuning.trials), *_timing(tuning)]),
        *_untried(tuning.untried),
        *texts(report.notes, "quiet"),
        More("the blockers that remain", blockers.section(report)),
    ]
    return Document(
        exit_code=report.gate.exit_code,
        answer=Text(answer(report, tuning), _TONES.get(tuning.verdict, "bad")),
        about=phrases.headline(report) if report.queries else "",
        parts=parts if report.blockers else parts[:-1],
    )


def answer(report: Report, tuning: Tuning) -> str:
    engine, best = _engine(report), tuning.candidate or tuning.kept
    settings = {key: value for remedy in best for key, value in remedy.settings.items()}
    set_up = f"{engine} with {counted(len(settings), 'setting')}" if settings else engine
    check = f"`{tuning.check_with}`"
    if tuning.verdict in ("differs", "fails"):
        differing = [f"{o.target} {o.note}" for o in tuning.outputs if o.same is False]
        what = "; ".join(differing[:_OUTPUTS_SHOWN]) or "the command fails on it"
        return f"Don't use {engine} yet: {what}. {check} looks for the cause."
    if tuning.ratio is None:
        return f"Can't tell: {set_up} was not confirmed against plain Spark."
    speed, written = phrases.speed(tuning.ratio), _what_was_compared(tuning.outputs, check)
    if tuning.verdict == "faster":
        return f"Use {set_up}: {speed.replace(' (', ' as plain Spark (')}. {written}"
    if tuning.verdict == "no-gain" and tuning.ratio.high >= LEAST_GAIN:
        return "Stay on plain Spark: the queries are less than a tenth of the command's time."
    if tuning.verdict == "no-gain":
        return f"Stay on plain Spark: {set_up} is {speed}, which rules out a gain of 10%."
    return f"Can't tell: {set_up} is {speed}. {_to_settle(tuning)}{written}"


def _engine(report: Report) -> str:
    shown = (ENGINES.get(entry.environment.engine or "") for entry in report.queries)
    loaded, _ = engine_from_settings(report.launch_settings) or (None, None)
    return next((each.title for each in (loaded, *shown) if each), "the engine")


def _to_settle(tuning: Tuning) -> str:
    if tuning.more_runs is None:
        return ""
    if tuning.more_runs > _MOST_RUNS_WORTH_MAKING:
        return "The runs vary too much to settle it: use more data, or a quieter machine. "
    runs = sum(len(trial.wall_ms) for trial in tuning.trials) + 1 + tuning.more_runs
    return f"About {counted(tuning.more_runs, 'more run')} would settle it (--max-runs {runs}). "


def _what_was_compared(outputs: Sequence[Output], check: str) -> str:
    if not outputs:
        return f"No write was seen, so no answer was compared: {check} does that."
    if unknown := [output.target for output in outputs if output.same is None]:
        return f"Not compared with plain Spark's: {listed(unknown)}."
    if len(outputs) == 1:
        return f"{outputs[0].target} holds the same values."
    return f"All {len(outputs):,} outputs hold the same values."


def _settings(tuning: Tuning) -> Iterator[Part]:
    parts: list[Part] = []
    for remedy in tuning.candidate or tuning.kept:
        gain = remedy.note and f"In the run that chose it, {remedy.note}."
        cost = remedy.gives_up and f"Trade-off: {remedy.gives_up}"
        parts += [SettingsToCopy(remedy), *texts([gain, cost], "quiet")]
    if tuning.verdict == "faster":
        how = "--format conf:FILE writes all that `spark-submit --properties-file FILE` needs."
        yield Section("Settings", [*parts, Text(how)])
    elif parts and tuning.verdict == "unclear":
        yield Section("The best settings, not confirmed", parts)


def not_compared(outputs: Sequence[Output]) -> list[str]:
    unknown = (output for output in outputs if output.same is None)
    return [f"{each.target} was not compared: {str(each.note).rstrip('.')}." for each in unknown]


def _outputs(tuning: Tuning) -> Iterator[Part]:
    lines = texts(not_compared(tuning.outputs))
    if lines and tuning.verdict == "unclear":
        lines.append(Text("--allow-incomplete gives a verdict without those.", "quiet"))
    for columns in dict.fromkeys(filter(None, (each.left_out for each in tuning.outputs))):
        targets = listed([each.target for each in tuning.outputs if each.left_out == columns])
        lines.append(
            Text(f"Left out of {targets}, as it varies on plain Spark: {listed(columns)}.")
        )
    if lines:
        yield Section("What the command wrote", first_of(lines, _OUTPUTS_SHOWN, "outputs"))


def _runs(trials: Sequence[Trial]) -> Iterator[Part]:
    tried = [trial for trial in trials if trial.settings]
    rows, legend = [], []
    for trial in trials:
        name = "stock engine" if trial.engine else "plain Spark"
        name = f"set {tried.index(trial) + 1}" if trial.settings else name
        each = ", ".join(f"{ms / 1000:,.1f}" for ms in trial.wall_ms)
        cells = (name, f"{typical(trial.wall_ms) / 1000:,.1f} s", each)
        rows.append([*map(Text, cells), _OUTCOMES[trial.outcome]])
        pairs = ", ".join(f"{key}={value}" for key, value in trial.settings.items())
        legend += [Text(f"{name.capitalize()}: {pairs}.", "quiet")] if pairs else []
        legend += texts(
            [trial.note if pairs or not trial.note else f"{name}: {trial.note}"], "quiet"
        )
    yield Table(["Set-up", "Typical", "Each run", ""], rows)
    yield from legend


def _timing(tuning: Tuning) -> Iterator[Part]:
    if tuning.ratio:
        before, after = tuning.spark_samples, tuning.confirming_samples
        yield Text(
            f"The ratio is of {counted(len(before), 'run')} on plain Spark, after one to warm up, "
            f"and of the last {len(after)} on the engine.",
            "quiet",
        )
        yield Timing(
            typical(before), typical(after), tuning.conclusive, before, after, tuning.ratio
        )


def _untried(untried: Sequence[Remedy]) -> Iterator[Part]:
    for title, changes_results in (("Not tried", False), ("Can change results", True)):
        if remedies := [remedy for remedy in untried if remedy.changes_results == changes_results]:
            yield Section(title, [Code([f"--try '{spelled(r.settings)}'" for r in remedies])])
