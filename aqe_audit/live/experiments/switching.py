"""Find the narrowest setting with which the engine gives plain Spark's answer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.engines import Engine, with_faults
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Measurement, Runnable
from aqe_audit.plan import Family
from aqe_audit.report import Remedy
from aqe_audit.wording import listed

_REUSE, _AQE = "spark.sql.exchange.reuse", "spark.sql.adaptive.enabled"
_NO_AQE = "no AQE: no coalescing, skew handling or join switching"
_OPPOSITE = {"true": "false", "false": "true"}
_MOST_OWN_SETTINGS, _MOST_SWITCHES = 3, 12


@dataclass(frozen=True)
class Switch:
    kind: Literal["expression", "operator", "scan", "setting"]
    subject: str
    settings: Mapping[str, str | None]
    """None stands for the default."""


def narrowest(
    expected: Measurement, found: Measurement, engine: Engine, classes: Sequence[str]
) -> tuple[Switch, Remedy] | None:
    """`classes` are those of the expression at fault, if that is known."""

    def first_that_works(switches: Iterator[Switch]) -> tuple[Switch, Remedy] | None:
        for switch in islice(switches, _MOST_SWITCHES):
            remedy = tried(Remedy(), expected, found, found.runnable.under(switch.settings))
            if remedy.proven:
                return switch, remedy
        return None

    own = _own_settings(found.runnable, engine)
    risky = [key for key in own if any(part in key for part in engine.changes_results)]
    keys = risky if classes else [*risky, *(key for key in own if key not in risky)]
    keys.sort(key=lambda key: not any(f".{name}." in key for name in classes))
    unset = first_that_works(_unsetting([keys] if keys else []))
    if unset and len(keys) > 1:
        unset = first_that_works(_unsetting([[key] for key in keys[:_MOST_OWN_SETTINGS]])) or unset
    # A setting that makes a whole input native ends any fault above it, without being its cause.
    is_cause = unset and (not unset[1].sends_back or unset[0].subject in risky)
    other = None if is_cause else first_that_works(_switches(found, engine, classes))
    best = min(filter(None, (other, unset)), key=lambda pair: pair[1].sends_back or 0, default=None)
    if best is None:
        return None
    version = found.runnable.session.build.environment.engine_version
    return best[0], with_faults(_with_settings(*best, own, found.runnable), engine, version)


def tried(remedy: Remedy, expected: Measurement, found: Measurement, changed: Runnable) -> Remedy:
    """Whether the query gives the expected answer as it is changed, and what that costs."""
    try:
        now = changed.run()
    except SparkError as error:
        return replace(remedy, proven=False, note=error.cause)
    sameness = compare(expected, now)
    if now.error and not (expected.error and expected.error.name == now.error.name):
        return replace(remedy, proven=False, note=f"the query fails: {now.error.message}")
    if sameness.same is False:
        return replace(remedy, proven=False, note="the result differs from plain Spark's")
    note = None if now.error or sameness.same else f"its rows were not settled: {sameness.note}"
    more = now.entry.coverage.final.spark - found.entry.coverage.final.spark
    return replace(remedy, proven=True, sends_back=max(more, 0), note=note)


def _unsetting(groups: Sequence[Sequence[str]]) -> Iterator[Switch]:
    return (Switch("setting", ", ".join(keys), dict.fromkeys(keys)) for keys in groups)


def _with_settings(
    switch: Switch, remedy: Remedy, own: Mapping[str, str], runnable: Runnable
) -> Remedy:
    """Unsetting the user's setting made a difference, so its default is not the user's value."""
    listed_settings, settings = runnable.session.listed_settings, {}
    for key, value in switch.settings.items():
        default = listed_settings[key].default if key in listed_settings else None
        if (value := value or _OPPOSITE.get(own[key].lower(), default)) is None:
            return replace(remedy, advice=f"Remove {listed(list(switch.settings))}.")
        settings[key] = value
    return replace(remedy, settings=settings, gives_up=_NO_AQE if _AQE in settings else None)


def _own_settings(runnable: Runnable, engine: Engine) -> dict[str, str]:
    """The engine's settings that the user has made."""
    launch, settings = engine.launch, runnable.session.driver.comparing.settings(runnable.task)
    needed = {*launch.settings, *launch.switches, engine.version_setting} if launch else set()
    prefix = f"spark.{engine.name}."
    return {k: v for k, v in sorted(settings.items()) if k.startswith(prefix) and k not in needed}


def _switches(found: Measurement, engine: Engine, classes: Sequence[str]) -> Iterator[Switch]:
    """An operator that is turned off takes those above it to Spark, and so ends their faults too.

    The one at fault is therefore the first that works when those that send back least go first.
    """
    table, rows = engine.off_switches, found.entry.plans.final
    for name in classes[:2] if table.expression else ():
        yield Switch("expression", name, {str(table.expression).format(name): "false"})
    if not classes and any(row.family == Family.REUSE for row in rows):
        yield Switch("setting", _REUSE, {_REUSE: "false"})
    operators: dict[str, Switch] = {}
    for row in (row for row in rows if row.native and row.role == "operator"):
        node = row.name.split()[0]
        if key := table.for_operator(node, found.runnable.session.listed_settings):
            kind: Literal["scan", "operator"] = "scan" if row.family == Family.SCAN else "operator"
            subject = engine.replaces.get(node) or engine.affixes.sub("", node)
            operators.setdefault(key, Switch(kind, subject, {key: "false"}))
    ordered = sorted(operators.values(), key=lambda each: _on_spark(found.runnable, each))
    yield from [each for each in ordered if each.kind != "scan"][: _MOST_SWITCHES - 4]
    if not classes and found.entry.work.shuffles:
        yield Switch("setting", _AQE, {_AQE: "false"})
    # Turning off the scan ends nearly any fault.
    yield from (each for each in ordered if each.kind == "scan")


def _on_spark(runnable: Runnable, switch: Switch) -> int:
    with suppress(SparkError):
        if planned := runnable.session.plan(runnable.query.under(switch.settings)):
            return audit_capture(planned).coverage.final.spark
    return 0
