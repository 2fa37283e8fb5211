"""One finding: what happened, the plans around it, and what to do."""

from collections import Counter
from collections.abc import Hashable, Iterator

from aqe_audit.formats.document import blockers, remedies
from aqe_audit.formats.document.standing import is_open
from aqe_audit.formats.parts import (
    Code,
    Detail,
    Part,
    PlanPicture,
    Section,
    SettingsToCopy,
    Text,
    Tone,
    texts,
)
from aqe_audit.formats.phrases import flags
from aqe_audit.report import Blocker, Entry, FaultCause, Finding, Remedy, Report, rule_named
from aqe_audit.wording import listed

_REASONS_QUOTED = 3
_NO_WAY_ROUND = "No setting was found that ends it. Change the query, or run it on plain Spark."


class Told:
    """What the short report has said so far. It says each remedy once."""

    def __init__(self) -> None:
        self._keys: set[Hashable] = set()

    def is_first(self, key: Hashable) -> bool:
        is_new = key not in self._keys
        self._keys.add(key)
        return is_new

    def is_new_blocker(self, blocker: Blocker) -> bool:
        """Its best remedies are said with it."""
        is_new = self.is_first(blocker.key)
        self.untold(remedies.best(blocker.remedies) if is_new else [])
        return is_new

    def untold(self, found: list[Remedy]) -> list[Remedy]:
        return [r for r in found if self.is_first((flags(r), r.proven, r.timing, r.note))]


def section(
    entry: Entry, index: int, causes: list[Blocker], report: Report, told: Told, *, with_plans: bool
) -> Section:
    finding = entry.findings[index]
    parts: list[Part] = [Text(f"{finding.message} ({titled(finding)})")]
    parts += [Code(finding.rows)] if finding.rows else []
    if finding.cause:
        parts += [
            *_fault_cause(finding.cause),
            *remedies.best_first(finding.remedies, finding.remedies),
        ]
        action = None if finding.remedies else _NO_WAY_ROUND
        return Section("", [*parts, *texts([action])], tone(finding, report))
    if finding.severity != "info" and any(row.finding == index for row in entry.plans.final):
        plans = PlanPicture(entry, index)
        parts.append(plans if with_plans else Detail([plans], repeats=True))
    elif names := Counter(operator.now for operator in finding.operators):
        each = [name + f" ×{number}" * (number > 1) for name, number in names.items()]
        parts.append(Text(f"Operators: {listed(each, 12)}."))
    parts += _what_to_do(entry, finding, causes, report, told)
    return Section("", parts, tone(finding, report))


def _fault_cause(found: FaultCause) -> Iterator[Part]:
    where = listed(found.where)
    if found.kind == "unknown":
        yield Text("Its cause was not found." + f" It shows at {where}." * bool(where))
    else:
        kind = "scan of" if found.kind == "scan" else found.kind
        yield Text(f"Cause: the {kind} {found.subject}" + f", at {where}" * bool(where) + ".")
    yield from [Code([found.example])] if found.example else []


def titled(finding: Finding) -> str:
    """`never-native`, or `never-native, in the baseline`."""
    extras = {
        "provisional": finding.provisional,
        "in the baseline": finding.baselined,
        f"ignored: {finding.ignored}": finding.ignored is not None,
    }
    return ", ".join([finding.rule, *(text for text, holds in extras.items() if holds)])


def tone(finding: Finding, report: Report) -> Tone:
    if finding.fails_gate and report.gate.exit_code:
        return "bad"
    return "warn" if is_open(finding) else "quiet"


def _what_to_do(
    entry: Entry, finding: Finding, causes: list[Blocker], report: Report, told: Told
) -> Iterator[Part]:
    # Blockers leave out a remedy that failed, and why one was not tried.
    tried = [remedy for remedy in finding.remedies if remedy.proven is not None or remedy.note]
    if report.blockers and causes:
        gave_settings = False
        for blocker in (blocker for blocker in causes if not (entry.baseline and blocker.new)):
            is_first = told.is_new_blocker(blocker)
            said = list(blockers.in_a_sentence(blocker, "Blocker", is_first))
            is_named = rule_named(finding.rule).is_fallback and not is_first
            yield from [Detail(said, repeats=True)] if is_named else said
            gave_settings |= any(isinstance(part, SettingsToCopy) for part in said)
        yield from remedies.best_first(tried, told.untold(tried), after_another=gave_settings)
        return
    yield from texts(map(blockers.quoted, reasons(finding)[:_REASONS_QUOTED]), "quiet")
    shown = told.untold(tried or remedies.best(finding.remedies))
    yield from remedies.best_first(finding.remedies, shown)
    if not finding.remedies and finding.severity != "info" and told.is_first(finding.rule):
        yield Text(rule_named(finding.rule).action)


def reasons(finding: Finding) -> list[str]:
    """The engine's own words, each once, those about the causes first.

    Higher operators often only complain of what is beneath them, so their reasons name them,
    and are left out where a cache is known to be the cause.
    """
    given = {cause.reason: cause.reason for cause in finding.causes if cause.reason}
    rule = rule_named(finding.rule)
    explained = rule.about_cache and (given or rule.never_native)
    for operator in () if explained else reversed(finding.operators):
        if operator.reason:
            given.setdefault(operator.reason, f"{operator.reason} (at {operator.now})")
    return list(given.values())
