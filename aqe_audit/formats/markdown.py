"""Markdown for a pull request or a step summary: the answer, a table, what needs action."""

from collections.abc import Iterator, Sequence

from aqe_audit.formats import against_spark, blockers, details, overall, phrases, times
from aqe_audit.formats.comparisons import Digest
from aqe_audit.formats.markdown_text import (
    LIST_ROOM,
    TABLE_ROOM,
    bullets,
    code,
    code_list,
    escaped,
    fence_for,
    fit,
    fit_lines,
    left_out,
    table,
)
from aqe_audit.report import Blocker, Entry, Finding, Recommendation, Remedy, Report
from aqe_audit.wording import counted

# Bytes for each part. Together they stay under GitHub's 65,536 for a comment.
_DETAILS_ROOM, _ENTRY_ROOM = 15_000, 8_000
_BLOCKERS_ROOM = 8_000
_BLOCKERS_IN_A_GROUP = 8

_MARKS: dict[details.Status, str] = {
    "incomplete": "❌",
    "fails": "❌",
    "warning": "⚠️",
    "excused": "➖",
    "not run": "➖",
    "accepted": "➖",
    "passes": "✅",
}


def render(report: Report) -> str:
    gate = report.gate
    _, *remarks = overall.summary(report)
    entries = sorted(
        report.queries, key=lambda e: details.STATUSES.index(details.status(e, report))
    )
    problems = [details.problem_text(problem) for problem in report.problems]
    hotspots = [details.hotspot_text(hotspot) for hotspot in times.hotspots(report)]
    timed = against_spark.table(report)
    blocks = (
        _title(gate.exit_code, "aqe-audit", overall.outcome(report)),
        escaped(overall.totals(report)) + _builds(report),
        escaped(against_spark.headline(report) or ""),
        escaped(overall.left_on_spark(report)) if overall.lets_through(report) else "",
        bullets("", [*gate.blockers, *gate.failures]),
        table(timed) if timed else "",
        _blockers(report) or ("### Queries" if timed else ""),
        _table(entries, report),
        bullets("### Not audited\n\n", problems),
        bullets("### Costliest findings\n\n", hotspots),
        _details([entry for entry in entries if _needs_action(entry, report)], report),
        _recommendation(report.recommendation) if report.recommendation else "",
        bullets("### Fixed since the baseline\n\n", gate.fixed),
        bullets("### Notes\n\n", [*gate.notes, *remarks]),
    )
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_digest(digest: Digest) -> str:
    lines = []
    for item in digest.changed:
        mark = _MARKS["fails" if item.fails else "passes"]
        lines.append(f"- {mark} {code(item.name)} {escaped(item.share)}".rstrip())
        lines += (f"  - {escaped(line.text)}" for line in item.lines)
    changed = fit_lines(lines, _DETAILS_ROOM, lambda rest: counted(rest, "more line"))
    blocks = (
        _title(digest.exit_code, f"aqe-audit {digest.command}", digest.outcome),
        *map(escaped, digest.totals),
        bullets("### Not compared\n\n", digest.problems),
        *map(table, digest.tables),
        f"### What changed\n\n{changed}" if lines else "",
        bullets("### Notes\n\n", digest.notes),
    )
    return "\n\n".join(filter(None, blocks)) + "\n"


def _title(exit_code: int, command: str, outcome: str) -> str:
    return f"## {'❌' if exit_code else '✅'} {command}: {outcome}"


def _builds(report: Report) -> str:
    return f" {escaped(phrases.headline(report))}." if report.queries else ""


def _needs_action(entry: Entry, report: Report) -> bool:
    state = details.status(entry, report)
    if state == "warning" and not entry.gate_failures:
        return any(_is_shown(report, entry, finding) for finding in entry.findings)
    return state not in ("accepted", "passes")


def _is_shown(report: Report, entry: Entry, finding: Finding) -> bool:
    is_new = phrases.is_open(finding) and not blockers.explains(report, entry, finding)
    return finding.fails_gate or is_new


def _blockers(report: Report) -> str:
    groups = enumerate(blockers.groups(report.blockers), 1)
    total_ms = times.total(report)
    lines = [line for number, group in groups for line in _group(f"{number}. ", group, total_ms)]
    kept = fit_lines(lines, _BLOCKERS_ROOM, lambda rest: counted(rest, "more line"))
    next_heading = "\n\n### Queries" if report.queries else ""
    return f"### {blockers.HEADING}\n\n{kept}{next_heading}" if lines else ""


