"""What a log says about its application as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aqe_audit.engines import ENGINES, Engine, engine_from_plan, engine_from_settings
from aqe_audit.plan import Environment, Node
from aqe_audit.redaction import SECRETS
from aqe_audit.sources.eventlog.events import EnvironmentUpdate

_CLASS_PATH = "spark.driver.extraClassPath"
_STAGE_TOTALS = "spark.eventLog.includeTaskMetricsAccumulators"


@dataclass
class Application:
    id: str | None = None
    spark: str | None = None
    engine: Engine | None = None
    engine_version: str | None = None
    configured: bool = False
    """Whether its settings or a build event name the engine, rather than only its plans."""
    started: bool = False
    ended: bool = False
    databricks: bool = False
    last_time: float | None = None
    """The time of the latest event that was read, in seconds since the epoch."""
    task_ms: int = 0
    """Of all its stages, also those of no query."""
    stages_have_times: bool = True
    """Whether a stage's event has its run time. If not, it is summed from the tasks' events."""
    settings: Mapping[str, str] | None = None

    @property
    def environment(self) -> Environment:
        return Environment(
            self.spark, self.engine.name if self.engine else None, self.engine_version
        )

    @property
    def complete(self) -> bool:
        """Whether the log reaches its end. Databricks stops a cluster without writing one."""
        return self.ended or self.databricks

    def settings_with(self, changed: Mapping[str, str]) -> Mapping[str, str] | None:
        """The application's settings with the changed ones, or None if the log lacks them."""
        return None if self.settings is None else {**self.settings, **changed}

    def saw_time(self, milliseconds: int) -> None:
        if 0 < milliseconds < 2**53:
            self.last_time = max(self.last_time or 0, milliseconds / 1000)

    def saw_settings(self, event: EnvironmentUpdate) -> None:
        SECRETS.learn(event.settings)
        self.settings = event.settings
        self.stages_have_times = event.settings.get(_STAGE_TOTALS, "").strip().lower() != "false"
        found = engine_from_settings(event.settings)
        if found and found[1] is None:
            # A jar in Spark's own folder is named by no setting.
            jar_name = found[0].jar_name
            jars = [path for path in event.class_path if jar_name and jar_name.search(path)]
            class_path = ":".join([event.settings.get(_CLASS_PATH, ""), *jars])
            found = engine_from_settings({**event.settings, _CLASS_PATH: class_path})
        if found:
            self.engine, self.configured = found[0], True
            self.engine_version = self.engine_version or found[1]

    def saw_build(self, engine: Engine, event: Mapping[str, Any]) -> None:
        """Take the version from a build event, whose first table describes the engine itself."""
        self.engine, self.configured = engine, True
        table = next((value for value in event.values() if isinstance(value, dict)), {})
        for key, value in table.items():
            if key.lower() in ("version", f"{engine.name} version") and isinstance(value, str):
                self.engine_version = value or self.engine_version

    def saw_plan(self, plan: Node) -> None:
        """Once one plan shows an engine, later plans without it are on Spark and not unknown."""
        self.engine = self.engine or engine_from_plan(plan)


def engine_of_build_event(kind: str) -> Engine | None:
    engines = (engine for engine in ENGINES.values() if engine.build_event)
    return next((engine for engine in engines if kind.endswith(str(engine.build_event))), None)
