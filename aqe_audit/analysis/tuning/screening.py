"""Choose the engine's settings, each from one run. The verdict comes from later runs.

Candidates are added to the stock engine, the costliest blocker's first, and each is judged by the
queries whose plans it changed.
"""

from collections.abc import Collection, Iterable, Sequence
from math import sqrt

from msgspec.structs import replace

from aqe_audit.analysis.tuning.runs import Candidate, Run
from aqe_audit.report import Remedy
from aqe_audit.wording import counted

# A setting pays if it saves these shares of its queries' time and of the command's.
_OF_ITS_QUERIES, _OF_THE_COMMAND = 0.1, 0.02


class Screening:
    def __init__(self, tries: Iterable[dict[str, str]], fixed: Collection[str]) -> None:
        """`fixed` are the keys that the user has set, perhaps against a wrong result."""
        self.kept: list[list[Candidate]] = [[]]
        """What was kept, after each gain."""
        self._fixed = fixed
        self._candidates = [
            Candidate(Remedy(settings=each), frozenset(), asked_for=True) for each in tries
        ]
        self._tried: list[Candidate] = []
        self._alone: list[Candidate] = []
        self._base: Run | None = None
        """A run as it would be with what is kept, pieced together from the real ones."""

    @property
    def untried(self) -> tuple[Remedy, ...]:
        return tuple(each.remedy for each in self._candidates if each not in self._tried)

    def start_from(self, run: Run) -> None:
        self._base = run
        self._learn(run)

    def next_group(self) -> list[Candidate]:
        """The costliest candidate, and those that share no query with it or with each other."""
        waiting = [c for c in self._candidates if c not in self._tried and self._may_pay(c)]
        waiting.sort(key=lambda c: (not c.asked_for, c.remedy.last_resort, -c.cost_ms))
        group = waiting[:1]
        for other in waiting[1:]:
            alone = any(c.asked_for or c in self._alone for c in (*group, other))
            if not alone and all(other.queries.isdisjoint(c.queries) for c in group):
                group.append(other)
        return group

    def with_kept(self, new: Sequence[Candidate]) -> list[Candidate]:
        """Each takes the place of one for the same blocker."""
        replaced = {candidate.ends for candidate in new} - {None}
        return [*(each for each in self.kept[-1] if each.ends not in replaced), *new]

    def judge(self, group: Sequence[Candidate], run: Run) -> list[str]:
        """Keep those that pay, and say what each did."""
        self._tried += group
        if (base := self._base) is None:
            # The stock engine failed, so the first settings that work are the best so far.
            self.kept.append(self.with_kept(group))
            self.start_from(run)
            return []
        before, after = base.queries, run.queries
        both = before.keys() & after.keys()
        changed = {key for key in both if before[key].plan != after[key].plan}
        # A batch size or more memory changes no plan.
        changed = changed or (both if group[0].asked_for else set())
        slower = _slowdown(base, run, both - changed)
        queries, paying, wall_ms, notes = dict(before), [], base.wall_ms, []
        for candidate in group:
            own = changed if len(group) == 1 else changed & candidate.queries
            old, new = sum(before[k].ms for k in own), sum(after[k].ms for k in own) / slower
            note = f"{counted(len(own), 'query')} went from {old / 1e3:.1f} s to {new / 1e3:.1f} s"
            if old - new > max(_OF_ITS_QUERIES * old, _OF_THE_COMMAND * base.wall_ms):
                paying.append(replace(candidate, remedy=replace(candidate.remedy, note=note)))
                queries |= {k: replace(after[k], ms=after[k].ms / slower) for k in own}
                wall_ms -= round(old - new)
            else:
                note = f"{note}, no gain" if own else "no plan changed"
            notes.append(_about(candidate, note))
        if paying:
            self.kept.append(self.with_kept(paying))
            self.start_from(replace(run, wall_ms=wall_ms, queries=queries))
        return notes

    def blame(self, group: Sequence[Candidate], failed_query: str | None) -> list[str]:
        """Leave out the one that made the run fail. The others wait for another run."""
        guilty = [c for c in group if len(group) == 1 or failed_query in c.queries]
        if len(guilty) != 1:
            self._alone += guilty or group
            return []
        self._tried += guilty
        return [_about(guilty[0], "left out")]

    def _may_pay(self, candidate: Candidate) -> bool:
        is_risky = candidate.remedy.changes_results or candidate.cannot_spill
        if candidate.asked_for or is_risky or self._base is None:
            return candidate.asked_for
        ms = sum(query.ms for key, query in self._base.queries.items() if key in candidate.queries)
        return ms >= _OF_THE_COMMAND * self._base.wall_ms

    def _learn(self, run: Run) -> None:
        """A setting that pays can uncover further blockers."""
        for new in run.candidates:
            is_known = any(new.remedy.settings == c.remedy.settings for c in self._candidates)
            if not is_known and new.remedy.settings.keys().isdisjoint(self._fixed):
                self._candidates.append(new)


def settings_of(candidates: Iterable[Candidate]) -> dict[str, str]:
    return {key: value for each in candidates for key, value in each.remedy.settings.items()}


def _about(candidate: Candidate, text: str) -> str:
    return f"{' and '.join(candidate.remedy.settings)}: {text}."


def _slowdown(before: Run, after: Run, unchanged: Collection[str]) -> float:
    """How much slower the machine was, going by the start-up and the unchanged queries."""

    def untouched_ms(run: Run) -> float:
        others = sum(query.ms for key, query in run.queries.items() if key not in unchanged)
        return max(run.wall_ms - others, 1)

    # Load comes in bursts, so only about half of it will have hit the changed queries too.
    return min(max(sqrt(untouched_ms(after) / untouched_ms(before)), 2 / 3), 1.5)
