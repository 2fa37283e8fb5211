"""Sample reports. The plans are made up and go through the real audit; the gate's part is set."""

import msgspec
from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.plan import Capture, Environment, Node
from aqe_audit.report import (
    Failure,
    GateResult,
    Problem,
    Recommendation,
    Remedy,
    Report,
    Timing,
)

COMET = Environment("3.5.9", "comet", "0.12.0")
AWKWARD = "[/red] <b> ]]> | ::error::x\n\x1b[31m"
AWKWARD_SHOWN = "[/red] <b> ]]> | ::error::x\\n\\x1b[31m"
OPERATOR_LIST = {
    "spark.comet.sparkToColumnar.supportedOperatorList": "Range,RDDScan,TableCacheQueryStage"
}
FASTER = Timing(
    4494,
    2189,
    True,
    (4410, 4532, 4494, 4380, 4721, 4466, 4598, 4494, 4903, 4441),
    (2189, 2240, 2131, 2189, 2402, 2098, 2177, 2265, 2154, 2210),
)
NOISE = Timing(4494, 4460, False, (4380, 4494, 4721), (4301, 4460, 4755))
SHARE_TOO_LOW = "The native share is 33%, under the minimum of 90%."


def chain(*steps):
    """Nodes from the top down, each `Name detail`. The last may be a whole tree."""
    *above, below = steps
    node = below if isinstance(below, Node) else Node(below)
    for step in reversed(above):
        name, _, detail = step.partition(" ")
        node = Node(name, detail, (node,))
    return node


def audited(name, planned, ran, source="sql/sales.sql:7"):
    return audit_capture(
        Capture(
            name=name,
            source=source,
            named=True,
            initial=planned and chain("AdaptiveSparkPlan isFinalPlan=false", planned),
            final=chain("AdaptiveSparkPlan isFinalPlan=true", ran),
            environment=COMET,
        )
    )


def regressed(name="group-by", **finding_changes):
    """Two aggregates fall above a cache stage."""
    planned = chain(
        "CometHashAggregate [k#2L, sum#9L], Final, [k#2L], [sum(id#0L)]",
        "CometExchange hashpartitioning(k#2L, 4)",
        "CometHashAggregate [id#0L, k#2L], Partial, [k#2L], [partial_sum(id#0L)]",
        "CometSparkColumnarToColumnar",
        "Scan In-memory table sales",
    )
    ran = chain(
        "HashAggregate (keys=[k#2L], functions=[sum(id#0L)])",
        "ColumnarToRow",
        "AQEShuffleRead coalesced",
        "ShuffleQueryStage 1",
        "CometColumnarExchange hashpartitioning(k#2L, 4)",
        "HashAggregate (keys=[k#2L], functions=[partial_sum(id#0L)])",
        "TableCacheQueryStage 0",
        "Scan In-memory table sales",
    )
    entry = audited(name, planned, ran)
    fallback, *rest = entry.findings
    causes = (replace(fallback.causes[0], reason="TableCacheQueryStage is not supported"),)
    return replace(entry, findings=(replace(fallback, causes=causes, **finding_changes), *rest))


def native(name="filter-sum"):
    plan = chain("CometFilter (k#2L = 3)", "CometScan parquet orders")
    return audited(name, plan, plan, "sql/orders.sql:1")


def without_reference():
    ran = chain("Window [rank(k#2L)]", "ColumnarToRow", "CometScan parquet orders")
    return audited("ranked", None, ran, "logs/app-1.zstd")


def failed():
    capture = Capture(
        name="divide",
        source="sql/sales.sql:30",
        environment=COMET,
        outcome="failed",
        note="[DIVIDE_BY_ZERO] Division by zero.",
    )
    return replace(audit_capture(capture), failure=Failure(5, (3, 4)))


def large(joins=38):
    """A left-deep star join of over 300 nodes, whose upper joins fall above a cached table."""
    planned = ran = chain("CometFilter isnotnull(k#1)", "CometScan parquet facts")
    for n in range(joins):
        keys, fallen = f"[k{n}#{100 + n}], [id#{200 + n}], Inner", n >= joins - 3
        side = [f"CometProject [id#{200 + n}]", f"CometFilter isnotnull(id#{200 + n})"]
        planned_side = ran_side = chain(*side, f"CometScan parquet dim{n}")
        if n == joins - 3:
            scan = "Scan In-memory table dates"
            planned_side, ran_side = chain(scan), chain("TableCacheQueryStage 0", scan)
        planned_side = chain("CometBroadcastExchange", planned_side)
        exchange = "BroadcastExchange" if n == joins - 3 else "CometBroadcastExchange"
        ran_side = chain("InputAdapter", f"BroadcastQueryStage {n}", exchange, ran_side)
        planned = Node("CometBroadcastHashJoin", keys, (planned, planned_side))
        planned = chain(f"CometProject [amount#5, k{n + 1}#{101 + n}]", planned)
        prefix = "" if fallen else "Comet"
        ran = Node(f"{prefix}BroadcastHashJoin", keys, (ran, ran_side))
        ran = chain(f"{prefix}Project [amount#5, k{n + 1}#{101 + n}]", ran)
    return audited("star-join", planned, ran, "sql/star.sql:1")


