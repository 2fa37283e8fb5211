"""JUnit XML: a test case for each entry, for each problem, and for the gate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from aqe_audit.formats import against_spark, blockers, overall, phrases, times
from aqe_audit.formats.comparisons import Digest
from aqe_audit.formats.details import (
    Status,
    benefit,
    conf_lines,
    describe,
    locate,
    problem_text,
    status,
    why_incomplete,
)
from aqe_audit.report import Blocker, Entry, Finding, Problem, Report

_RESULTS: dict[Status, str] = {
    "incomplete": "error",
    "fails": "failure",
    "excused": "skipped",
    "not run": "error",
    "accepted": "skipped",
}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    cases = [_entry_case(entry, report) for entry in report.queries]
    cases += (_problem_case(problem, report) for problem in report.problems)
    cases.append(_gate_case(report))
    return _suite(cases, report.blockers)


def render_digest(digest: Digest) -> str:
    cases = []
    for item in digest.items:
        case = _case(digest.command, item.name, **locate(item.source))
        why = " ".join(line.text for line in item.lines if line.tone == "bad")
        lines = list(filter(None, [item.share, *(line.text for line in item.lines)]))
        cases.append(_conclude(case, "failure" if item.fails else None, why, lines))
    result = "error" if digest.exit_code > 1 else "skipped"
    cases += (_conclude(_case("input", text), result, text, [text]) for text in digest.problems)
    lines = [*digest.totals, *digest.notes, *(line for t in digest.tables for line in t.lines())]
    gate = _conclude(_case("gate", "gate"), _gate_result(digest.exit_code), digest.outcome, lines)
    return _suite([*cases, gate])


def _suite(cases: Sequence[Element], found: Sequence[Blocker] = ()) -> str:
    _number_duplicates(cases)
    totals = {"name": "aqe-audit", "tests": str(len(cases))}
    for total, result in _TOTALS.items():
        totals[total] = str(sum(case.find(result) is not None for case in cases))
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    if found:
        properties = SubElement(suite, "properties")
        for number, group in enumerate(blockers.groups(found), 1):
            text = "\n".join(map(phrases.plain, blockers.describe(group)))
            SubElement(properties, "property", name=f"blocker.{number}", value=text)
    suite.extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _entry_case(entry: Entry, report: Report) -> Element:
    state = status(entry, report)
    case = _case(entry.kind, phrases.label(entry, report), **locate(entry.source))
    return _conclude(case, _RESULTS.get(state), _why(entry, state), list(_entry_lines(entry)))


def _why(entry: Entry, state: Status) -> str:
    if state in ("incomplete", "excused", "not run"):
        return why_incomplete(entry)[0]
    if state == "fails":
        failing = (f"{f.rule}: {f.message}" for f in entry.findings if f.fails_gate)
        return " ".join([*failing, *entry.gate_failures])
    return "; ".join(_title(f) for f in entry.findings if f.severity != "info")


def _entry_lines(entry: Entry) -> Iterator[str]:
    verdict = f"{entry.verdict} {phrases.share(entry)}".strip()
    yield f"{verdict} · {entry.source} · {phrases.build(entry.environment)}"
    yield f"Reference plan: {entry.reference or 'none'}"
    yield from filter(None, (phrases.stress_condition(entry), entry.note, phrases.failure(entry)))
    yield from [against_spark.of_query(entry.against_spark)] if entry.against_spark else []
    yield from filter(None, [times.of_entry(entry)])
    yield from entry.gate_failures
    yield from blockers.describe_all(entry.blockers)
    for finding in entry.findings:
        yield from ("", _title(finding), *describe(finding, beside_blockers=bool(entry.blockers)))


def _title(finding: Finding) -> str:
    return f"{finding.rule} ({phrases.severity_text(finding)})"


def _problem_case(problem: Problem, report: Report) -> Element:
    result = "error" if report.gate.exit_code > 1 else "skipped"
    case = _case("input", problem.message)
    return _conclude(case, result, problem.message, [problem_text(problem)])


def _gate_case(report: Report) -> Element:
    """Fails whenever the exit code is not 0, even if no single entry fails."""
    gate = report.gate
    reasons = [*gate.blockers, *gate.failures]
    lines = [*reasons, *overall.summary(report), *(f"Fixed: {f}" for f in gate.fixed), *gate.notes]
    if timed := against_spark.table(report):
        lines = [against_spark.headline(report) or "", *lines, "", timed.title, *timed.lines()]
    lines += blockers.describe_all(report.blockers)
    if report.recommendation:
        lines += ["", *benefit(report.recommendation), *conf_lines(report.recommendation)]
    message = " ".join(reasons) or overall.outcome(report)
    return _conclude(_case("gate", "gate"), _gate_result(gate.exit_code), message, lines)


def _gate_result(exit_code: int) -> str | None:
    return {0: None, 1: "failure"}.get(exit_code, "error")


def _case(group: str, name: str, **location: str) -> Element:
    given = {"classname": f"aqe-audit.{group}", "name": name, **location}
    return Element("testcase", {key: phrases.plain(value) for key, value in given.items()})


def _conclude(case: Element, result: str | None, message: str, lines: Sequence[str]) -> Element:
    attributes = {"message": phrases.plain(message)} if result else {}
    SubElement(case, result or "system-out", attributes).text = "\n".join(map(phrases.plain, lines))
    return case


def _number_duplicates(cases: Sequence[Element]) -> None:
    """CI servers keep only one case of each name."""
    taken = {case.attrib["name"] for case in cases}
    seen: Counter[str] = Counter()
    for case in cases:
        name = case.attrib["name"]
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            case.set("name", f"{name} ({seen[name]})")
