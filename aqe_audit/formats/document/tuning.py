"""What `tune` found: the fastest set-up, its settings, and each set that was run."""

from collections.abc import Iterator, Sequence
from statistics import median

from aqe_audit.engines import ENGINES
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
    texts,
)
from aqe_audit.report import Remedy, Report
from aqe_audit.report.tuning import Trial, Tuning
from aqe_audit.wording import counted, spelled

_OUTCOMES = {
    "ok": Text(""),
    "failed": Text("failed", "bad"),
    "rows-differ": Text("rows differ", "bad"),
}


def of_tuning(report: Report, tuning: Tuning) -> Document:
    engines = (ENGINES.get(entry.environment.engine or "") for entry in report.queries)
    engine = next((each.title for each in engines if each), "the engine")
    parts = [
        *notes.not_audited(report.problems, report.gate.exit_code, ()),
        *_settings(tuning, engine),
        Section("Runs", [*_runs(tuning.trials), Text(_rows(tuning), "quiet")]),
        *_untried(tuning.untried),
        More("the blockers that remain", blockers.section(report)),
    ]
    return Document(
        exit_code=report.gate.exit_code,
        answer=_answer(tuning, engine),
        about=phrases.headline(report) if report.queries else "",
        summary=texts([_certainty(tuning, is_cut_short=bool(report.problems))]),
        parts=parts if report.blockers else parts[:-1],
    )


def _answer(tuning: Tuning, engine: str) -> Text:
    if tuning.engine_helps is None or tuning.spark_ms is None:
        return Text("Nothing is recommended: no run on the engine could be compared.", "bad")
    spark = f"{_seconds(tuning.spark_ms)} on plain Spark"
    stock = f"{_seconds(tuning.stock_ms)} on stock {engine}" if tuning.stock_ms else ""
    if not tuning.engine_helps:
        times = f"It takes {spark}{stock and ', and '}{stock}"
        return Text(f"Stay on plain Spark: no set-up of {engine} was 5% faster. {times}.", "warn")
    if tuning.tuned_ms is None:
        return Text(f"No setting pays: the command takes {stock}, against {spark}.", "good")
    tuned = f"With {counted(len(tuning.settings), 'setting')} it takes {_seconds(tuning.tuned_ms)}"
    ratio = f"{tuning.spark_ms / tuning.tuned_ms:.2f}× as fast"
    return Text(f"{tuned}: {ratio} as {spark}{stock and ', and against '}{stock}.", "good")


def _certainty(tuning: Tuning, is_cut_short: bool) -> str | None:
    if tuning.engine_helps is None:
        return None
    if tuning.conclusive:
        return "Repeated runs put that beyond the noise."
    if is_cut_short:
        return "That is the best so far, and was not confirmed."
    return "The difference is within the noise. Raise --max-runs, or use more data."


def _settings(tuning: Tuning, engine: str) -> Iterator[Part]:
    parts: list[Part] = []
    for remedy in tuning.kept:
        cost = remedy.gives_up and f"Trade-off: {remedy.gives_up}"
        parts += [SettingsToCopy(remedy), *texts([f"With it, {remedy.note}.", cost], "quiet")]
    if tuning.engine_helps:
        how = f"--format conf:FILE writes all that spark-submit needs to run it so on {engine}."
        yield Section("Settings", [*parts, Text(how)])


def _runs(trials: Sequence[Trial]) -> Iterator[Part]:
    tried = [trial for trial in trials if trial.settings]
    rows, legend = [], []
    for trial in trials:
        name = "stock engine" if trial.engine else "plain Spark"
        name = f"set {tried.index(trial) + 1}" if trial.settings else name
        each = ", ".join(f"{ms / 1000:,.1f}" for ms in trial.wall_ms)
        cells = (name, _seconds(median(trial.wall_ms)), each)
        rows.append([*map(Text, cells), _OUTCOMES[trial.outcome]])
        pairs = ", ".join(f"{key}={value}" for key, value in trial.settings.items())
        legend += [Text(f"{name.capitalize()}: {pairs}.", "quiet")] if pairs else []
        legend += texts([trial.note if pairs or not trial.note else f"{name}: {trial.note}"])
    yield Table(["Set-up", "Median", "Each run", ""], rows)
    yield from legend
    if tried:
        yield Text(
            "The queries' times are from one run, corrected for the machine's load.", "quiet"
        )


def _rows(tuning: Tuning) -> str:
    what = f"Only the numbers of rows of {counted(tuning.writes_compared, 'write')} were compared"
    what = what if tuning.writes_compared else "No written rows could be compared"
    return f"{what} with plain Spark's. `aqe-audit run --against-spark` compares results."


def _untried(untried: Sequence[Remedy]) -> Iterator[Part]:
    for title, changes_results in (("Not tried", False), ("Can change results", True)):
        if remedies := [remedy for remedy in untried if remedy.changes_results == changes_results]:
            yield Section(title, [Code([f"--try '{spelled(r.settings)}'" for r in remedies])])


def _seconds(ms: float) -> str:
    return f"{ms / 1000:,.1f} s"
