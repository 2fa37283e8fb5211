"""How every format words a blocker. Those that the same remedies end are shown together."""

import re
from collections.abc import Hashable, Iterator, Sequence

from aqe_audit.formats import phrases, times
from aqe_audit.report import Blocker, BlockerKind, Entry, Finding, Remedy, Report, rule_named
from aqe_audit.wording import counted, listed

HEADING = "What keeps work on Spark"

_TITLES: dict[BlockerKind, str] = {
    "python-udf": "Python UDF {}",
    "scala-udf": "Scala or Java UDF {}",
    "scan": "{} scan",
    "write": "{} write",
    "cache": "cached table {}",
    "setting": "setting {}",
    "join-switch": "join whose strategy AQE changed",
    "unknown": "{}, cause unknown",
}
# An unnamed cache is known by what it reads and by its columns: `cache+local(src, dst)`.
_WITHOUT_A_TABLE = re.compile(r"^(?:(?:cache|local)\+?)+(?=\()")


def groups(blockers: Sequence[Blocker]) -> list[list[Blocker]]:
    """In the order of each group's costliest blocker."""
    grouped: dict[Hashable, list[Blocker]] = {}
    for blocker in blockers:
        remedies = tuple(
            (phrases.flags(r), r.planned, r.proven, r.timing) for r in blocker.remedies
        )
        # What to do about these is in each one's own reason.
        stands_alone = blocker.kind in ("operator", "expression") or not remedies
        grouped.setdefault(blocker.key if stands_alone else remedies, []).append(blocker)
    return list(grouped.values())


def title(blocker: Blocker) -> str:
    if blocker.kind == "cache" and blocker.subject.endswith(")"):
        return f"cached DataFrame {_WITHOUT_A_TABLE.sub('', blocker.subject)}"
    return _TITLES.get(blocker.kind, "{}").format(blocker.subject)


def cost(blocker: Blocker, total_ms: int | None = None) -> str:
    return ", ".join(filter(None, (times.of(blocker, total_ms), held(blocker))))


def held(blocker: Blocker) -> str:
    """Writes and expressions in the JVM may keep no counted operator on Spark."""
    if blocker.in_jvm:
        return "runs in the JVM"
    if blocker.logged and not blocker.operators:
        return f"logged {counted(blocker.logged, 'time')}"
    return counted(blocker.operators, "operator") if blocker.operators else "runs on Spark"


def places(where: Sequence[str], most: int) -> str:
    """`job.py:3, 17 and lib.py:9`: a file is named once."""
    lines: dict[str, list[str]] = {}
    for file, _, line in (place.rpartition(":") for place in where):
        lines.setdefault(file, []).append(line)
    short = [
        line if at else f"{file}:{line}"
        for file, its in lines.items()
        for at, line in enumerate(sorted(its, key=lambda digits: (len(digits), digits)))
    ]
    return listed(short, most)


def spread(blocker: Blocker) -> str:
    """The query's name, or how many there are."""
    if not blocker.queries:
        return listed(blocker.logged_at, 2)
    queries = blocker.queries
    return queries[0] if len(queries) == 1 else counted(len(queries), "query")


def explanation(blocker: Blocker, in_full: bool = False) -> list[str]:
    """When it shows, and the engine's own words."""
    has_reason = blocker.reason and (in_full or not _adds_nothing(blocker))
    told = {
        "It shows once the settings for other blockers are applied.": blocker.hidden,
        "It shows only under --stress.": blocker.under_stress,
        f"The engine says: {blocker.reason}": has_reason,
    }
    return [sentence for sentence, holds in told.items() if holds]


def _adds_nothing(blocker: Blocker) -> bool:
    """Whether the engine's reason only repeats the title or the remedy."""
    keys = (key for remedy in blocker.remedies for key in remedy.settings)
    if blocker.kind in ("python-udf", "cache") or blocker.in_jvm:
        return True
    text = blocker.reason or ""
    if any(remedy.changes_results for remedy in blocker.remedies):
        return False
    return text.startswith("Unsupported file format") or any(key in text for key in keys)


def tried(remedy: Remedy) -> str | None:
    if remedy.proven is not None:
        return "Tried by running: " + ("it works." if remedy.proven else "it does not work.")
    if remedy.planned is not None:
        return "Tried by planning: " + ("it works." if remedy.planned else "it does not work.")
    return None


def remarks(remedy: Remedy) -> list[str]:
    """What to know about a remedy with settings."""
    told = (
        tried(remedy),
        f"Timing: {phrases.timing(remedy.timing)}." if remedy.timing else None,
        remedy.advice if remedy.settings else None,
        remedy.gives_up and f"Trade-off: {remedy.gives_up}.",
        "It must be set before the session starts." if remedy.restart else None,
        remedy.note and f"{remedy.note[0].upper()}{remedy.note[1:].rstrip('.')}.",
    )
    return list(filter(None, told))


def best_remedies(blocker: Blocker) -> list[Remedy]:
    """The one set of settings to try first, and the advice."""
    with_settings = [remedy for remedy in blocker.remedies if remedy.settings]
    with_settings.sort(key=lambda r: (not r.proven, not r.planned))
    advice = [remedy for remedy in blocker.remedies if not remedy.settings]
    return [*with_settings[:1], *advice[:1]]


def describe(group: Sequence[Blocker]) -> Iterator[str]:
    """Plain lines, for the formats that have no markup."""
    for blocker in group:
        place = f" at {listed(blocker.where)}" if blocker.where else ""
        seen_in = listed(blocker.queries or blocker.logged_at)
        yield f"{title(blocker)}{place}: {cost(blocker)}, in {seen_in}"
        yield from (f"  {said}" for said in explanation(blocker, in_full=True))
    for remedy in group[0].remedies:
        yield f"  {'Try: ' * bool(remedy.settings)}{phrases.flags(remedy)}"
        yield from (f"    {remark}" for remark in remarks(remedy))


def describe_all(blockers: Sequence[Blocker]) -> list[str]:
    lines = [line for group in groups(blockers) for line in describe(group)]
    return ["", HEADING, *lines] if lines else []


def of_finding(entry: Entry, index: int) -> list[Blocker]:
    """The blockers that the operators of an entry's finding belong to."""
    rows = (row for row in entry.plans.final if row.finding == index)
    numbers = sorted({number for row in rows for number in row.blockers})
    return [entry.blockers[number] for number in numbers if number < len(entry.blockers)]


def explains(report: Report, entry: Entry, finding: Finding) -> bool:
    """Whether the report's blockers say all that this finding would."""
    if not (report.blockers and entry.blockers and rule_named(finding.rule).never_native):
        return False
    proven = [r.settings for blocker in report.blockers for r in blocker.remedies if r.proven]
    return all(remedy.settings in proven for remedy in finding.remedies if remedy.proven)
