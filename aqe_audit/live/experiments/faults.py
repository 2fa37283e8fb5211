"""Turn a wrong result or a failure of the engine into a finding, with its cause and remedies."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.analysis.blockers.remedies import for_strict_kryo
from aqe_audit.engines import Engine
from aqe_audit.engines.functions import sql_name
from aqe_audit.errors import AuditError
from aqe_audit.live.experiments import switching
from aqe_audit.live.experiments.differing_rows import differing_rows
from aqe_audit.live.experiments.example import example_of
from aqe_audit.live.experiments.narrowing import Narrowed, narrow
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Difference, Measurement, Runnable
from aqe_audit.live.worker.protocol import Described
from aqe_audit.report import RULES, FaultCause, Finding, Remedy
from aqe_audit.wording import counted, listed, shortened

_LONGEST_NAME = 60
_STRICT_KRYO = "spark.kryo.registrationRequired"

Changed = Callable[[Mapping[str, str]], Runnable]
"""Gives the query under these settings, in a new session if they need one."""


def explained(
    expected: Measurement, found: Measurement, changed: Changed, tries: Sequence[Remedy] = ()
) -> Finding:
    """The two are runs of the whole query, and differ. `tries` are the user's own candidates."""
    assert found.sameness.difference is not None
    finding = _finding(found.sameness.difference)
    engine = found.runnable.session.build.engine
    if engine is None:
        return finding

    def tried(remedy: Remedy) -> Remedy:
        try:
            return switching.tried(remedy, expected, found, changed(remedy.settings))
        except AuditError as error:
            return replace(remedy, note=f"not tried: {error.cause}")

    session = found.runnable.session
    kryo = for_strict_kryo(engine, session.build.environment.engine_version, session.settings)
    remedies = [tried(kryo)] if kryo and found.error else []
    if any(remedy.proven for remedy in remedies):
        finding = replace(finding, cause=FaultCause(kind="setting", subject=_STRICT_KRYO))
    elif found.has_plan:
        # The difference stands even if the search for its cause fails.
        with suppress(AuditError):
            cause, remedy = _cause(*_without_caches(expected, found), engine)
            finding, remedies = replace(finding, cause=cause), [*filter(None, [remedy]), *remedies]
    remedies += _about_memory(found, engine)
    remedies += [tried(own) for own in tries if all(own.settings != r.settings for r in remedies)]
    return replace(finding, remedies=tuple(remedies))


def _cause(
    expected: Measurement, found: Measurement, difference: Difference, engine: Engine
) -> tuple[FaultCause, Remedy | None]:
    narrowed, described = narrow(difference), Described("", [])
    if narrowed:
        part = narrowed.difference.found.runnable.part
        described = found.runnable.session.driver.comparing.describe(found.runnable.task, part)
    is_expression = narrowed and narrowed.is_innermost and narrowed.suspect.part.expression
    classes = described.classes if is_expression else ()
    switch, remedy = switching.narrowest(expected, found, engine, classes) or (None, None)
    where = tuple(described.where or [found.runnable.query.blank.source])
    cause = replace(_named(narrowed, described, switch, found), where=where)
    if narrowed and cause.kind == "expression":
        with suppress(SparkError):
            cause = replace(cause, example=example_of(narrowed.difference, described, engine.title))
    if remedy and found.runnable.part.without_caches:
        notes = (remedy.note, "set it before the query's caches are made")
        remedy = replace(remedy, note="; ".join(filter(None, notes)))
    return cause, remedy


