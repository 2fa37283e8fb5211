"""What a cache is worth, on a session whose times are made up."""

import pytest
from msgspec.structs import replace

from aqe_audit.analysis import Collector
from aqe_audit.live.experiments.cache_value import CacheValues
from aqe_audit.live.experiments.measure import measure
from aqe_audit.live.experiments.variants import AS_RUN, Sessions
from aqe_audit.live.options import silent
from aqe_audit.live.session.query import Query
from aqe_audit.live.workload.history import Audited
from aqe_audit.plan import Capture
from aqe_audit.report import Report
from aqe_audit.report.against_spark import WorkloadAgainstSpark
from tests.live.fake import FakeSession
from tests.plans import capture, chain, n, scan

INSIDE = {
    "orders": scan("orders", "o#1"),
    "items": scan("items", "i#2"),
    "joined": n("CometSortMergeJoin", scan("a", "a#3"), scan("b", "b#4")),
}
KEYS = list(INSIDE)
FILL_MS = {"orders": 3000, "items": 1000, "joined": 2000}
SAVES_MS = {"orders": -100, "items": -100, "joined": 1500}
CACHED_MS = 500


def reading(*names):
    caches = [
        chain(f"Scan In-memory table {c}|[k#1]", "InMemoryRelation", INSIDE[c]) for c in names
    ]
    plan = n("Union", *caches)
    return capture(plan, plan)


class Session(FakeSession):
    """A query's SQL lists the caches that it reads."""

    def caches_read(self, query):
        return [
            key for key in map(KEYS.index, query.sql.split()) if key not in query.without_caches
        ]

    def plan_cache(self, query, key):
        return reading(KEYS[key])

    def time_fill(self, query, key):
        return FILL_MS[KEYS[key]]

    def milliseconds(self, query):
        left_out = sum(SAVES_MS[KEYS[key]] for key in query.without_caches)
        return CACHED_MS + left_out - 200 * bool(query.settings)


def valued(*queries, untimed=(), session=None, count=1):
    sessions, collector = Sessions(session or Session(), [], silent), Collector("comet")
    values = CacheValues(sessions)
    for sql in queries:
        entry = replace(collector.add(reading(*sql.split())), count=count)
        audited = Audited(entry, Query(sql, Capture(name="q", source="")), 0, {})
        values.add(measure(sessions, audited, [AS_RUN, *values.variants(audited)], lambda *_: True))
    for sql in untimed:
        collector.add(reading(*sql.split()))
    report = Report(queries=collector.entries(), against_spark=WorkloadAgainstSpark())
    report = values.with_values(report)
    caches = {e.name.removeprefix("cache:"): e for e in report.queries if e.kind == "cache"}
    return caches, report.against_spark.caches


def rules(entry):
    return [finding.rule for finding in entry.findings]


def test_plain_tables_share_what_they_lose_together_and_a_join_is_measured_alone():
    caches, _ = valued(*["orders items joined"] * 4)
    values = {name: entry.cache_value for name, entry in caches.items()}
    assert {name: (v.fill_ms, v.basis, v.conclusive) for name, v in values.items()} == {
        "orders": (3000, "shared", True),
        "items": (1000, "shared", True),
        "joined": (2000, "measured", True),
    }
    assert [values[name].saved_ms for name in KEYS] == pytest.approx([-600, -200, 6000], abs=3)
    assert [rules(caches[name]) for name in KEYS] == [["cache-not-worth-it"]] * 2 + [[]]


def test_a_query_in_a_loop_saves_each_time_and_one_read_is_too_close_to_tell():
    assert not valued("joined")[0]["joined"].cache_value.conclusive
    looped = valued("joined", count=10)[0]["joined"].cache_value
    assert (looped.saved_ms, looped.conclusive) == (15000, True)


def test_a_cache_with_a_reader_that_was_not_timed_is_never_called_not_worth_it():
    entry = valued("orders", untimed=["orders"])[0]["orders"]
    assert (entry.cache_value.conclusive, rules(entry)) == (False, [])
    assert "not timed" in entry.cache_value.note


def test_the_time_to_fill_that_two_choices_share_is_no_noise():
    _, choices = valued("orders", "orders", "orders")
    assert [(c.name, c.fill_ms, c.queries_ms, c.conclusive) for c in choices] == [
        ("Spark's format", 3000, 1500, None),
        ("Spark's format, converted", 3000, 900, True),
        ("no cache", 0, 1200, True),
    ]


def test_a_format_that_gives_other_rows_gets_no_time():
    session = Session()
    session.rows = lambda settings, sql: len(settings)
    converted = valued("orders", session=session)[1][1]
    assert (converted.same_result, converted.queries_ms, converted.ratio) == (False, None, None)
    assert converted.note.endswith("gives another result")
