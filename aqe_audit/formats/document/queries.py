"""The queries of a report. Each is one item: among those that need attention, or folded away."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from aqe_audit.formats import phrases, times
from aqe_audit.formats.document import against_spark, blockers, findings, standing
from aqe_audit.formats.document.findings import Told
from aqe_audit.formats.document.standing import blockers_by_finding, is_checked, is_shown, status
from aqe_audit.formats.parts import (
    LOOKS,
    STATUSES,
    Detail,
    Item,
    More,
    Part,
    PlanPicture,
    Table,
    Text,
    texts,
)
from aqe_audit.plan import Place
from aqe_audit.report import Blocker, Entry, Report, rule_named
from aqe_audit.wording import counted, listed

_SHOWN = 5
_WITH_PLANS = 3
_SAME_FINDINGS_SHOWN = 3
_REFERENCES = {"initial": "AQE's initial plan", "aqe-off": "planned with AQE off", None: "none"}
_STRESS_CONDITIONS = {
    "sort-merge": "its tables were too large to broadcast",
    "skew-split": "its join keys were skewed",
    "join-switch": "a side of its join turned out small",
}


class Queries:
    def __init__(self, report: Report, top: int | None) -> None:
        self._report, self._top = report, top
        self._entries = sorted(
            report.queries,
            key=lambda e: (STATUSES.index(status(e, report)), e.kind == "cache", bool(e.stress)),
        )
        self.urgent = [entry for entry in self._entries if standing.needs_attention(entry, report)]

    def that_need_attention(self, listed_above: Sequence[Blocker]) -> Iterator[Part]:
        """The first few. Of those that failed or went unchecked alike, one stands for all."""
        told = Told()
        for blocker in listed_above:
            told.is_new_blocker(blocker)
        alike = defaultdict[str | int, list[Entry]](list)
        for entry in self.urgent:
            alike[id(entry) if _is_explained(entry) else entry.note or ""].append(entry)
        groups, most = list(alike.values()), self._top or _SHOWN
        for number, (first, *others) in enumerate(groups[:most]):
            with_plans = told.is_first((first.name, first.source)) and number < _WITH_PLANS
            yield self._item(first, told, with_plans=with_plans, alike=others)
        if rest := [entry for group in groups[most:] for entry in group]:
            items = (self._item(entry, Told()) for entry in rest)
            yield More("them", items, f"{len(rest):,} more need attention.")
        yield Detail(self._item(entry, Told()) for group in groups[:most] for entry in group[1:])

    def asked_for(self) -> Iterator[Part]:
        """The tables of --top and --cold-warm."""
        report = self._report
        if self._top:
            costliest = [entry for entry in phrases.queries(report) if entry.verdict != "native"]
            yield _table(costliest[: self._top], report)
        elif report.cold_warm:
            yield _table([e for e in report.queries if e.phase and not e.stress], report)

    def all(self) -> Iterator[Part]:
        """The table of all queries, and the items of those that need no attention."""
        urgent = set(map(id, self.urgent))
        others = (self._item(entry, Told()) for entry in self._entries if id(entry) not in urgent)
        if self._entries:
            yield More("", [_table(self._entries, self._report), Detail(others)], heading="Queries")

    def _item(
        self, entry: Entry, told: Told, *, with_plans: bool = True, alike: Sequence[Entry] = ()
    ) -> Item:
        report = self._report
        new = [blocker for blocker in entry.blockers if entry.baseline and blocker.new]
        shown = [
            at for at, finding in enumerate(entry.findings) if is_shown(finding, entry, report)
        ]
        parts: list[Part] = [*texts(_circumstances(entry))]
        if alike:
            names = dict.fromkeys(phrases.label(other, report) for other in alike)
            parts.append(Text(f"The same in {listed(list(names))}."))
        for blocker in new:
            parts += blockers.in_a_sentence(blocker, "New", told.is_new_blocker(blocker))
        failures = texts(entry.gate_failures)
        parts += [Detail(failures, repeats=True)] if new else failures
        causes_of = blockers_by_finding(entry)
        # A new blocker speaks for what was never native.
        said = [at for at in shown if not (new and _never_native(entry, at))]
        repeated = _repeated(entry, said, causes_of)

        def section(index: int, told: Told) -> Part:
            plans = with_plans and not _never_native(entry, index)
            return findings.section(entry, index, causes_of[index], report, told, with_plans=plans)

        for index in range(len(entry.findings)):
            if index not in said:
                parts.append(Detail([section(index, Told())], repeats=index in shown))
            elif index not in repeated:
                parts.append(section(index, told))
        if repeated:
            lead = f"The same in {counted(len(repeated), 'more place')} of this plan."
            parts.append(More("each", (section(at, told) for at in sorted(repeated)), lead))
        parts += [Detail(_costs(entry), repeats=True), Detail(_details(entry))]
        causes = new or [b for index in shown for b in causes_of[index]]
        named = [entry.findings[at] for at in shown] or entry.findings
        return Item(
            kind=entry.kind,
            title=phrases.label(entry, report),
            status=status(entry, report),
            where=_where(entry),
            facts=[phrases.share(entry) or entry.verdict],
            parts=parts,
            rules="; ".join(
                dict.fromkeys(findings.titled(f) for f in named if f.severity != "info")
            ),
            places=[blocker.where[0] for blocker in causes if blocker.where] or [entry.source],
            about=entry,
        )


def _never_native(entry: Entry, finding: int) -> bool:
    return rule_named(entry.findings[finding].rule).never_native


def _repeated(entry: Entry, said: Sequence[int], causes_of: list[list[Blocker]]) -> set[int]:
    """Findings that say what several earlier ones said, as in the branches of a wide union."""
    seen, repeated = Counter[Hashable](), set()
    for index in said:
        finding = entry.findings[index]
        causes = (blocker.key for blocker in causes_of[index])
        advice = ((phrases.flags(remedy), remedy.proven) for remedy in finding.remedies)
        key = (findings.titled(finding), finding.message, finding.fails_gate, *causes, *advice)
        seen[key] += 1
        if seen[key] > _SAME_FINDINGS_SHOWN:
            repeated.add(index)
    return repeated


def _table(entries: Sequence[Entry], report: Report) -> Table:
    mixed = len({phrases.engine(entry.environment) for entry in report.queries}) > 1
    head = ["Query", "Gate", "Verdict", "Operators", "Runs", "Task time", ""]
    rows = [_row(entry, report, mixed) for entry in entries]
    used = [at for at in range(len(head)) if any(row[at].text for row in rows)]
    return Table([head[at] for at in used], [[row[at] for at in used] for row in rows])


def _row(entry: Entry, report: Report, with_engine: bool) -> list[Text]:
    state = status(entry, report)
    symbol, tone = LOOKS[state]
    remarks = (
        with_engine and phrases.engine(entry.environment),
        report.cold_warm and entry.phase and not entry.stress and _work(entry),
        entry.provoked is False and "not triggered",
        {"new": "new", "changed": "edited"}.get(entry.baseline or ""),
    )
    return [
        Text(phrases.label(entry, report)),
        Text(f"{symbol} {state}", tone),
        Text(entry.verdict),
        Text(phrases.share(entry)),
        Text(f"{entry.count:,}" if entry.count > 1 else ""),
        Text(_task_time(entry)),
        Text(" · ".join(remark for remark in remarks if remark), "quiet"),
    ]


def _where(entry: Entry) -> str:
    if entry.application is None or Place.parse(entry.source):
        return entry.source
    return entry.application + f" #{entry.execution_id}" * (entry.execution_id is not None)


def _is_explained(entry: Entry) -> bool:
    """Otherwise its error is all there is to say."""
    return is_checked(entry) or any(finding.cause for finding in entry.findings)


def _circumstances(entry: Entry) -> Iterator[str | None]:
    if entry.stress:
        yield f"From --stress: the plan that it would get if {_STRESS_CONDITIONS[entry.stress]}."
    if _is_explained(entry):
        return
    yield entry.note or f"Verdict: {entry.verdict}."
    if entry.failure and (entry.failure.stage is not None or entry.failure.finished_stages):
        done = [str(stage) for stage in entry.failure.finished_stages]
        failed = "" if entry.failure.stage is None else f"Stage {entry.failure.stage} failed. "
        finished = f"Stage{'s' * (len(done) > 1)} {listed(done, 10)}" if done else "No stage"
        yield f"{failed}{finished} had finished."


def _costs(entry: Entry) -> Iterator[Part]:
    for blocker in entry.blockers:
        cost = filter(None, [times.of(blocker, entry.time_ms), blockers.held(blocker)])
        yield Text(f"{blockers.title(blocker)}: {', '.join(cost)}.", "quiet")


def _details(entry: Entry) -> Iterator[Part]:
    facts = {
        "Verdict": entry.verdict,
        "Source": entry.source if entry.source != _where(entry) else entry.application,
        "Build": phrases.build(entry.environment),
        "Reference plan": _REFERENCES[entry.reference],
        "Cache": entry.phase,
        "AQE's changes": ", ".join(entry.adaptations),
        "Work": entry.plans.final and _work(entry),
        "Tables": listed(entry.tables, 10),
        "Runs": entry.count > 1 and f"{entry.count:,}",
        "Duration": entry.duration_ms and times.duration(entry.duration_ms),
        "Task time": _task_time(entry),
        "Against plain Spark": entry.against_spark and against_spark.of_query(entry.against_spark),
    }
    known = " ".join(f"{name}: {value}." for name, value in facts.items() if value)
    yield from texts([entry.note if is_checked(entry) else None, known], "quiet")
    yield PlanPicture(entry)


def _work(entry: Entry) -> str:
    counts = {"shuffle": entry.work.shuffles, "sort": entry.work.sorts, "task": entry.work.tasks}
    return ", ".join(counted(n, noun) for noun, n in counts.items() if n is not None)


def _task_time(entry: Entry) -> str:
    """`1,386 ms, 12% native`."""
    if not entry.time_ms:
        return ""
    native = entry.native_time_ms
    share = "" if native is None else f", {times.percent(native / entry.time_ms)} native"
    return times.duration(entry.time_ms) + share
