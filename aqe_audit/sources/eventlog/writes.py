"""Which tables and folders a command's applications wrote, by their event logs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aqe_audit.plan import ADAPTIVE
from aqe_audit.plan.info import PlanInfo
from aqe_audit.sources.eventlog import events, kinds, plans
from aqe_audit.sources.faults import DamagedError
from aqe_audit.sources.inputs import Input
from aqe_audit.sources.streams import as_file

_FILES = re.compile(
    r"InsertIntoHadoopFsRelationCommand (?P<place>\w+:/.*?), (?:\[[^\]]*\], )?(?:true|false), "
    r"(?:.*?\b(?P<format>Parquet|ORC|CSV|JSON|Text|Avro), )?"
)
_CSV_OPTION = re.compile(r"\b(header|sep|delimiter|quote|escape|encoding)=(.+?)(?=, \w+=|\], )")
_HIVE_TABLE = re.compile(r"InsertIntoHiveTable ((?:`[^`]+`\.?)+)")
_CREATED = re.compile(r"TableAsSelect (?P<catalog>[\w.]+)@\w+, (?P<name>(?:`[^`]*`|[^`,])+),")
_LOCATION = re.compile(r"TableSpec\(.*?\),Map\(.*?\),Some\((.+?)\),")
_ICEBERG = re.compile(r"\bIcebergWrite\(table=([^,]+),")
_ICEBERG_ROWS = re.compile(r"Scan (\S+?) ?\[[^\]]*\b_file#")
_DELTA = re.compile(
    r"\ADeltaTableV2\([^,]*,([^,]+),|DeltaDataSource@\w+, \[(?:.*?, )?path=(.+?)(?:, [\w.]+=|\], )"
    r"|\bDelta\[version=-?\d+, (.+?)\]"
)
_DELTA_LOG = re.compile(r"Delta Table State #\d+ - (.+?)/_delta_log")
# Delta prints only the end of a long path.
_CUT = "... "
_COMMANDS_ARGUMENTS = re.compile(r"^\(2\) \w+\nArguments: (.*)", re.MULTILINE)
_JDBC_TABLE = re.compile(r"\bdbtable=([^,\]]+)")
_WRITES_NO_ROWS = re.compile(r"CacheTable|NoopWrite|^DeleteFromTable|ForeachWrite")
_CATALOG = re.compile(r"spark\.sql\.catalog\.([^.]+)")


@dataclass(frozen=True)
class Target:
    name: str
    """As a person knows it."""
    format: str | None = None
    """A data source that reads the path `place`, or `table` for a name. Without one, none can."""
    place: str = field(default="", compare=False)
    options: tuple[tuple[str, str], ...] = field(default=(), compare=False)


class Writes:
    """Give it each application's log to `read`."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.rounds = self.collects = False
        """Whether any query rounds a number, and whether any collects values into a list."""
        self._targets: list[Target] = []
        self._delta_paths: set[str] = set()

    @property
    def targets(self) -> list[Target]:
        """Each once, in the order of their first writes."""
        return list(dict.fromkeys(map(self._with_whole_path, self._targets)))

    def read(self, log: Input) -> None:
        statements: dict[int, list[Target]] = {}
        # The audit of the same log reports any damage.
        with suppress(DamagedError, *events.MALFORMED):
            for line in (line for file in log.files for line in as_file(file.content())):
                kind = events.kind_of(line)
                if kind == "SparkListenerEnvironmentUpdate":
                    self.settings |= events.decode(line, events.EnvironmentUpdate).settings
                elif kind == "SparkListenerSQLExecutionStart":
                    self._execution(events.decode(line, events.ExecutionStart), statements)
                elif kind.endswith("QueryProgressEvent"):
                    sink = events.decode(line, dict[str, Any])["progress"]["sink"]["description"]
                    self._targets += (
                        [] if "ForeachBatch" in sink else [Target(f"the stream to {sink}")]
                    )
                elif kind == "SparkListenerStageCompleted" and b"at SparkHadoopWriter" in line:
                    self._targets.append(Target("what an RDD saved"))
        for found in statements.values():
            # A command may leave it to a query of its own to name the target.
            self._targets += [each for each in found if each.format][:1] or found[:1]

    def _execution(self, start: events.ExecutionStart, statements: dict[int, list[Target]]) -> None:
        self.settings |= start.modified_configs or {}
        printed = events.decode(start.physical_plan_description, str)
        self._delta_paths.update(_DELTA_LOG.findall(printed))
        root = start.spark_plan_info
        if not kinds.is_housekeeping(root, start.description or "", start.details or ""):
            self.rounds |= bool(re.search(r"\bb?round\(", printed))
            self.collects |= bool(re.search(r"\bcollect_(list|set)\(", printed))
        top = root.children[0] if root.node_name == ADAPTIVE and root.children else root
        is_write = kinds.moves_data(root) or top.node_name == "IcebergCommit"
        if is_write and not _WRITES_NO_ROWS.search(top.simple_string):
            statement = (
                start.execution_id if start.root_execution_id is None else start.root_execution_id
            )
            statements.setdefault(statement, []).append(_target(top, printed, self.settings))

    def _with_whole_path(self, target: Target) -> Target:
        end = target.place.removeprefix(_CUT)
        if end == target.place:
            return target
        paths = [path for path in self._delta_paths if path.endswith(end)]
        return _at("delta", paths[0]) if len(paths) == 1 else Target(target.name)


