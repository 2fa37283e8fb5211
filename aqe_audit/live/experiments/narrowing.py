"""Narrow a difference down to the innermost operator or expression whose inputs are still right.

Turning suspects off would not do: with any expression, its innocent neighbours go to Spark too.
"""

from dataclasses import dataclass, replace

from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Difference, Sameness
from aqe_audit.live.worker.protocol import QueryPart, Suspect

_MOST_STEPS = 10


@dataclass(frozen=True)
class Narrowed:
    suspect: Suspect
    difference: Difference
    """As this suspect shows it."""
    is_innermost: bool = False


def narrow(difference: Difference) -> Narrowed | None:
    """Each step tries the suspect that about half of the others lie beneath."""
    engine = difference.found.runnable
    suspects = engine.session.driver.comparing.suspects(
        engine.task, QueryPart(engine.part.operator, _columns_at_fault(difference))
    )
    # A wrong sort key shows as wrong rows.
    symptoms = {"order": ("order", "rows")}.get(difference.symptom, (difference.symptom,))
    left, narrowed = set(range(len(suspects))), None
    for _ in range(_MOST_STEPS):
        if not left:
            break
        _, number = min((abs(2 * len(suspects[n].beneath & left) + 1 - len(left)), n) for n in left)
        suspect = suspects[number]
        left.remove(number)
        try:
            tried = _tried(
                difference, replace(suspect.part, without_caches=engine.part.without_caches)
            )
        except SparkError:
            continue
        if tried.difference and tried.difference.symptom in symptoms:
            left &= suspect.beneath
            narrowed = Narrowed(suspect, tried.difference)
        elif tried.same:
            left -= suspect.vouches_for
    return narrowed and replace(narrowed, is_innermost=not left)


def _columns_at_fault(difference: Difference) -> tuple[int, ...]:
    result, part = (
        difference.expected.result or difference.found.rows,
        difference.found.runnable.part,
    )
    if difference.symptom == "order" or part.with_sort_keys:
        return ()
    return tuple(difference.columns[:1]) or tuple(range(len(result.columns)))


def _tried(difference: Difference, part: QueryPart) -> Sameness:
    """The side that raised an error runs first, and the other only if the error recurs."""
    spark, engine = (each.runnable.only(part) for each in (difference.expected, difference.found))
    if difference.symptom == "the engine fails":
        found = engine.run()
        return compare(spark.run(), found) if found.error else Sameness(True)
    expected = spark.run()
    if difference.symptom == "Spark raises" and not expected.error:
        return Sameness(True)
    return compare(expected, engine.run())
