"""GitHub workflow commands, which show as annotations at a blocker's or a query's line."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from aqe_audit.formats import against_spark, blockers, overall, phrases
from aqe_audit.formats.comparisons import Digest
from aqe_audit.formats.details import (
    benefit,
    conf_lines,
    describe,
    locate,
    problem_text,
    status,
    why_incomplete,
)
from aqe_audit.report import Entry, Report

_LEVELS = ("error", "warning", "notice")
_BLOCKERS_NAMED = 10
_TOOL = "aqe-audit"


class _Annotation(NamedTuple):
    level: str
    title: str
    lines: list[str]
    source: str = ""


def render(report: Report) -> str:
    """Errors come first, the gate's answer before them: a step shows only its first few."""
    found = [*_about_the_run(report)]
    found += _about_blockers(report)
    found += (note for entry in report.queries for note in _about_entry(entry, report))
    return _commands(found)


def render_digest(digest: Digest) -> str:
    title, level = f"{_TOOL} {digest.command}", "error" if digest.exit_code else "notice"
    found = [_Annotation(level, title, [digest.outcome, *digest.totals, *digest.notes])]
    level = "error" if digest.exit_code > 1 else "warning"
    found += (_Annotation(level, f"{title}: could not compare", [p]) for p in digest.problems)
    found += (_Annotation("notice", table.title, list(table.lines())) for table in digest.tables)
    for item in digest.changed:
        lines = list(filter(None, [item.share, *(line.text for line in item.lines)]))
        found.append(
            _Annotation("error" if item.fails else "notice", item.name, lines, item.source)
        )
    return _commands(found)


def _commands(found: list[_Annotation]) -> str:
    found.sort(key=lambda annotation: _LEVELS.index(annotation.level))
    # Every line is a command, because the runner looks for `##[...]` anywhere in other lines.
    return "".join(f"{_command(annotation)}\n" for annotation in found)


def _about_the_run(report: Report) -> Iterator[_Annotation]:
    gate = report.gate
    first, *remarks = overall.summary(report)
    top = [f"{blockers.title(b)}: {blockers.cost(b)}" for b in report.blockers[:_BLOCKERS_NAMED]]
    ratio = filter(None, [against_spark.headline(report)])
    answer = [first, *ratio, *top, *gate.blockers, *gate.failures, *remarks, *gate.notes]
    yield _Annotation("error" if gate.exit_code else "notice", _TOOL, answer)
    level = "error" if gate.exit_code > 1 else "warning"
    for problem in report.problems:
        yield _Annotation(level, f"{_TOOL}: could not audit", [problem_text(problem)])
    if timed := against_spark.table(report):
        yield _Annotation("notice", timed.title, list(timed.lines()))
    if recommendation := report.recommendation:
        lines = [*benefit(recommendation), *conf_lines(recommendation)]
        yield _Annotation("notice", f"{_TOOL}: for spark-defaults.conf", lines)
    if gate.fixed:
        yield _Annotation("notice", f"{_TOOL}: fixed since the baseline", list(gate.fixed))


def _about_blockers(report: Report) -> Iterator[_Annotation]:
    """One on each of a blocker's lines, or else on the first query that has it."""
    sources: dict[Hashable, str] = {}
    levels: dict[Hashable, str] = {}
    for entry in report.queries:
        for index, finding in enumerate(entry.findings):
            for blocker in blockers.of_finding(entry, index):
                sources.setdefault(blocker.key, entry.source)
                is_told_here = phrases.is_open(finding) and not finding.fails_gate
                if is_told_here and blockers.explains(report, entry, finding):
                    levels[blocker.key] = "warning"
                elif blocker.in_jvm and finding.ignored is None:
                    levels[blocker.key] = "notice"
    for blocker in (blocker for blocker in report.blockers if blocker.key in levels):
        lines = list(blockers.describe([blocker]))
        for place in blocker.where or [sources[blocker.key]]:
            yield _Annotation(levels[blocker.key], blockers.title(blocker), lines, place)


def _about_entry(entry: Entry, report: Report) -> Iterator[_Annotation]:
    def annotate(is_error: bool, subject: str, lines: list[str]) -> _Annotation:
        level = "error" if is_error and report.gate.exit_code else "warning"
        where = [] if locate(entry.source) else [f"Source: {entry.source}"]
        condition = filter(None, [phrases.stress_condition(entry)])
        title = f"{phrases.label(entry, report)}: {subject}"
        return _Annotation(level, title, [*lines, *condition, *where], entry.source)

    if reasons := why_incomplete(entry):
        yield annotate(status(entry, report) == "incomplete", entry.verdict, reasons)
    if entry.gate_failures:
        yield annotate(True, "worse than its baseline", list(entry.gate_failures))
    for index, finding in enumerate(entry.findings):
        is_new = phrases.is_open(finding) and not blockers.explains(report, entry, finding)
        if finding.fails_gate or is_new:
            causes = blockers.of_finding(entry, index)
            lines = [line for blocker in causes for line in blockers.describe([blocker])]
            first, *rest = describe(finding, beside_blockers=bool(causes))
            annotation = annotate(finding.fails_gate, finding.rule, [first, *lines, *rest])
            place = next((place for blocker in causes for place in blocker.where), entry.source)
            yield annotation._replace(source=place)


def _command(annotation: _Annotation) -> str:
    properties = {**locate(annotation.source), "title": annotation.title}
    given = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
    return f"::{annotation.level} {given}::{'%0A'.join(map(_data, annotation.lines))}"


def _data(text: str) -> str:
    return phrases.plain(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
