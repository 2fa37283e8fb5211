"""What `forecast` adds to a report. Field names are the JSON keys: only add, with defaults."""

from typing import Literal

from msgspec import Struct

Outlook = Literal["native", "partial", "unknown"]


class ApplicationForecast(Struct, frozen=True, kw_only=True):
    """All runs of one job. The shares are of its time on plain Spark, from 0 to 1."""

    name: str
    runs: int = 1
    task_ms: int | None = None
    native_time_share: float | None = None
    """The share of `task_ms` in operators that the engine would run with its stock settings."""
    with_settings: float | None = None
    """The same with `settings`."""
    wall_ms: int | None = None
    """From the start of each application to its end."""
    wall_share: float | None = None
    """The share of `wall_ms` that would be native with `settings`. It limits the speed-up."""
    settings: dict[str, str] = {}
    """Known remedies for its blockers. None can change results, and none was tried."""
    next_command: str | None = None
    """Null where too little would be native to be worth a try."""


class Forecast(Struct, frozen=True, kw_only=True):
    """With this, a report's blockers, counts and plans are forecast too."""

    engine: str
    applications: tuple[ApplicationForecast, ...] = ()
    """In the order of the task time that would be native."""
