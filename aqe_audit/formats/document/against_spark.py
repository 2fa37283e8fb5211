"""The engine against plain Spark."""

from collections import Counter
from collections.abc import Iterator, Sequence

from aqe_audit.formats.parts import Detail, Section, Table, Text, texts
from aqe_audit.formats.phrases import flags
from aqe_audit.formats.times import duration
from aqe_audit.report import Entry, Remedy
from aqe_audit.report.against_spark import AgainstSpark, CacheValue, Times, WorkloadAgainstSpark
from aqe_audit.report.comparison import Change
from aqe_audit.wording import counted, shortened

Named = Sequence[tuple[str, AgainstSpark]]

_TOO_CLOSE = "too close to tell"
_SHORT_MS = 500
_ROWS_SHOWN = 6
_SHARE_WORTH_SAYING = 0.01
_REASON_LENGTH = 200


def sentences(total: WorkloadAgainstSpark, queries: Named, *, has_engine: bool = True) -> str:
    """The whole workload's ratio."""
    ratio = _ratio(total.spark_ms, total.engine_ms)
    times = f"{duration(total.engine_ms)} against {duration(total.spark_ms)}"
    which = f"the {counted(len(queries), 'query')} compared" if total.skipped else "the queries"
    if not has_engine:
        return (
            f"Neither session has an engine, so any difference is noise: {which} ran {ratio} "
            f"in the first as in the second ({times})."
        )
    if _are_sampled(queries) and not total.conclusive:
        told = [f"Against plain Spark it is {_TOO_CLOSE}: {which} ran {ratio} ({times})."]
    else:
        once = "" if _are_sampled(queries) else ", in one run each"
        told = [f"With the engine {which} ran {ratio} as on plain Spark ({times}{once})."]
    if slower := sum(query.is_slower for _, query in queries):
        told.append(f"{counted(slower, 'query')} ran slower.")
    if total.advised_ms is not None:
        advised = _verdict(total.spark_ms, total.advised_ms, total.advised_conclusive).text
        told.append(f"With the recommended settings: {advised}.")
    if (share := total.not_compared_share or 0) >= _SHARE_WORTH_SAYING:
        told.append(
            f"This leaves out {share:.0%} of the task time: writing, filling caches, and queries "
            "that were not compared."
        )
    return " ".join(told)


def section(total: WorkloadAgainstSpark, queries: Named) -> Section:
    """Results that differ or are unknown come first, then the queries that lost most time."""
    sampled, advised = _are_sampled(queries), any(q.advised_ms is not None for _, q in queries)

    def row(name: str, times: Times, result: Text) -> list[Text]:
        cells = [Text(name), Text(duration(times.spark_ms))]
        cells += _side(times.spark_ms, times.engine_ms, times.conclusive if sampled else None)
        if advised:
            cells += _side(times.spark_ms, times.advised_ms, times.advised_conclusive)
        return cells + [result] * sampled

    ordered = sorted(
        queries,
        key=lambda q: (
            (False, None, True).index(q[1].same_result),
            not q[1].is_slower,
            q[1].spark_ms - q[1].engine_ms,
        ),
    )
    rows = [row(name, query, _result(query)) for name, query in ordered]
    at = sum(query.same_result is not True for _, query in queries)
    for name, why in total.skipped.items() if sampled else ():
        times = [Text(""), Text(""), Text("not compared", "quiet"), *[Text("")] * 2 * advised]
        rows.insert(at, [Text(name), *times, Text(shortened(why, _REASON_LENGTH), "warn")])
    head = ["Query", "Spark", "Engine", "", *["Advised", ""] * advised]
    table = Table(head + ["Result"] * sampled, rows, _ROWS_SHOWN)
    notes = texts(_notes(total, queries), "quiet")
    return Section("Against plain Spark", [table, *notes, Detail(texts([total.method], "quiet"))])


def _result(query: AgainstSpark) -> Text:
    if query.same_result is None:
        return Text(f"unknown: {query.note}" if query.note else "unknown", "warn")
    return Text("same") if query.same_result else Text("differs", "bad")


