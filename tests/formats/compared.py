"""Sample results of `compare`, `matrix` and --against-spark."""

from msgspec.structs import replace

from aqe_audit.analysis.time import against_spark
from aqe_audit.gate.comparisons import judge_comparison, judge_matrix
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Environment
from aqe_audit.report import Finding, Problem
from aqe_audit.report.comparison import Column
from tests.plans import cache, chain, entry, group_by, report

ROWS = ("Spark:  id=1, name='<b>|Ab'", "Engine: id=1, name='<b>|AB'")


def measured(name, spark, engine, advised=None, same_result=True):
    samples = ((ms,) * 4 if ms else () for ms in (spark, engine, advised))
    times = replace(against_spark.from_samples(*samples), same_result=same_result)
    native = group_by("native", name)
    differs = Finding(rule="result-differs", severity="error", message="They differ.", rows=ROWS)
    findings = (against_spark.slower_than_spark(native, times), same_result is False and differs)
    return replace(native, against_spark=times, findings=tuple(filter(None, findings)))


def run(name="slow"):
    entries = (
        measured(name, 1000, 2000, 500),
        measured("fast", 3000, 1000, 500, same_result=False),
        measured("even", 1000, 1000, 1000),
    )
    skipped = {"merge": "it has no query"}
    total = against_spark.total([(e.against_spark, 1) for e in entries], "A method.", skipped)
    return judge(report(*entries, against_spark=total), Policy())


def timed(audited, duration_ms, aggregate_ms, count=1):
    rows = tuple(
        replace(row, time_ms=count * (aggregate_ms if row.family == "aggregate" else 10))
        for row in audited.plans.final
    )
    plans = replace(audited.plans, final=rows)
    return replace(audited, duration_ms=duration_ms * count, count=count, plans=plans)


def on_plain_spark(name):
    plan = chain("HashAggregate [count(1)]", "Exchange", "HashAggregate [count(1)]", cache())
    return entry(plan, plan, name, environment=Environment())


def logs(name="q", number=1):
    names = [f"{name}{at}" for at in range(number)]
    spark = report(*(timed(on_plain_spark(each), 2000, 100, count=3) for each in names))
    engine = report(*(timed(group_by("native", each), 3000, 450) for each in names))
    return judge_comparison(spark, engine, Policy())


def lost(name="q"):
    before, after = (report(group_by(state, name)) for state in ("native", "fell"))
    return judge_comparison(before, after, Policy())


def matrix(name="q", broken=False):
    old, new = (
        report(group_by(state, name), group_by("native", "r")) for state in ("native", "fell")
    )
    columns = [
        Column(target="old", report=old),
        Column(target="new", report=new, results_agree={name: True, "r": False}),
    ]
    if broken:
        columns.append(
            Column(target="broken", report=report(problems=(Problem("No jar.", fatal=True),)))
        )
    return judge_matrix(columns, {column.target: Policy() for column in columns})