def swapped():
    """A join whose two inputs changed places, so that one pair cannot share a line."""
    sides = tuple(Node(f"CometScan parquet {table}") for table in "ab")
    plan = Node("CometHashJoin", "[k#1], [k#2], Inner", sides)
    entry = audited("swapped", plan, plan)
    *above, first, second = entry.plans.final
    *planned_above, a, b = entry.plans.reference
    reference = (*planned_above, replace(a, pair=b.pair), replace(b, pair=a.pair))
    return replace(
        entry, plans=replace(entry.plans, reference=reference, final=(*above, second, first))
    )


def report(*entries, exit_code=0, failures=(), blockers=(), fixed=(), gate_notes=(), **fields):
    gate = GateResult(
        has_settings=True,
        exit_code=exit_code,
        failures=failures,
        blockers=blockers,
        fixed=fixed,
        notes=gate_notes,
    )
    return Report(passed=exit_code == 0, queries=entries, gate=gate, **fields)


def clean():
    return report(native())


def red():
    return report(native(), regressed(fails_gate=True), exit_code=1, failures=("1 new finding.",))


def accepted():
    return report(regressed(baselined=True), regressed("rollup", ignored="tiny table"))


def under_min_native():
    return report(native(), exit_code=1, failures=(SHARE_TOO_LOW,))


def grown():
    entry = replace(regressed(baselined=True), gate_failures=("1 more sort is on Spark.",))
    return report(entry, exit_code=1)


def incomplete(exit_code=2):
    problem = Problem("app-2.lz4 is cut short.", "Copy it again.")
    return report(native(), failed(), exit_code=exit_code, problems=(problem,))


def nothing():
    return report(exit_code=2, blockers=("Nothing to check.",))


def proven():
    remedies = (
        Remedy(settings=OPERATOR_LIST, proven=True, timing=FASTER),
        Remedy(settings={"spark.comet.x": "1"}, proven=False, note="The finding is still there."),
        Remedy(advice="Comet 1.1 or later"),
        Remedy(
            settings={"spark.sql.adaptive.enabled": "false"},
            proven=True,
            timing=NOISE,
            gives_up="no skew handling",
            restart=True,
        ),
    )
    recommendation = Recommendation(
        settings=OPERATOR_LIST, spark_before=2, spark_after=0, gives_up=("rows are converted",)
    )
    entry = regressed(fails_gate=True, remedies=remedies)
    return report(entry, exit_code=1, recommendation=recommendation)


def everything():
    entries = (
        replace(native(), count=40, time_ms=0),
        replace(proven().queries[0], phase="cold", count=3, time_ms=754_000),
        replace(regressed(baselined=True), phase="warm", time_ms=9_000),
        replace(regressed("orders"), stress="skew-split", provoked=True),
        without_reference(),
        swapped(),
        failed(),
        replace(native("cache:sales"), kind="cache"),
    )
    return report(
        *entries,
        exit_code=2,
        failures=("1 new finding.",),
        blockers=("1 query failed.",),
        fixed=("returns: cache-stage-fallback",),
        gate_notes=("The baseline was written with Comet 0.9.0.",),
        problems=incomplete().problems,
        recommendation=proven().recommendation,
        cold_warm=True,
    )


def awkward(text=AWKWARD):
    """`text` in every field that the model leaves free, as a saved report could have it."""

    def fill(value, kind):
        if isinstance(kind, msgspec.inspect.UnionType):
            return fill(value, kind.types[0])
        if isinstance(kind, msgspec.inspect.StrType):
            return text
        if isinstance(kind, msgspec.inspect.DictType):
            return {text: fill(1, kind.value_type)}
        if isinstance(kind, msgspec.inspect.VarTupleType):
            if isinstance(kind.item_type, msgspec.inspect.StrType):
                return (text,)
            return tuple(fill(item, kind.item_type) for item in value)
        if isinstance(kind, msgspec.inspect.StructType) and value is not None:
            fields = {f.name: fill(getattr(value, f.name), f.type) for f in kind.fields}
            return replace(value, **fields)
        return value

    filled = fill(everything(), msgspec.inspect.type_info(Report))
    first, *rest = filled.queries
    located = replace(regressed(text, fails_gate=True), source=f"{text}:7")
    return replace(filled, queries=(located, first, *rest))


def many(number):
    entry = regressed(fails_gate=True)
    entries = (replace(entry, name=f"query-{n}") for n in range(number))
    return report(*entries, exit_code=1, recommendation=proven().recommendation)


GREEN = (clean, accepted)
RED = (red, under_min_native, grown, incomplete, nothing, proven, everything, awkward)
