"""Blockers and their remedies. Field names are the JSON keys: only add, with defaults."""

import re
from typing import Literal

from msgspec import Struct

from aqe_audit.report.ratio import Ratio

BlockerKind = Literal[
    "python-udf",
    "scala-udf",
    "expression",
    "operator",
    "scan",
    "write",
    "cache",
    "skew-split",
    "join-switch",
    "setting",
    "rdd",
    "unknown",
]
TimeBasis = Literal["measured", "shared"]
"""From Spark's or the engine's own timers, or shared out from what they leave of a stage's time."""

# Under a remedy that fails, the engine gives a source another reason. It is the same blocker.
SOURCES = (
    "ExistingRDD",
    "ExternalRDD",
    "LocalTableScan",
    "OneRowRelation",
    "input of foreachBatch",
    "range",
)
# What differs between two queries with one cause, and reasons that add nothing to the subject.
_PARTICULARS = re.compile(
    r"[(\[].*|\S*#\d+\w*| for input .*|^[\w ]+ is not supported$|^Native support for operator .*"
)


class Timing(Struct, frozen=True):
    """Typical times without and with a remedy. Not `conclusive` means: within the noise."""

    before_ms: float
    after_ms: float
    conclusive: bool
    before_samples: tuple[float, ...] = ()
    after_samples: tuple[float, ...] = ()
    ratio: Ratio | None = None


class Remedy(Struct, frozen=True, kw_only=True):
    """Settings that may end a blocker or a finding, or, with no settings, only `advice`."""

    settings: dict[str, str] = {}
    proven: bool | None = None
    timing: Timing | None = None
    advice: str | None = None
    gives_up: str | None = None
    restart: bool = False
    """The settings are only read when the session starts."""
    last_resort: bool = False
    """Only recommended where no other remedy helps."""
    note: str | None = None
    """Why it is not proven, why it was not tried, or what the proof could not check."""
    planned: bool | None = None
    """Whether it helped when the query was planned again with it. Null if that wasn't tried."""
    changes_results: bool = False
    """The query may return other results with it. `gives_up` says so too."""
    no_faster: bool = False
    """It only frees filters and projections, and in aqe-audit's benchmark that saved no time."""
    sends_back: int | None = None
    """Of a remedy for a wrong result or a failure: how many more operators then run on Spark."""

    @property
    def failed(self) -> bool:
        """Whether it was tried and did not help. Running counts for more than planning."""
        return (self.planned if self.proven is None else self.proven) is False


class Blocker(Struct, frozen=True, kw_only=True):
    """The thing to change, so that the operators that it keeps on Spark can run natively."""

    kind: BlockerKind
    subject: str
    """What the user calls it: a UDF's or function's name, a file format, a table, a setting."""
    reason: str | None = None
    """The engine's own words for the root cause."""
    where: tuple[str, ...] = ()
    """`file:line` in the user's SQL or Python. Empty where the source can't tell."""
    queries: tuple[str, ...] = ()
    operators: int = 0
    """Counted operators that it keeps on Spark. One above two blockers counts for both."""
    time_ms: int | None = None
    time_basis: TimeBasis | None = None
    remedies: tuple[Remedy, ...] = ()
    in_jvm: bool = False
    """The operator is native, but it hands this expression or UDF back to the JVM."""
    look_for: tuple[str, ...] = ()
    """Its names in Spark's plans: a Catalyst class, a function, a UDF or a table."""
    logged: int = 0
    """How many messages of driver logs name it. One query logs it at each planning."""
    logged_at: tuple[str, ...] = ()
    """`log:line` of the first such message in each log."""
    hidden: bool = False
    """It only showed when the query was planned with the remedies for other blockers."""
    under_stress: bool = False
    """It only showed in the runs of --stress."""
    unsettled: bool = False
    """In a forecast: the engine may well run it, but its data or the log cannot tell."""
    time_at_most_ms: int | None = None
    """Set if no timer tells it from another blocker in its stage, so that `time_ms` is a guess:
    its time if all that the two took together were its own."""
    start_up_ms: int | None = None
    """The part of `time_ms` that went to starting Python workers, or to stages with little data."""
    new: bool = False
    """There is a baseline, and it doesn't accept this blocker."""

    @property
    def mostly_start_up(self) -> bool:
        return 2 * (self.start_up_ms or 0) > (self.time_ms or 0)

    @property
    def ranked_ms(self) -> int:
        """What it is ranked by: a time that rests neither on a guess nor on start-up."""
        if self.mostly_start_up:
            return (self.time_ms or 0) - (self.start_up_ms or 0)
        return self.time_at_most_ms or self.time_ms or 0

    @property
    def key(self) -> tuple[str, str, bool, str]:
        """Equal for the same blocker in two queries. One operator can have several causes."""
        has_causes = self.kind == "operator" and self.subject not in SOURCES
        cause = _PARTICULARS.sub("", self.reason or "") if has_causes else ""
        return self.kind, self.subject, self.in_jvm, cause


class Recommendation(Struct, frozen=True, kw_only=True):
    """One set of settings for the whole workload, checked as a whole."""

    settings: dict[str, str]
    spark_before: int
    spark_after: int
    """Operators on Spark across all queries, without and with the settings."""
    gives_up: tuple[str, ...] = ()
    note: str | None = None
    checked_by: Literal["running", "planning"] = "running"
    results_compared: bool = False
    """Every query ran with exactly these settings, and gave the same answer."""
    check_with: str | None = None
    """Otherwise, the command that would compare the answers."""
