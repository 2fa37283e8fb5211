"""Run an audited query again under other settings, and judge the outcome."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.live.experiments.same_result import Recorded, gives_result
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.results import Side
from aqe_audit.live.session.session import Session
from aqe_audit.plan import Family, Phase
from aqe_audit.report import Blocker, Entry, Finding, PlanRow, Remedy, Timing
from aqe_audit.wording import counted, listed

Key = frozenset[tuple[str, str]]

_RUNS_WHERE_PLANS_VARY = 4


def key_of(settings: Mapping[str, str]) -> Key:
    return frozenset(settings.items())


def settings_of(remedies: Iterable[Remedy]) -> dict[str, str]:
    return {key: value for remedy in remedies for key, value in remedy.settings.items()}


@dataclass(frozen=True)
class Trial:
    entry: Entry
    same_result: bool | None = None
    """None where it was not or could not be compared."""
    caveat: str | None = None
    timing: Timing | None = None
    changed_query: str | None = None
    """The other query whose result the settings changed."""


def run_trial(
    session: Session,
    query: Query,
    before: Entry,
    expected: Recorded | str,
    always_compare: bool = False,
) -> Trial:
    def run_once() -> Trial:
        restore_phase(session, query, before.phase)
        capture = session.capture(query)
        assert capture is not None, "it has run before"
        return Trial(audit_capture(capture))

    trial = worst_run(before, run_once)
    helps = gain(before, trial.entry) > 0 or any(ends(b, trial.entry) for b in before.blockers)
    if harm(before, trial) or not (always_compare or helps):
        return trial
    same = gives_result(Side(session, query), expected)
    return Trial(trial.entry, caveat=same) if isinstance(same, str) else Trial(trial.entry, same)


def restore_phase(session: Session, query: Query, phase: Phase | None) -> None:
    if phase == "cold":
        session.empty_caches()
    elif phase == "warm":
        # If this fails, so does the run that follows.
        with suppress(SparkError):
            session.fill_caches(query)


def worst_run(before: Entry, run: Callable[[], Trial]) -> Trial:
    """Where stages run in parallel, a fallback may not recur, so one good run proves nothing."""
    joins = sum(row.family == Family.JOIN for row in before.plans.final)
    worst = run()
    if before.verdict != "regressed" or joins < 2:
        return worst
    for _ in range(_RUNS_WHERE_PLANS_VARY - 1):
        if harm(before, worst) or gain(before, worst.entry) <= 0:
            break
        worst = min(worst, run(), key=lambda t: (not harm(before, t), gain(before, t.entry)))
    return worst


def gain(before: Entry, after: Entry) -> int:
    """How many operators fewer are on Spark."""
    return before.coverage.final.spark - after.coverage.final.spark


def ends(blocker: Blocker, after: Entry) -> bool:
    """A file scan stays on Spark when its rows are converted, so it need only hold back less."""
    left = next((each for each in after.blockers if each.key == blocker.key), None)
    return left is None or (blocker.kind == "scan" and left.operators < blocker.operators)


def makes_native(blocker: Blocker, before: Entry, after: Entry) -> bool:
    """Whether an operator that it held directly has left Spark. Another cause may keep it there."""
    number = [each.key for each in before.blockers].index(blocker.key)
    held = [row for row in _on_spark(before) if number in row.blockers]
    held = [row for row in held if row.family != Family.SCAN] or held
    lowest = [
        row for row, below in zip_longest(held, held[1:]) if not below or below.depth <= row.depth
    ]
    gone = Counter(map(_text, _on_spark(before))) - Counter(map(_text, _on_spark(after)))
    return not lowest or any(_text(row) in gone for row in lowest)


def _on_spark(entry: Entry) -> list[PlanRow]:
    return [row for row in entry.plans.final if row.role == "operator" and not row.native]


def _text(row: PlanRow) -> str:
    """Without the ids, which change when a query is planned again."""
    return re.sub(r"\d+", "", f"{row.name} {row.detail}")


def harm(before: Entry, trial: Trial) -> str | None:
    """What the settings made worse."""
    after = trial.entry
    if not after.complete:
        return f"the query fails: {after.note}"
    if trial.same_result is False:
        return "it changes the result" + f" of {trial.changed_query}" * bool(trial.changed_query)
    if new := list(_rules(after).keys() - _rules(before).keys()):
        return f"it causes {listed(sorted(new))}"
    if grown := Counter(after.on_spark) - Counter(before.on_spark):
        return f"it puts {counted(grown.total(), 'more operator')} on Spark"
    return None


def verdict(remedy: Remedy, finding: Finding, before: Entry, trial: Trial) -> Remedy:
    """Proven only if the finding is gone, its operators are native, and all else is the same."""
    if harmed := harm(before, trial):
        return replace(remedy, proven=False, note=harmed)
    others = Counter(before.on_spark) - Counter(op.family for op in finding.operators)
    left = min((Counter(trial.entry.on_spark) - others).total(), len(finding.operators))
    if left == len(finding.operators):
        return replace(remedy, proven=False, note="the operators stay on Spark")
    if left:
        note = f"{left} of its {len(finding.operators)} operators stay on Spark"
        return replace(remedy, proven=False, note=note)
    return _if_same_result(remedy, trial, "finding")


def blocker_verdict(remedy: Remedy, blocker: Blocker, before: Entry, trial: Trial) -> Remedy:
    if harmed := harm(before, trial):
        return replace(remedy, proven=False, note=harmed)
    if not ends(blocker, trial.entry):
        return replace(remedy, proven=False, note="the blocker stays")
    if not makes_native(blocker, before, trial.entry):
        return replace(
            remedy, note="by itself it makes no operator native: they have another blocker"
        )
    return _if_same_result(remedy, trial, "blocker")


def _if_same_result(remedy: Remedy, trial: Trial, ended: str) -> Remedy:
    if trial.same_result is None:
        return replace(remedy, note=f"it ends the {ended}, but {trial.caveat}")
    return replace(remedy, proven=True, timing=trial.timing, note=trial.caveat)


def _rules(entry: Entry) -> Counter[str]:
    """What is left of a chain may get the catch-all rule; counting operators judges that."""
    findings = (f for f in entry.findings if f.severity != "info")
    return Counter(finding.rule for finding in findings if finding.rule != "never-native")
