"""Markdown for a pull request or a step summary: the answer, a table, what needs action."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from aqe_audit.formats import details, phrases
from aqe_audit.report import Entry, Finding, Recommendation, Remedy, Report
from aqe_audit.wording import counted

# Bytes for each part. Together they stay under GitHub's 65,536 for a comment.
_LIST_ROOM, _TABLE_ROOM, _DETAILS_ROOM, _ENTRY_ROOM = 2_500, 13_000, 30_000, 8_000
_LONGEST_TEXT = 500

_MARKS: dict[details.Status, str] = {
    "incomplete": "❌",
    "fails": "❌",
    "warning": "⚠️",
    "excused": "➖",
    "accepted": "➖",
    "passes": "✅",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#]")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")
# Mentions, references, commit ids, links, emoji and formulas. GitHub and GitLab find these after
# backslashes are gone, so only a code span stops them.
_LIVE_WORD = re.compile(
    r"[@$]|[#!~%&]\w|://|www\.|:[\w+-]+:|\bgh-\d|\b[0-9a-f]{7,40}\b", re.IGNORECASE
)


def render(report: Report) -> str:
    gate = report.gate
    totals, *remarks = phrases.summary(report)
    entries = sorted(
        report.queries, key=lambda e: details.STATUSES.index(details.status(e, report))
    )
    problems = [details.problem_text(problem) for problem in report.problems]
    blocks = (
        f"## {'❌' if gate.exit_code else '✅'} aqe-audit: {phrases.outcome(report)}",
        _text(totals.removesuffix(phrases.outcome(report))) + _builds(report),
        _bullets("", [*gate.blockers, *gate.failures]),
        _table(entries, report),
        _bullets("### Not audited\n\n", problems),
        _bullets("### Costliest findings\n\n", [details.hotspot_text(h) for h in report.hotspots]),
        _details([entry for entry in entries if _needs_action(entry, report)], report),
        _recommendation(report.recommendation) if report.recommendation else "",
        _bullets("### Fixed since the baseline\n\n", gate.fixed),
        _bullets("### Notes\n\n", [*gate.notes, *remarks]),
    )
    return "\n\n".join(filter(None, blocks)) + "\n"


def _builds(report: Report) -> str:
    return f" {_text(phrases.headline(report))}." if report.queries else ""


def _needs_action(entry: Entry, report: Report) -> bool:
    return details.status(entry, report) not in ("accepted", "passes")


def _table(entries: Sequence[Entry], report: Report) -> str:
    if not entries:
        return ""
    rows = _fit((_row(entry, report) for entry in entries), _TABLE_ROOM)
    head = ["| Gate | Query | Verdict | Operators | Reference | Findings |", "|---" * 6 + "|"]
    rest = entries[len(rows) :]
    omitted = f"{counted(len(rest), 'more row')} ({phrases.tally(rest)})"
    return "\n".join([*head, *rows]) + (_left_out(omitted) if rest else "")


def _row(entry: Entry, report: Report) -> str:
    state = details.status(entry, report)
    rules = dict.fromkeys(_rule(f) for f in entry.findings if f.severity != "info" or f.fails_gate)
    times = f" ×{entry.count:,}" if entry.count > 1 else ""
    cells = (
        f"{_MARKS[state]} {state}",
        _code(phrases.label(entry, report)) + times,
        entry.verdict,
        phrases.share(entry),
        entry.reference or "none",
        _code_list(list(rules)),
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _rule(finding: Finding) -> str:
    if finding.ignored is not None:
        return f"{finding.rule} (ignored)"
    return f"{finding.rule} (baseline)" if finding.baselined else finding.rule


def _details(entries: Sequence[Entry], report: Report) -> str:
    sections = _fit((_section(entry, report) for entry in entries), _DETAILS_ROOM)
    rest = len(entries) - len(sections)
    omitted = _left_out(f"the details of {counted(rest, 'more query')}") if rest else ""
    return "\n\n".join(sections) + omitted


def _section(entry: Entry, report: Report) -> str:
    mark = _MARKS[details.status(entry, report)]
    remarks = (
        phrases.stress_condition(entry),
        *details.why_incomplete(entry),
        *entry.gate_failures,
    )
    lines = [f"### {mark} {_code(phrases.label(entry, report))} in {_code(entry.source)}"]
    lines += (f"\n{_text(remark)}" for remark in remarks if remark)
    for finding in entry.findings:
        if finding.fails_gate or phrases.is_open(finding):
            lines += _finding(finding)
    return _fit_lines(lines, _ENTRY_ROOM, lambda rest: counted(rest, "more line"))


def _finding(finding: Finding) -> Iterator[str]:
    standing = _text(phrases.severity_text(finding))
    yield f"\n{_code(finding.rule)} ({standing}): {_text(finding.message)}\n"
    if finding.causes:
        yield f"- **Cause:** {_code_list([phrases.cause(cause) for cause in finding.causes])}"
    if finding.operators:
        yield f"- **Operators:** {_code_list(details.changes(finding))}"
    for reason in phrases.reasons(finding):
        yield f"- **The engine says:** {_text(reason)}"
    for remedy in finding.remedies:
        yield from _remedy(remedy)


def _remedy(remedy: Remedy) -> Iterator[str]:
    what = _code(phrases.flags(remedy)) if remedy.settings else _text(phrases.flags(remedy))
    yield f"- **{details.proof(remedy)}:** {what}"
    measured = [phrases.timing(remedy.timing)] if remedy.timing else []
    yield from (f"  - {_text(remark)}" for remark in (*measured, *details.caveats(remedy)))


def _recommendation(recommendation: Recommendation) -> str:
    every = [phrases.plain(line) for line in details.conf_lines(recommendation)]
    lines = "\n".join(kept := _fit(every, _LIST_ROOM))
    fence = _fence(lines, 3)
    conf = f"For `spark-defaults.conf`:\n\n{fence}properties\n{lines}\n{fence}" if every else ""
    if rest := len(every) - len(kept):
        conf += _left_out(counted(rest, "more setting"))
    blocks = ("### Recommendation", conf, _bullets("", details.benefit(recommendation)))
    return "\n\n".join(filter(None, blocks))


def _bullets(heading: str, sentences: Sequence[str]) -> str:
    lines = [f"- {_text(sentence)}" for sentence in sentences]
    return heading + _fit_lines(lines, _LIST_ROOM, lambda rest: f"{rest:,} more") if lines else ""


def _fit_lines(lines: Sequence[str], room: int, name: Callable[[int], str]) -> str:
    kept = _fit(lines, room)
    rest = len(lines) - len(kept)
    return "\n".join(kept).rstrip() + (_left_out(name(rest)) if rest else "")


def _fit(pieces: Iterable[str], room: int) -> list[str]:
    """The leading pieces that fit into `room` bytes, with their line breaks."""
    kept = []
    for piece in pieces:
        room -= len(piece.encode()) + 2
        if room < 0:
            break
        kept.append(piece)
    return kept


def _left_out(what: str) -> str:
    return f"\n\n*Left out for size: {what}. `--format html` has everything.*"


def _clip(text: str) -> str:
    text = phrases.plain(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _text(text: str) -> str:
    words = (
        _span(word) if _LIVE_WORD.search(word) else _MARKUP.sub(r"\\\g<0>", word)
        for word in _clip(text).split()
    )
    return _BLOCK_START.sub(r"\1\\", " ".join(words))


def _code(text: str) -> str:
    return _span(_clip(text) or " ")


def _code_list(texts: Sequence[str], most: int = 8) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(_code, texts[:most])) + more


def _span(text: str) -> str:
    fence = _fence(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _fence(text: str, shortest: int) -> str:
    """More backticks than any run of them in the text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
