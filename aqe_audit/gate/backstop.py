"""Catch work that moved to Spark where no query could be matched to show it."""

from collections.abc import Iterable, Iterator, Sequence

from aqe_audit.analysis.matching import Query
from aqe_audit.gate.partners import Partners
from aqe_audit.report import Entry
from aqe_audit.report.baseline import Record
from aqe_audit.wording import counted, listed


def unmatched_growth(partners: Partners, entries: Sequence[Entry]) -> Iterator[tuple[Query, str]]:
    """New queries and caches that fail the gate, each with the reason.

    A query that was edited beyond recognition is new, and its former self is gone. An edit can
    also move a query's work into a new cache.
    """
    for gone, new in partners.by_workload():
        gone = [query for query in gone if not query.first.stress]
        new = [q for q in new if not q.first.stress and entries[q.outcomes[0]].complete]
        readers, caches = _new_caches_of_edited_queries(partners, entries, new)
        suspects = new if any(query.first.kind == "query" for query in gone) else caches
        freed = _on_spark(readers.values(), partners.records) - _on_spark(readers, partners.current)
        before = _on_spark(gone, partners.records) + max(freed, 0)
        after = _on_spark(suspects, partners.current)
        if after > before:
            guilty = [query for query in suspects if _on_spark([query], partners.current)]
            replaced = listed([query.first.name for query in gone or readers], 3)
            if gone:
                had = f"{replaced}, gone since the baseline, had {before:,}"
            else:
                had = f"only {before:,} of them moved there from {replaced}"
            names = listed([query.first.name for query in guilty], 3)
            has = f"{'have' if guilty[1:] else 'has'} {counted(after, 'operator')} on Spark"
            failure = f"{names}, new since the baseline, {has}; {had}."
            yield from ((query, failure) for query in guilty)


def _new_caches_of_edited_queries(
    partners: Partners, entries: Sequence[Entry], new: Sequence[Query]
) -> tuple[dict[Query, Query], list[Query]]:
    """The edited queries that read new caches, each with its former self, and those caches."""
    by_table = {q.first.name.removeprefix("cache:"): q for q in new if q.first.kind == "cache"}

    def caches_of(query: Query) -> list[Query]:
        return [by_table[name] for name in entries[query.outcomes[0]].tables if name in by_table]

    readers = {
        now: then
        for now, then in (partners.same | partners.edited).items()
        # A record without a shape is from an earlier release, which let a new cache pass.
        if then.shape and then.first.fingerprint != now.first.fingerprint and caches_of(now)
    }
    caches = list(dict.fromkeys(cache for reader in readers for cache in caches_of(reader)))
    for cache in caches:
        caches += (inner for inner in caches_of(cache) if inner not in caches)
    return readers, caches


def _on_spark(queries: Iterable[Query], records: Sequence[Record]) -> int:
    """Each query counts once, with its worst outcome."""
    return sum(max(sum(records[at].on_spark.values()) for at in q.outcomes) for q in queries)
