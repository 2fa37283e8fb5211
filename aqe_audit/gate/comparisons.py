"""`compare` and `matrix` are the gate, with a baseline that is made from their first run."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from aqe_audit.analysis.compare import change
from aqe_audit.analysis.record import record_of
from aqe_audit.analysis.time import against_spark
from aqe_audit.gate.judge import is_judged, judge, judge_and_match
from aqe_audit.gate.policy import Policy
from aqe_audit.report import SCHEMA, Entry, Problem, Report
from aqe_audit.report.baseline import Baseline
from aqe_audit.report.comparison import Column, Comparison, Matrix
from aqe_audit.wording import listed

_ONE_RUN = (
    "Wall-clock times from one run each, so data, load and warm-up may differ too. "
    "`run --against-spark` measures under equal conditions, and compares results."
)


def judge_comparison(before: Report, after: Report, policy: Policy) -> Comparison:
    # The earlier run is only the baseline, so it may be of plain Spark.
    before = judge(before, replace(policy, fail_on="never", no_engine=True))
    had_engine = any(is_judged(entry, Policy()) for entry in before.queries)
    if had_engine and not any(entry.environment.engine for entry in after.queries):
        # The later run is of plain Spark, so all its operators have left the engine.
        policy = replace(policy, no_engine=True)
    return _compared(before, after, policy)[1]


def judge_matrix(columns: Sequence[Column], policies: Mapping[str, Policy]) -> Matrix:
    """Compare each target with the first. `policies` has one policy for each target's name."""
    judged: list[Column] = []
    for column in columns:
        policy = replace(policies[column.target], min_native=None, min_native_time=None)
        if judged and any(is_judged(e, Policy(no_engine=True)) for e in judged[0].report.queries):
            report, comparison = _compared(judged[0].report, column.report, policy)
            judged.append(replace(column, report=report, comparison=comparison))
        else:
            report = judge(column.report, replace(policy, fail_on="never"))
            judged.append(replace(column, report=report))
    codes = [column.report.gate.exit_code for column in judged]
    codes += (1 for column in judged if False in column.results_agree.values())
    code = max(codes) if len(judged) > 1 else 2
    return Matrix(passed=code == 0, exit_code=code, targets=tuple(judged))


def _compared(before: Report, after: Report, policy: Policy) -> tuple[Report, Comparison]:
    """`before` has been judged. Returns the judged later run, and how it differs."""
    finished = [entry for entry in before.queries if entry.complete]
    # All of it is one workload, and so is the later run, wherever its files are.
    records = [
        replace(record_of(entry, before.cold_warm), file=None, application=entry.workload and "*")
        for entry in finished
    ]
    only = [[e for e in run if e.kind == "query"] for run in (finished, after.queries)]
    if all(len(queries) == 1 for queries in only):
        # Two single plans are one query, whatever they are called.
        at, (later,) = finished.index(only[0][0]), only[1]
        records[at] = replace(records[at], identity=later.identity, name=later.name)
    after, matched = judge_and_match(after, policy, Baseline(SCHEMA, tuple(records)))
    earlier = dict(enumerate(finished))
    pairs = [
        (earlier[index], after.queries[at])
        for at, index in sorted(matched.partners.items())
        if index in earlier and after.queries[at].complete
    ]
    code = max(before.gate.exit_code, after.gate.exit_code)
    gaps = [" ".join(run.gate.blockers) for run in (before, after) if run.gate.blockers]
    comparison = Comparison(
        passed=code == 0,
        exit_code=code,
        changes=tuple(change(old, new) for old, new in pairs),
        only_before=after.gate.gone,
        only_after=tuple(entry.name for entry in after.queries if entry.baseline == "new"),
        problems=(*before.problems, *after.problems, *map(Problem, dict.fromkeys(gaps))),
        failures=tuple(filter(None, dict.fromkeys(map(_why_it_fails, after.queries)))),
    )
    engines = [any(e.coverage.final.native for e in run.queries) for run in (before, after)]
    if engines == [True, False]:
        return after, _with_times(comparison, [(new, old) for old, new in pairs])
    return after, _with_times(comparison, pairs) if engines == [False, True] else comparison


def _why_it_fails(entry: Entry) -> str:
    """It is empty if the entry passes."""
    rules = list(dict.fromkeys(each.rule for each in entry.findings if each.fails_gate))
    found = f"{entry.name} has a new finding: {listed(rules)}." if rules else ""
    return " ".join(entry.gate_failures) or found


def _with_times(comparison: Comparison, pairs: Sequence[tuple[Entry, Entry]]) -> Comparison:
    """`pairs` holds, for each change, the entry on plain Spark and the one with the engine."""
    changes, timed = [], []
    for each, (spark, engine) in zip(comparison.changes, pairs, strict=True):
        measured = against_spark.from_one_run(spark, engine) if engine.kind == "query" else None
        changes.append(replace(each, against_spark=measured))
        timed += [(measured, engine.count)] if measured else []
    if not timed:
        return comparison
    total = against_spark.total(timed, _ONE_RUN, {})
    return replace(comparison, changes=tuple(changes), against_spark=total)
