"""Stages that belong to no audited query: RDD code, and what Spark runs to prepare a read."""

from pathlib import PurePath

from msgspec import field

from aqe_audit.report import Blocker, Remedy
from aqe_audit.sources.eventlog import events, naming
from aqe_audit.sources.eventlog.stages import StageTally

_RDD_CODE = Remedy(
    advice="No engine runs RDD code, which MLlib is made of too. Where you can, use DataFrames."
)
_WRITE = Remedy(
    advice="Spark 3 writes to JDBC and the like this way. Audit its DataFrame by itself."
)
_INFERENCE = Remedy(advice="Give the reader a schema, so that Spark need not open the files.")
_LISTING = Remedy(advice="Read fewer folders, or a table whose catalog lists its partitions.")
_METADATA = Remedy(advice="The table format does this itself. Compacting the table shortens it.")
# A JVM starts once, and its first stages take up to this long whatever they do.
_START_UP_MS = 2_000


class _Properties(events.JobProperties):
    description: str | None = field(default=None, name="spark.job.description")
    tags: str | None = field(default=None, name="spark.job.tags")


class _Info(events.StageInfo):
    call_site: str = field(default="", name="Stage Name")
    stack: str = field(default="", name="Details")


class Submitted(events.StageEvent):
    """The start of a stage, with what tells where it was started."""

    info: _Info = field(name="Stage Info")
    properties: _Properties | None = field(default=None, name="Properties")


def blocker_of(stage: StageTally, start: Submitted, *, is_housekeeping: bool) -> Blocker:
    info, properties = start.info, start.properties or _Properties()
    call_site = properties.call_site or info.call_site
    user_line, *_ = naming.tagged((properties.tags or "").split(","))
    where = user_line or naming.script_line(call_site) or naming.caller_line(info.stack)
    if is_housekeeping:
        subject, remedy = "reading a table's metadata", _METADATA
    elif (properties.description or "").startswith("Listing leaf files"):
        subject, remedy = "listing files", _LISTING
    elif naming.infers_schema(info.stack):
        subject, remedy = "finding the schema of files", _INFERENCE
    elif stage.writes and properties.execution_id:
        subject, remedy = "write without a plan, with its query's last stage", _WRITE
    elif where:
        subject, remedy = f"RDD code at {PurePath(where).name}", _RDD_CODE
    else:
        subject, remedy = f"RDD code ({naming.short_name(call_site) or 'unnamed'})", _RDD_CODE
    ms = stage.frozen().task_ms
    return Blocker(
        kind="rdd",
        subject=subject,
        where=(where,) if where else (),
        time_ms=ms,
        time_basis="measured",
        start_up_ms=None if remedy in (_RDD_CODE, _WRITE) else min(ms, _START_UP_MS),
        remedies=(remedy,),
    )
