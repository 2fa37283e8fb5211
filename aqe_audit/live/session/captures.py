"""How the event log of one statement becomes its captures."""

from msgspec.structs import replace

from aqe_audit.live.worker.protocol import RecordedRun
from aqe_audit.plan import Capture, Stage
from aqe_audit.sources.eventlog import EventLog, events
from aqe_audit.sources.eventlog.execution import unfinished, with_details
from aqe_audit.sources.files import LocalFile
from aqe_audit.sources.inputs import Input


def opened(log: bytes, name: str = "The event log") -> EventLog:
    return EventLog(Input(name, (LocalFile(name=name),)), iter([log]), needs_queries=False)


def executions_of(run: RecordedRun, blank: Capture) -> list[Capture]:
    """In the order of their ends. `blank` has the name, the source and the environment."""
    log = opened(run.log)
    took = ("final", "initial", "aqe_off", "sites", "stages", "outcome", "note", "position")
    captures = [
        replace(
            blank,
            phase=run.phase,
            settings=logged.settings or blank.settings,
            **{field: getattr(logged, field) for field in took},
        )
        for logged in log
    ]
    if log.problems and all(capture.outcome == "finished" for capture in captures):
        captures.append(unfinished(blank, log.problems[0].message))
    return captures


def captures_of(run: RecordedRun, blank: Capture) -> list[Capture]:
    """A write may have several executions. Its duration counts once."""
    captures = executions_of(run, blank)
    if run.error is not None:
        failed = [capture for capture in captures if capture.final] or [blank]
        captures = [replace(capture, outcome="failed", note=run.error) for capture in failed]
    return [
        replace(capture, duration_ms=0 if later else round(run.milliseconds) or None)
        for later, capture in enumerate(captures)
    ]


def capture_of(run: RecordedRun, blank: Capture) -> Capture:
    """Of a query, which ends after those that ran for it, such as Delta's reads of its log."""
    captures = captures_of(run, blank) or [unfinished(blank, "Spark did not tell of this query.")]
    stages = tuple(stage for capture in captures for stage in capture.stages)
    return replace(captures[-1], stages=stages, duration_ms=captures[0].duration_ms)


def planned_capture(details: bytes, blank: Capture) -> Capture:
    return with_details(blank, events.decode(details, events.Details))


def take_stages(stages: list[Stage], capture: Capture) -> tuple[Stage, ...]:
    """Remove and return those that ran a node of its plan, or of a cache that it reads."""
    nodes = capture.final.walk() if capture.final and stages else ()
    metrics = {metric for node in nodes for metric in node.metric_ids}
    taken = tuple(stage for stage in stages if not metrics.isdisjoint(stage.metrics))
    stages[:] = (stage for stage in stages if metrics.isdisjoint(stage.metrics))
    return taken