def caches(total: WorkloadAgainstSpark, entries: Sequence[Entry]) -> Iterator[Section]:
    """What each cache is worth, and what the other ways to keep them all would take."""
    if not total.caches:
        return
    valued = sorted(
        ((e.name.removeprefix("cache:"), e.cache_value) for e in entries if e.cache_value),
        key=lambda each: -each[1].fill_ms,
    )
    each = [
        [Text(name), Text(duration(value.fill_ms)), Text(_saved(value)), _worth(value)]
        for name, value in dict(valued).items()
    ]
    own_ms, ways = total.caches[0].fill_ms + total.caches[0].queries_ms, []
    for way in total.caches:
        both = way.fill_ms + way.queries_ms
        verdict = (
            Text("as it ran") if way.conclusive is None else _verdict(own_ms, both, way.conclusive)
        )
        times = map(duration, (way.fill_ms, way.queries_ms, both))
        ways.append([Text(way.name), *map(Text, times), verdict])
    notes = [f"{name} may save more: {value.note}." for name, value in valued if value.note]
    table = Table(["Cache", "Filling", "Its reads save", ""], each, _ROWS_SHOWN)
    yield Section("Is each cache worth it?", [table, *texts(notes, "quiet")])
    # The last way, no cache, is no advice while one of them pays, or may.
    one_pays = notes or any(v.conclusive and v.saved_ms > v.fill_ms for _, v in valued)
    options = total.caches[:-1] if one_pays else total.caches
    best = min(options, key=lambda way: way.fill_ms + way.queries_ms)
    how = flags(Remedy(settings=best.settings))
    advice = f"The fastest is {best.name}: {f'add {how}' if how else 'take out the caching'}."
    table = Table(["", "Filling", "Queries", "Together", ""], ways, _ROWS_SHOWN)
    advised = texts([advice] if best.conclusive else [])
    yield Section("Other ways to keep the caches", [table, *advised])


def _saved(value: CacheValue) -> str:
    ms = "about " * (value.basis == "shared") + duration(abs(value.saved_ms))
    return ms if value.saved_ms >= 0 else f"nothing: {ms} slower"


def _worth(value: CacheValue) -> Text:
    if not value.conclusive:
        return Text(_TOO_CLOSE, "quiet")
    return (
        Text("worth it", "good") if value.saved_ms > value.fill_ms else Text("not worth it", "warn")
    )


def of_query(query: AgainstSpark) -> str:
    """`1,916 ms against 1,189 ms on plain Spark, 1.6× as slow; same result`."""
    times = f"{duration(query.engine_ms)} against {duration(query.spark_ms)}"
    verdict = _verdict(query.spark_ms, query.engine_ms, query.conclusive).text
    result = {True: "same result", False: "different result", None: "result not compared"}
    return f"{times} on plain Spark, {verdict}; {result[query.same_result]}"


def named(queries: Sequence[Entry | Change]) -> Named:
    """Several queries can come from one line of a job. Their execution ids tell them apart."""
    uses = Counter(query.name for query in queries)
    return [
        (q.name + f" #{q.execution_id}" * (uses[q.name] > 1 and q.execution_id is not None), times)
        for q in queries
        if (times := q.against_spark) is not None
    ]


def _are_sampled(queries: Named) -> bool:
    """Event logs give one time for each side, and no result."""
    return any(query.spark_samples for _, query in queries)


def _side(spark_ms: float, ms: float | None, conclusive: bool | None) -> list[Text]:
    if ms is None:
        return [Text(""), Text("")]
    return [Text(duration(ms)), _verdict(spark_ms, ms, conclusive)]


def _verdict(spark_ms: float, ms: float, conclusive: bool | None) -> Text:
    """`conclusive` is None where there was nothing to judge the noise by."""
    if conclusive is False:
        return Text(_TOO_CLOSE, "quiet")
    return Text(_ratio(spark_ms, ms), "" if not conclusive else "good" if ms < spark_ms else "warn")


def _ratio(spark_ms: float, ms: float) -> str:
    ratio = max(spark_ms, 1) / max(ms, 1)
    return f"{max(ratio, 1 / ratio):.2f}× as {'fast' if ratio >= 1 else 'slow'}"


def _notes(total: WorkloadAgainstSpark, queries: Named) -> Iterator[str]:
    for name, why in () if _are_sampled(queries) else total.skipped.items():
        yield f"Not compared for {name}: {why.rstrip('.')}."
    if all(query.spark_ms < _SHORT_MS for _, query in queries):
        yield "Queries this short mostly measure planning and scheduling. Try more data."