def _group(marker: str, group: Sequence[Blocker], total_ms: int) -> Iterator[str]:
    indent = " " * len(marker)
    for blocker in group[:_BLOCKERS_IN_A_GROUP]:
        place = f" at {code_list(blocker.where)}" if blocker.where else ""
        facts = escaped(f"{blockers.cost(blocker, total_ms)}, in {blockers.spread(blocker)}")
        start = marker if blocker is group[0] else f"\n{indent}"
        yield f"{start}**{code(blockers.title(blocker))}**{place}: {facts}"
        for said in blockers.explanation(blocker):
            yield f"{indent}- {escaped(said)}"
    if rest := len(group[_BLOCKERS_IN_A_GROUP:]):
        yield f"\n{indent}And {rest:,} more with the same remedy."
    for remedy in group[0].remedies:
        what = (code if remedy.settings else escaped)(phrases.flags(remedy))
        yield f"{indent}- {what} {escaped(' '.join(blockers.remarks(remedy)))}".rstrip()


def _table(entries: Sequence[Entry], report: Report) -> str:
    if not entries:
        return ""
    rows = fit((_row(entry, report) for entry in entries), TABLE_ROOM)
    head = ["| Gate | Query | Verdict | Operators | Reference | Findings |", "|---" * 6 + "|"]
    rest = entries[len(rows) :]
    omitted = f"{counted(len(rest), 'more row')} ({overall.tally(rest)})"
    return "\n".join([*head, *rows]) + (left_out(omitted) if rest else "")


def _row(entry: Entry, report: Report) -> str:
    state = details.status(entry, report)
    rules = dict.fromkeys(_rule(f) for f in entry.findings if f.severity != "info" or f.fails_gate)
    runs = f" ×{entry.count:,}" if entry.count > 1 else ""
    cells = (
        f"{_MARKS[state]} {state}",
        code(phrases.label(entry, report)) + runs,
        entry.verdict,
        phrases.share(entry),
        entry.reference or "none",
        code_list(list(rules)),
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _rule(finding: Finding) -> str:
    if finding.ignored is not None:
        return f"{finding.rule} (ignored)"
    return f"{finding.rule} (baseline)" if finding.baselined else finding.rule


def _details(entries: Sequence[Entry], report: Report) -> str:
    sections = fit((_section(entry, report) for entry in entries), _DETAILS_ROOM)
    rest = len(entries) - len(sections)
    omitted = left_out(f"the details of {counted(rest, 'more query')}") if rest else ""
    return "\n\n".join(sections) + omitted


def _section(entry: Entry, report: Report) -> str:
    mark = _MARKS[details.status(entry, report)]
    remarks = (
        phrases.stress_condition(entry),
        *details.why_incomplete(entry),
        *entry.gate_failures,
    )
    lines = [f"### {mark} {code(phrases.label(entry, report))} in {code(entry.source)}"]
    lines += (f"\n{escaped(remark)}" for remark in remarks if remark)
    for index, finding in enumerate(entry.findings):
        if _is_shown(report, entry, finding):
            lines += _finding(finding, blockers.of_finding(entry, index) if report.blockers else [])
    return fit_lines(lines, _ENTRY_ROOM, lambda rest: counted(rest, "more line"))


def _finding(finding: Finding, causes: Sequence[Blocker]) -> Iterator[str]:
    standing = escaped(phrases.severity_text(finding))
    yield f"\n{code(finding.rule)} ({standing}): {escaped(finding.message)}\n"
    yield from (f"- {code(row)}" for row in finding.rows)
    if causes:
        yield f"- **Blockers:** {code_list([blockers.title(blocker) for blocker in causes])}"
    if finding.causes:
        yield f"- **Cause:** {code_list([phrases.cause(cause) for cause in finding.causes])}"
    if finding.operators:
        yield f"- **Operators:** {code_list(details.changes(finding))}"
    for reason in () if causes else phrases.reasons(finding):
        yield f"- **The engine says:** {escaped(reason)}"
    for remedy in (r for r in finding.remedies if not causes or r.proven is not None):
        yield from _remedy(remedy)


def _remedy(remedy: Remedy) -> Iterator[str]:
    what = code(phrases.flags(remedy)) if remedy.settings else escaped(phrases.flags(remedy))
    yield f"- **{details.proof(remedy)}:** {what}"
    measured = [phrases.timing(remedy.timing)] if remedy.timing else []
    yield from (f"  - {escaped(remark)}" for remark in (*measured, *details.caveats(remedy)))


def _recommendation(recommendation: Recommendation) -> str:
    every = [phrases.plain(line) for line in details.conf_lines(recommendation)]
    lines = "\n".join(kept := fit(every, LIST_ROOM))
    fence = fence_for(lines, 3)
    conf = f"For `spark-defaults.conf`:\n\n{fence}properties\n{lines}\n{fence}" if every else ""
    if rest := len(every) - len(kept):
        conf += left_out(counted(rest, "more setting"))
    blocks = ("### Recommendation", conf, bullets("", details.benefit(recommendation)))
    return "\n\n".join(filter(None, blocks))