def _named(
    narrowed: Narrowed | None,
    described: Described,
    switch: switching.Switch | None,
    found: Measurement,
) -> FaultCause:
    """A cause is named only where narrowing ended at it, or where a switch singles it out."""
    if switch and switch.kind == "setting" and not (narrowed and narrowed.suspect.part.expression):
        return FaultCause(kind="setting", subject=switch.subject)
    if narrowed is None or not narrowed.is_innermost:
        # An operator that goes wrong only with its neighbour is right in each part that runs alone.
        if switch and switch.kind == "operator" and not found.error:
            return FaultCause(kind="operator", subject=switch.subject)
        return FaultCause(kind="unknown")
    if narrowed.suspect.part.expression:
        return FaultCause(kind="expression", subject=sql_name(described.name))
    if narrowed.suspect.name == "Scan":
        return FaultCause(kind="scan", subject=described.name)
    if switch and switch.kind == "scan":
        return FaultCause(kind="scan", subject=listed(found.entry.tables))
    return FaultCause(kind="operator", subject=switch.subject if switch else narrowed.suspect.name)


def _without_caches(
    expected: Measurement, found: Measurement
) -> tuple[Measurement, Measurement, Difference]:
    """A filled cache keeps its wrong rows under any setting. If the fault needs it, it stays."""
    difference, engine = found.sameness.difference, found.runnable
    assert difference is not None
    if engine.session.phase(engine.query) is not None:
        ours, theirs = (e.runnable.reading(without_caches=True).run() for e in (expected, found))
        again = compare(ours, theirs).difference
        if again and again.symptom == difference.symptom:
            return ours, theirs, again
    return expected, found, difference


def _about_memory(found: Measurement, engine: Engine) -> Sequence[Remedy]:
    if _short_of_memory(found) is None or engine.launch is None:
        return ()
    now = found.runnable.session.settings
    named = [f"{k} (now {now[k]})" if k in now else k for k in engine.launch.memory_settings]
    return [Remedy(advice=f"Give each task more off-heap memory, by {listed(named)}.")]


def _short_of_memory(found: Measurement) -> str | None:
    """The engine's name for the operator that ran out of it."""
    engine = found.runnable.session.build.engine
    pattern = engine.launch.out_of_memory if engine and engine.launch else None
    named = re.search(pattern, found.error.message) if pattern and found.error else None
    return (named["operator"] or "an operator") if named else None


def _finding(difference: Difference) -> Finding:
    expected, found = difference.expected, difference.found
    rule, answer = "result-differs", counted((expected.result or found.rows).rows, "row")
    if found.error:
        rule, what = "engine-fails", f"the engine raises {found.error.name}"
        message = f"It fails with the engine, and plain Spark returns {answer}."
        if operator := _short_of_memory(found):
            what = "the engine runs out of memory"
            message += f" The engine ran out of off-heap memory in {operator}."
        message += f" Spark's log is {found.runnable.session.log}"
        rows = [f"With the engine: {found.error.message}"]
    elif expected.error:
        what = f"Spark raises {expected.error.name}"
        message = f"Plain {what}, and the engine returns {answer}."
        rows = [f"On plain Spark: {expected.error.message}"]
    elif difference.symptom == "order":
        what, message = "order", "The engine returns rows in an order that ORDER BY rules out."
        first, second = (shortened(keys, 2 * _LONGEST_NAME) for keys in found.rows.misordered)
        rows = [f"With the engine the sort keys ({first}) come before ({second})."]
    else:
        (what, message), rows = _about_rows(difference), differing_rows(difference)
    return Finding(
        rule=rule,
        severity=RULES[rule].severity,
        message=message,
        rows=tuple(rows),
        difference=what,
        cause=FaultCause(kind="unknown"),
    )


def _about_rows(difference: Difference) -> tuple[str, str]:
    expected, found = difference.expected.rows, difference.found.rows
    rows = counted(found.rows, "row")
    is_input = difference.found.runnable.part.operator is not None
    where = " That is beneath the operator that chooses the query's rows." if is_input else ""
    if expected.rows != found.rows:
        return "row count", f"The engine returns {rows}, and plain Spark {expected.rows:,}.{where}"
    changed = (expected.columns[at].name for at in difference.columns)
    names = listed([shortened(name, _LONGEST_NAME) for name in changed])
    what, columns = (f"rows in column {names}", f" in {names}") if names else ("rows", "")
    message = f"The engine and plain Spark both return {rows}, with different values{columns}."
    return what, message + where
