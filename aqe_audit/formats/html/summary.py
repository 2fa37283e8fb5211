"""The table of all entries. The script sorts it by each cell's `data-key`, and filters it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from markupsafe import Markup

from aqe_audit.formats import details, phrases
from aqe_audit.formats.html.bars import Bars
from aqe_audit.formats.html.markup import Content, badge, tag
from aqe_audit.report import Entry, Report

LOOKS: dict[details.Status, tuple[str, str]] = {
    "incomplete": ("!", "bad"),
    "fails": ("✘", "bad"),
    "warning": ("◐", "warn"),
    "excused": ("?", "quiet"),
    "not run": ("○", "quiet"),
    "accepted": ("–", "quiet"),
    "passes": ("✔", "good"),
}


def status_badge(state: details.Status) -> Markup:
    symbol, tone = LOOKS[state]
    return badge(symbol, state, tone)


def summary(entries: Mapping[str, Entry], report: Report, bars: Bars) -> Markup:
    """`entries` are keyed by the anchors of their sections."""
    columns = ["Gate", "Query", "Verdict", "Native", "Findings"]
    if any(entry.count > 1 for entry in entries.values()):
        columns.append("Runs")
    if any(entry.time_ms for entry in entries.values()):
        columns.append("Task time")
    elif any(entry.task_ms for entry in entries.values()):
        columns.append("Task time on Spark")
    rows = []
    for anchor, entry in entries.items():
        cells = _cells(anchor, entry, report, bars)
        shown = (tag("td", cells[c][0], data_key=cells[c][1]) for c in columns)
        rows.append(tag("tr", shown, data_entry=anchor, data_words=" ".join(_words(entry))))
    head = tag("thead", tag("tr", (tag("th", column, scope="col") for column in columns)))
    table = tag("table", head, tag("tbody", rows), id="summary")
    return tag(
        "section",
        tag("h2", "Summary"),
        _filters(Counter(details.status(entry, report) for entry in entries.values())),
        tag("div", table, class_="scroll panel"),
    )


def _filters(counts: Mapping[details.Status, int]) -> Markup:
    """Hidden until the script shows it."""
    options = (tag("option", f"{state} ({n:,})", value=state) for state, n in counts.items())
    search = tag("input", id="search", type="search", placeholder="name, rule, table, verdict")
    choice = tag("select", tag("option", "all", value=""), options, id="status")
    return tag(
        "div",
        tag("label", "Filter", search),
        tag("label", "Gate", choice),
        tag("output", id="shown"),
        id="filters",
        hidden=True,
    )


def _words(entry: Entry) -> Iterator[str]:
    """What the filter finds beyond the row's own text."""
    yield from entry.tables
    yield from (blocker.subject for blocker in entry.blockers)
    yield from entry.adaptations
    yield from dict.fromkeys(op.now for finding in entry.findings for op in finding.operators)


def _cells(
    anchor: str, entry: Entry, report: Report, bars: Bars
) -> dict[str, tuple[Content, str | int]]:
    """Each column's content and sort key."""
    state, label = details.status(entry, report), phrases.label(entry, report)
    rules = list(dict.fromkeys(f.rule for f in entry.findings if f.severity != "info"))
    name = (tag("a", label, href=f"#{anchor}"), " ", tag("small", entry.source))
    return {
        "Gate": (status_badge(state), details.STATUSES.index(state)),
        "Query": (name, label),
        "Verdict": (entry.verdict, list(phrases.SYMBOLS).index(entry.verdict)),
        "Native": _share(entry),
        "Findings": ([(tag("code", rule), " ") for rule in rules], " ".join(rules)),
        "Runs": (f"{entry.count:,}", entry.count),
        "Task time": (_time(entry, bars), entry.time_ms or 0),
        "Task time on Spark": (
            phrases.duration(entry.task_ms) if entry.task_ms else None,
            entry.task_ms or 0,
        ),
    }


def _time(entry: Entry, bars: Bars) -> Content:
    if not entry.time_ms:
        return None
    figure = tag("span", phrases.duration(entry.time_ms))
    return tag("span", figure, bars.in_row(entry), class_="timed")


def _share(entry: Entry) -> tuple[Content, int]:
    text, final = phrases.share(entry).removesuffix(" native"), entry.coverage.final
    if not text:
        return None, -1
    percent = 100 * final.native // final.total if final.total else 100
    return (tag("span", class_="meter", style=f"--share:{percent}%"), text), percent
