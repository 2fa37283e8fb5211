"""Find the queries of one run among those of another, even after they were edited."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from aqe_audit.analysis.fingerprint import alias, undated
from aqe_audit.plan import Environment

_LINE_OR_PLACE_IN_FILE = re.compile(r"[:.]\d+$")
# Reading the same tables is enough, and so is half of the same columns and operators.
_ALIKE = 1.0


class Described(Protocol):
    """An entry of a report, or a record of a baseline."""

    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def identity(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def environment(self) -> Environment: ...
    @property
    def stress(self) -> str | None: ...
    @property
    def reads(self) -> tuple[str, ...]: ...
    @property
    def writes(self) -> str | None: ...
    @property
    def shape(self) -> str: ...


@dataclass(eq=False)
class Query:
    """One query of a run. It has several outcomes if it ran cold and warm, or often in a log."""

    first: Described
    outcomes: list[int]
    """Their indexes in the run."""

    @cached_property
    def keys(self) -> set[Hashable]:
        """Two queries that share one have the same identity."""
        it = self.first
        other = alias(it.kind, it.name, it.identity, it.fingerprint)
        return {(it.kind, it.stress, each) for each in (it.identity, other)}

    @cached_property
    def reads(self) -> set[str]:
        return set(map(undated, self.first.reads))

    @cached_property
    def shape(self) -> set[str]:
        return set(self.first.shape.split())

    @property
    def is_named(self) -> bool:
        return self.first.identity == self.first.name


def queries_of(run: Sequence[Described]) -> list[Query]:
    queries: dict[Hashable, Query] = {}
    for index, each in enumerate(run):
        key = (each.kind, each.stress, each.name, each.identity, each.fingerprint)
        queries.setdefault(key, Query(each, [])).outcomes.append(index)
    return list(queries.values())


Misfit = Callable[[Query, Query], tuple[int, ...]]
"""Settles a tie between equal candidates. The least is taken."""


def match_by_identity(
    earlier: Sequence[Query], later: Sequence[Query], misfit: Misfit = lambda old, new: ()
) -> dict[Query, Query]:
    """Each later query's partner. No earlier one is taken twice."""
    known = defaultdict[Hashable, list[Query]](list)
    for query in earlier:
        for key in query.keys:
            known[key].append(query)

    def rank(pair: tuple[Query, Query]) -> tuple[object, ...]:
        old, new = pair
        other_plan = old.first.fingerprint != new.first.fingerprint
        return other_plan, -_likeness(old, new), misfit(old, new), -_nearness(old, new)

    pairs = [
        (old, new)
        for new in later
        for old in dict.fromkeys(old for key in sorted(new.keys, key=str) for old in known[key])
    ]
    return _one_to_one(sorted(pairs, key=rank))


def match_edited(
    earlier: Sequence[Query],
    later: Sequence[Query],
    may_pair: Callable[[Query, Query], bool] = lambda old, new: True,
    misfit: Misfit = lambda old, new: (),
) -> dict[Query, Query]:
    """Pair what identity left over: by what they write and read, and by where they stand."""
    names = Counter(q.first.name for q in earlier) | Counter(q.first.name for q in later)
    ranks = {}
    for old in earlier:
        for new in later:
            if not (_comparable(old, new) and may_pair(old, new)):
                continue
            # A plan can change beyond recognition. Then a name pairs, unless others have it too.
            only_of_its_name = old.first.name == new.first.name and names[new.first.name] == 1
            if (likeness := _likeness(old, new)) >= _ALIKE or only_of_its_name:
                ranks[old, new] = -likeness, misfit(old, new), -_nearness(old, new)
    return _one_to_one(sorted(ranks, key=ranks.__getitem__))


def twins(query: Query, among: Iterable[Query]) -> list[Query]:
    """Those with its identity."""
    return [other for other in among if not other.keys.isdisjoint(query.keys)]


def _comparable(old: Query, new: Query) -> bool:
    """Two names that the author chose are two queries, however alike."""
    same_sort = (old.first.kind, old.first.stress) == (new.first.kind, new.first.stress)
    return same_sort and not (old.is_named and new.is_named and old.first.name != new.first.name)


def _likeness(old: Query, new: Query) -> float:
    """Writing the same table outweighs all else."""
    target = old.first.writes and undated(old.first.writes)
    same_target = bool(target) and target == undated(new.first.writes or "")
    return 4 * same_target + _overlap(old.reads, new.reads) + 2 * _overlap(old.shape, new.shape)


def _nearness(old: Query, new: Query) -> int:
    """A name that nobody chose tells the file, the action and the line or place in the file."""
    names = {old.first.name, new.first.name}
    return (len(names) == 1) + (len({_LINE_OR_PLACE_IN_FILE.sub("", name) for name in names}) == 1)


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second) if first and second else 0


def _one_to_one(best_first: Iterable[tuple[Query, Query]]) -> dict[Query, Query]:
    partners: dict[Query, Query] = {}
    taken: set[Query] = set()
    for old, new in best_first:
        if new not in partners and old not in taken:
            partners[new] = old
            taken.add(old)
    return partners
