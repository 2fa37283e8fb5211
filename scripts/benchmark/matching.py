"""How the gate's time grows with the number of queries that look alike."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator

from measure import Bench, Result
from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.cli import _OBJECTS_PER_COLLECTION
from aqe_audit.gate.baseline import updated
from aqe_audit.gate.comparisons import judge_comparison
from aqe_audit.gate.hidden_names import with_true_names
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Capture, Environment, Node
from aqe_audit.report import Report

FEW, MANY = 1_000, 10_000


def look_alike_queries(bench: Bench) -> Iterator[Result]:
    """Each figure is the median CPU time of the rounds, without the start of a process."""
    # The command sets this too.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    edits: dict[str, Callable[[int], Report]] = {
        "unchanged": _run,
        "moved to another file": lambda count: _run(count, file="moved"),
        "all edited": lambda count: _run(count, columns="a#1,b#2,c#3"),
    }
    cases = [(f"the gate, {edit}", _gate, later) for edit, later in edits.items()]
    for work, check, later in [*cases, ("compare, all edited", _compare, edits["all edited"])]:
        rounds = [
            [_seconds(check, _run(n), later(n), MANY // n) for n in (FEW, MANY)]
            for _ in range(bench.rounds)
        ]
        few, many = map(statistics.median, zip(*rounds, strict=True))
        detail = f"{many:.2f} s against {few:.2f} s"
        yield Result(f"{MANY:,} against {FEW:,} queries: {work}", many / few, 12, "x", detail)


def _run(count: int, file: str = "w", columns: str = "a#1,b#2") -> Report:
    """Unnamed statements with one fingerprint. Every third has a projection on Spark."""
    scan = Node("CometNativeScan parquet db.t", f"[{columns}]")
    native, on_spark = (
        audit_capture(
            Capture(
                name="",
                source=f"{file}.sql:1",
                final=Node(project, "[a#1]", (scan,)),
                environment=Environment("4.1.4", "comet", "1.2.0"),
            )
        )
        for project in ("CometProject", "Project")
    )
    entries = (replace(native if n % 3 else on_spark, name=f"{file}.{n}") for n in range(count))
    return Report(queries=tuple(entries))


def _gate(before: Report, after: Report) -> bool:
    return judge(after, Policy(), with_true_names(updated(None, before), after)).passed


def _compare(before: Report, after: Report) -> bool:
    return judge_comparison(before, after, Policy()).passed


def _seconds(
    check: Callable[[Report, Report], bool], before: Report, after: Report, repeats: int
) -> float:
    """The mean of the repeats, which expose a small run to as much noise as a large one."""
    began = time.process_time()
    assert all(check(before, after) for _ in range(repeats))
    return (time.process_time() - began) / repeats
