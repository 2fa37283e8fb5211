"""What `tune` found. Field names are the JSON keys: only add, with defaults."""

from typing import Literal

from msgspec import Struct

from aqe_audit.report.blockers import Remedy
from aqe_audit.report.ratio import Ratio

TrialOutcome = Literal["ok", "failed", "rows-differ"]
TuningVerdict = Literal["faster", "no-gain", "unclear", "differs", "fails"]
LEAST_GAIN = 1.1
"""The ratio that `no-gain` rules out."""


class Trial(Struct, frozen=True, kw_only=True):
    """All timed runs of the command under one set of settings, on the engine or on plain Spark."""

    settings: dict[str, str] = {}
    engine: bool
    wall_ms: tuple[int, ...]
    outcome: TrialOutcome
    note: str | None = None
    """Why it failed, or what each setting that it tried did to the queries that it changed."""


class Output(Struct, frozen=True, kw_only=True):
    """A table or a folder that the command writes."""

    target: str
    same: bool | None = None
    """Whether it holds the same values as after plain Spark. Null if that could not be settled."""
    left_out: tuple[str, ...] = ()
    """The columns that differ between two runs on plain Spark too, and so were not compared."""
    note: str | None = None
    """How it differs, or why it could not be compared."""


class Tuning(Struct, frozen=True, kw_only=True):
    """Times are geometric means of the whole command's time, and null where no run succeeded."""

    verdict: TuningVerdict = "unclear"
    ratio: Ratio | None = None
    """Of `spark_samples` over `confirming_samples`."""
    spark_samples: tuple[int, ...] = ()
    confirming_samples: tuple[int, ...] = ()
    """The runs with `candidate` that began once it had been chosen."""
    more_runs: int | None = None
    """About how many more would settle a ratio that is unclear."""
    outputs: tuple[Output, ...] = ()
    candidate: tuple[Remedy, ...] = ()
    """The best settings that were found, whatever the verdict. With none, the stock engine."""
    check_with: str | None = None
    """The `aqe-audit run` command that compares each query's answer under `candidate`."""
    spark_ms: int | None = None
    stock_ms: int | None = None
    tuned_ms: int | None = None
    """With `settings`. Null if there are none."""
    engine_helps: bool | None = None
    """Whether the verdict is `faster`. Null if no time could be compared."""
    conclusive: bool = False
    """Whether the verdict is `faster` or `no-gain`."""
    settings: dict[str, str] = {}
    """Those of `candidate` if the verdict is `faster`, to add to the stock engine's."""
    kept: tuple[Remedy, ...] = ()
    """The same settings, each with what it saved and what it gives up."""
    trials: tuple[Trial, ...] = ()
    untried: tuple[Remedy, ...] = ()
    """Those that can change results or cannot spill, and those for which no run was left."""
    writes_compared: int = 0
    """How many of `outputs` were compared."""
