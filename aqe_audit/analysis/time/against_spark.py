"""Judge timings of the engine against plain Spark, and say where a slower query's time went."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from aqe_audit.analysis.plans.writes import is_write
from aqe_audit.analysis.time import ratios
from aqe_audit.analysis.time.ratios import Series
from aqe_audit.report import RULES, Entry, Finding
from aqe_audit.report.against_spark import AgainstSpark, OperatorTime, WorkloadAgainstSpark
from aqe_audit.wording import listed

_OPERATORS_NAMED = 3
_LEAST_SHARE_OF_GROWTH = 0.1


def from_samples(
    spark: tuple[float, ...], engine: tuple[float, ...], advised: tuple[float, ...] = ()
) -> AgainstSpark:
    times = _times([(spark, 1)], [(engine, 1)], [(advised, 1)])
    return AgainstSpark(
        **times, spark_samples=spark, engine_samples=engine, advised_samples=advised
    )


def total(
    timed: Sequence[tuple[AgainstSpark, int]], method: str, skipped: Mapping[str, str]
) -> WorkloadAgainstSpark:
    """`timed` holds each query with how often it ran."""
    spark = [(query.spark_samples, runs) for query, runs in timed]
    engine = [(query.engine_samples, runs) for query, runs in timed]
    advised = [(query.advised_samples, runs) for query, runs in timed]
    times = _times(spark, engine, advised) if timed else {}
    return WorkloadAgainstSpark(**times, method=method, skipped=dict(skipped))


def _times(
    spark: Sequence[Series], engine: Sequence[Series], advised: Sequence[Series]
) -> dict[str, Any]:
    """The fields that a query and a workload share. Single samples come from two event logs."""
    is_sampled = any(len(samples) > 1 for samples, _ in spark)
    noise = ratios.SESSIONS if is_sampled else ratios.APPLICATIONS
    ratio = ratios.of_sums(spark, engine, noise)
    times = {
        "spark_ms": round(ratios.total(spark), 1),
        "engine_ms": round(ratios.total(engine), 1),
        "ratio": ratio,
        "conclusive": ratio.is_conclusive,
    }
    if not all(samples for samples, _ in advised):
        return times
    ratio = ratios.of_sums(spark, advised, noise)
    return times | {
        "advised_ms": round(ratios.total(advised), 1),
        "advised_ratio": ratio,
        "advised_conclusive": ratio.is_conclusive,
    }


def not_compared_share(entries: Sequence[Entry]) -> float | None:
    """By task time. Of a write or a cache, at most its query is compared."""
    ran = [entry for entry in entries if not entry.stress]
    whole = sum((entry.time_ms or 0) + (entry.unknown_time_ms or 0) for entry in ran)
    timed = (entry for entry in ran if entry.against_spark and entry.against_spark.ratio)
    rows = (row for entry in timed for row in entry.plans.final)
    compared = sum(row.time_ms or 0 for row in rows if not is_write(row.name))
    return round(max(1 - compared / whole, 0), 3) if whole else None


def from_one_run(spark: Entry, engine: Entry) -> AgainstSpark | None:
    """From two event logs. None where either has no time."""
    if spark.duration_ms is None or engine.duration_ms is None:
        return None
    spark_ms = round(spark.duration_ms / spark.count, 1)
    engine_ms = round(engine.duration_ms / engine.count, 1)
    grew = grown_operators(spark, engine) if engine_ms > spark_ms else ()
    return replace(from_samples((spark_ms,), (engine_ms,)), grew=grew)


def grown_operators(spark: Entry, engine: Entry) -> tuple[OperatorTime, ...]:
    """By kind of operator, because the two plans split and fuse their operators differently."""
    before, after = _time_by_family(spark), _time_by_family(engine)
    if not before:
        return ()
    costliest_last = sorted(engine.plans.final, key=lambda row: row.time_ms or 0)
    names = {row.family or row.name: row.name.split()[0] for row in costliest_last}
    grown = (after - before).most_common(_OPERATORS_NAMED)
    return tuple(
        OperatorTime(names[family], before[family], after[family])
        for family, growth in grown
        if growth >= _LEAST_SHARE_OF_GROWTH * grown[0][1]
    )


def _time_by_family(entry: Entry) -> Counter[str]:
    times: Counter[str] = Counter()
    for row in entry.plans.final:
        if row.time_ms is not None:
            times[row.family or row.name] += round(row.time_ms / entry.count)
    return times


def growth_text(grew: Sequence[OperatorTime]) -> str:
    parts = [f"{each.name} ({each.spark_ms:,} → {each.engine_ms:,} ms)" for each in grew]
    return f"Task time grew most in {listed(parts)}." if parts else ""


def slower_than_spark(entry: Entry, measured: AgainstSpark) -> Finding | None:
    if not measured.is_slower:
        return None
    subjects = [each.subject + " (run in the JVM)" * each.in_jvm for each in entry.blockers]
    sentences = (
        f"It took {measured.engine_ms:,.0f} ms with the engine, "
        f"and {measured.spark_ms:,.0f} ms on plain Spark.",
        f"Its blockers: {listed(subjects)}." if subjects else "It has no blocker.",
        growth_text(measured.grew),
    )
    rule = RULES["slower-than-spark"]
    return Finding(rule=rule.name, severity=rule.severity, message=" ".join(sentences).strip())
