"""Find the queries of one run among those of another, even after they were edited.

Equal queries are paired through a dictionary. Each of the others is compared with a bounded number
of candidates, so the work grows only with the number of queries, however alike they are.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache

from aqe_audit.analysis.fingerprint import undated
from aqe_audit.report.baseline import Record

_LINE_OR_PLACE_IN_FILE = re.compile(r"[:.]\d+$")
_CANDIDATES = 16

Work = frozenset[tuple[str, int]]
Partners = dict["MatchedQuery", "MatchedQuery"]
"""The earlier query for each later one. None is taken twice."""


class MatchedQuery:
    """One query of a run. It has several outcomes if it ran cold and warm, or often in a log."""

    def __init__(self, run: Sequence[Record], outcomes: list[int]) -> None:
        self.outcomes = outcomes
        """Their indexes in the run."""
        self.first = first = run[outcomes[0]]
        self.is_named = first.identity == first.name
        is_dated = self.is_named and first.kind == "cache"
        self.sort = first.kind, first.stress
        self.key = self.sort, undated(first.name) if is_dated else first.identity
        self.reads, self.shape = frozenset(first.reads), frozenset(first.shape.split())
        self.work = frozenset[tuple[str, int]]().union(*(work_of(run[at]) for at in outcomes))
        self.plan = first.fingerprint, self.reads, first.writes, self.work
        self.place = _LINE_OR_PLACE_IN_FILE.sub("", first.name)


def work_of(record: Record) -> Work:
    """Each of its operators on Spark, blockers and findings, numbered within its kind."""
    counts = Counter(record.on_spark) + Counter(list(record.blockers))
    counts.update(f"{finding.rule} {finding.fault}" for finding in record.findings)
    return frozenset((name, n) for name, count in counts.items() for n in range(count))


def queries_of(run: Sequence[Record]) -> list[MatchedQuery]:
    outcomes = defaultdict[Hashable, list[int]](list)
    for index, each in enumerate(run):
        outcomes[each.kind, each.stress, each.name, each.identity, each.fingerprint].append(index)
    return [MatchedQuery(run, indexes) for indexes in outcomes.values()]


def match_by_identity(earlier: Sequence[MatchedQuery], later: Sequence[MatchedQuery]) -> Partners:
    """A query looks in its own workload first, since another may hold a copy of it."""
    own = _match(earlier, later, lambda query: (query.key, query.first.workload))
    return own | _match(*unpaired(earlier, later, own), lambda query: query.key)


def match_edited(earlier: Sequence[MatchedQuery], later: Sequence[MatchedQuery]) -> Partners:
    """Pair what identity left over: queries that were edited, renamed or turned into a cache."""
    names = Counter(q.first.name for q in earlier) | Counter(q.first.name for q in later)

    def may_be_edited(old: MatchedQuery, new: MatchedQuery, likeness: float) -> bool:
        # A plan can change beyond recognition. Then a name pairs, unless others have it too.
        has_its_name = old.first.name == new.first.name and names[new.first.name] == 1
        return not (old.is_named and new.is_named) and (likeness >= 1 or has_its_name)

    def is_much_alike(old: MatchedQuery, new: MatchedQuery, likeness: float) -> bool:
        return likeness > 2

    # A query keeps its own record before a cache may have it. The same tables alone are the
    # weakest sign, and are not enough where the author chose two names.
    partners = _match(earlier, later, lambda query: query.sort, is_much_alike)
    partners |= _match(*unpaired(earlier, later, partners), lambda q: q.first.stress, is_much_alike)
    return partners | _match(*unpaired(earlier, later, partners), lambda q: q.sort, may_be_edited)


def _match(
    earlier: Sequence[MatchedQuery],
    later: Sequence[MatchedQuery],
    group: Callable[[MatchedQuery], Hashable],
    is_alike: Callable[[MatchedQuery, MatchedQuery, float], bool] = lambda old, new, likeness: True,
) -> Partners:
    """Only queries of one `group` are paired."""
    partners = _equal(earlier, later, lambda q: (group(q), q.plan, q.first.name))
    partners |= _equal(*unpaired(earlier, later, partners), lambda q: (group(q), q.plan))
    misfit = cache(_misfit)
    while True:
        earlier, later = unpaired(earlier, later, partners)
        ranks = {
            (old, new): (-likeness, misfit(old.work, new.work), -_nearness(old, new))
            for old, new in _candidates(earlier, later, group)
            if is_alike(old, new, likeness := _likeness(old, new))
        }
        if not ranks:
            return partners
        taken = set[MatchedQuery]()
        for old, new in sorted(ranks, key=ranks.__getitem__):
            if new not in partners and old not in taken:
                partners[new] = old
                taken.add(old)


def unpaired(
    earlier: Sequence[MatchedQuery], later: Sequence[MatchedQuery], partners: Partners
) -> tuple[list[MatchedQuery], list[MatchedQuery]]:
    taken = set(partners.values())
    return [q for q in earlier if q not in taken], [q for q in later if q not in partners]


def _equal(
    earlier: Sequence[MatchedQuery],
    later: Sequence[MatchedQuery],
    key: Callable[[MatchedQuery], Hashable],
) -> Partners:
    waiting = defaultdict[Hashable, deque[MatchedQuery]](deque)
    for old in earlier:
        waiting[key(old)].append(old)
    return {new: equals.popleft() for new in later if (equals := waiting.get(key(new)))}


def _candidates(
    earlier: Sequence[MatchedQuery],
    later: Sequence[MatchedQuery],
    group: Callable[[MatchedQuery], Hashable],
) -> Iterator[tuple[MatchedQuery, MatchedQuery]]:
    """For each later query, earlier ones that share its rarest traits.

    Where many share a trait, each query is offered those at its own place in their order.
    """
    holders = defaultdict[Hashable, list[MatchedQuery]](list)
    for old in earlier:
        for trait in _traits(old, group):
            holders[trait].append(old)
    traits = {new: [t for t in _traits(new, group) if t in holders] for new in later}
    seekers, served = Counter(t for its in traits.values() for t in its), Counter[Hashable]()
    for new, its in traits.items():
        found: dict[MatchedQuery, None] = {}
        for trait in sorted(its, key=lambda trait: len(holders[trait])):
            at = served[trait] * len(holders[trait]) // seekers[trait]
            served[trait] += 1
            if len(found) < _CANDIDATES:
                found |= dict.fromkeys(holders[trait][max(at - _CANDIDATES, 0) : at + _CANDIDATES])
        yield from ((old, new) for old in found)


def _traits(query: MatchedQuery, group: Callable[[MatchedQuery], Hashable]) -> list[Hashable]:
    """All queries have the trait None, so that any two of a small group are compared."""
    it, its_group = query.first, group(query)
    traits = (it.writes, it.name, it.fingerprint, query.work, *it.reads, *it.shape.split(), None)
    return [(its_group, trait) for trait in dict.fromkeys(traits)]


def _likeness(old: MatchedQuery, new: MatchedQuery) -> float:
    """Reading the same tables gives 1, and so does half of the same columns and operators.

    Writing the same table outweighs all else.
    """
    then, now = old.first, new.first
    same_target = then.writes is not None and then.writes == now.writes
    same_plan = then.fingerprint == now.fingerprint
    overlap = _overlap(old.reads, new.reads) + 2 * _overlap(old.shape, new.shape)
    return 5 * same_target + same_plan + overlap


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / len(first | second) if first and second else 0


def _misfit(then: Work, now: Work) -> tuple[int, int]:
    """How much of the later work is new, and then how much of the earlier is gone."""
    return len(now - then), len(then - now)


def _nearness(old: MatchedQuery, new: MatchedQuery) -> int:
    """A name that nobody chose tells the file, the action and the line or place in the file."""
    return (old.first.name == new.first.name) + (old.place == new.place)