def written_by(command: events.ExecutionStart, settings: Mapping[str, str]) -> str | None:
    """The table or the path that a command writes, if the log tells."""
    printed = plans.printed_plans(command.physical_plan_description, command, with_first=False)
    name = _target(command.spark_plan_info, printed, settings).name
    return None if name.startswith("what ") else name.removeprefix("the JDBC table ")


def _target(top: PlanInfo, printed: str, settings: Mapping[str, str]) -> Target:
    text = top.simple_string
    if files := _FILES.search(text):
        options = _CSV_OPTION.findall(text) if files["format"] == "CSV" else ()
        return _at(files["format"] and files["format"].lower(), files["place"], tuple(options))
    if hive := _HIVE_TABLE.search(text):
        return _table(hive[1].replace("`", ""))
    if created := _CREATED.search(text):
        return _created(created["catalog"], created["name"], text, settings)
    if iceberg := _ICEBERG.search(text):
        return _table(iceberg[1])
    if "org.apache.iceberg" in text:
        for rows in filter(None, (_ICEBERG_ROWS.search(n.simple_string) for n in _nodes(top))):
            return _table(rows[1])
    arguments = found[1] if (found := _COMMANDS_ARGUMENTS.search(printed)) else ""
    is_command = top.node_name.startswith("Execute ")
    if delta := _DELTA.search(arguments if is_command else text.partition(" ")[2]):
        return _at("delta", next(filter(None, delta.groups())))
    if jdbc := _JDBC_TABLE.search(arguments):
        return Target(f"the JDBC table {jdbc[1]}")
    return Target(f"what {top.node_name.removeprefix('Execute ')} wrote")


def _created(catalog_class: str, name: str, text: str, settings: Mapping[str, str]) -> Target:
    """The plan names the catalog only by its class."""
    if catalog_class.endswith(".DeltaCatalog"):
        schema, _, table = name.replace("`", "").partition(".")
        if schema == "delta" and "/" in table:
            return _at("delta", table)
        if location := _LOCATION.search(text):
            return _at("delta", location[1])
        if settings.get("spark.sql.catalogImplementation") != "hive":
            # The in-memory catalog has ended with the application.
            warehouse = settings.get("spark.sql.warehouse.dir", "spark-warehouse").rstrip("/")
            folder = warehouse if schema == "default" else f"{warehouse}/{schema.lower()}.db"
            return _at("delta", f"{folder}/{table.lower()}")
    keys = (_CATALOG.fullmatch(key) for key, value in settings.items() if value == catalog_class)
    catalogs = [key[1] for key in keys if key]
    return _table(f"{catalogs[0]}.{name}") if len(catalogs) == 1 else Target(name)


def _table(name: str) -> Target:
    return _at("iceberg", name) if "/" in name else Target(name, "table", name)


def _at(format: str | None, place: str, options: tuple[tuple[str, str], ...] = ()) -> Target:
    path = re.sub("^file:(//)?", "", place).rstrip("/")
    return Target(path.removeprefix(f"{Path.cwd()}/"), format, place, options)


def _nodes(root: PlanInfo) -> Iterator[PlanInfo]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += node.children
