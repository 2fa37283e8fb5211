"""The one rule for writes: whether a statement may run, and whether it may run again.

A statement's kind comes from the classes of Spark's parsed plan. A class that is not listed here
counts as a write.
"""

import re
from collections.abc import Mapping
from enum import Enum, auto

from aqe_audit.live.worker.protocol import ParsedNode


class Kind(Enum):
    """From the least to the most that a statement can change."""

    QUERY = auto()
    LOOKUP = auto()
    """SHOW, DESCRIBE, EXPLAIN."""
    SETTING = auto()
    SESSION = auto()
    """It changes only the session: a temporary view, a cache, a variable, USE."""
    DEFINITION = auto()
    """CREATE or DROP, which changes the catalog and the warehouse and nothing else."""
    DATABASE_AT_LOCATION = auto()
    """CREATE DATABASE with a LOCATION, under which its tables are then stored."""
    TABLE_IN_WAREHOUSE = auto()
    """CREATE TABLE AS, in a file format and without a location."""
    WRITE = auto()
    """It stores the rows of a query: INSERT, MERGE, UPDATE, DELETE, any other CREATE TABLE AS."""
    SCRIPT = auto()
    """BEGIN ... END. It may hold anything, and Spark runs it while it analyses it."""
    UNKNOWN = auto()
    """It may hold a query or a write, and even analysing it may run it: EXECUTE IMMEDIATE.
    Or it calls something that may write: TRANSFORM, reflect."""
    OTHER_COMMAND = auto()
    """ALTER, TRUNCATE, LOAD, CALL, and the commands of extensions."""


class Action(Enum):
    RUN = auto()
    SKIP = auto()
    """The report names it. In a workload, the query beneath it is audited instead."""
    REFUSE = auto()


# Kinds that leave nothing behind when the session ends.
_READ_ONLY = {Kind.QUERY, Kind.LOOKUP, Kind.SETTING, Kind.SESSION}
_RUN_BY_ANALYSIS = {Kind.SCRIPT, Kind.UNKNOWN, Kind.OTHER_COMMAND}
HOLDS_A_QUERY = {Kind.TABLE_IN_WAREHOUSE, Kind.WRITE}
AUDITED = {Kind.QUERY, Kind.SCRIPT, Kind.UNKNOWN, *HOLDS_A_QUERY}

_CLASSES = {
    Kind.QUERY: r"Project|Filter|Aggregate|Sort|Distinct|(Global|Local)Limit|LimitAll|Offset|Except"
    r"|Intersect|\w*Join|Generate|Pivot|Unpivot|Sample|Repartition\w+|SubqueryAlias|LocalRelation"
    r"|WithWindowDefinition|ScriptTransformation|RelationTimeTravel|PipeOperator|Unresolved(Relation"
    r"|InlineTable|Having|Hint|Qualify|TableValuedFunction|TVFAliases|SubqueryColumnAliases)",
    Kind.LOOKUP: r"(Show|Describe|List)[A-Z]\w+|ExplainCommand",
    Kind.SETTING: r"SetCommand|ResetCommand",
    Kind.SESSION: r"SetCatalogAndNamespace|Set(Catalog|Namespace|Path)Command|CreateViewCommand"
    r"|CreateTempViewUsing|CacheTable(AsSelect)?|UncacheTable|ClearCacheCommand"
    r"|(Create|Set|Drop)Variable|(Create|Drop)FunctionCommand|Add(Jars|Files|Archives)Command"
    r"|Refresh(Table|Function|Resource)",
    Kind.DEFINITION: r"(Create|Drop)(Table|View|Namespace|Function)|CreateTableLike(Command)?"
    r"|CreateUserDefinedFunction(Command)?|CreateSQLFunctionCommand",
    Kind.WRITE: r"InsertInto(Statement|Dir)|UnresolvedInsert|OverwriteByExpression|UpdateTable"
    r"|DeleteFromTable|MergeIntoTable|DeltaMergeInto|(Create|Replace)TableAsSelect",
    Kind.SCRIPT: r"CompoundBody",
    Kind.UNKNOWN: r"\w*ExecuteImmediate\w*",
    # Spark 4 runs a procedure while it analyses the call.
    Kind.OTHER_COMMAND: r"Call\w*",
}
_FILE_FORMATS = ("parquet", "orc", "json", "csv", "text", "avro", "xml")


def kind_of(nodes: list[ParsedNode], settings: Mapping[str, str]) -> Kind:
    """`nodes` are the parts of one statement: several for a UNION or a multi-table INSERT."""
    return max((_kind_of(node, settings) for node in nodes), key=lambda kind: kind.value)


def _kind_of(node: ParsedNode, settings: Mapping[str, str]) -> Kind:
    if node.name == "CreateNamespace" and node.has_location:
        return Kind.DATABASE_AT_LOCATION
    if node.name == "CreateTableAsSelect" and not node.has_location:
        provider = node.provider or settings.get("spark.sql.sources.default", "parquet")
        return Kind.TABLE_IN_WAREHOUSE if provider.lower() in _FILE_FORMATS else Kind.WRITE
    listed = next(
        (kind for kind, names in _CLASSES.items() if re.fullmatch(names, node.name)), None
    )
    if listed is None or (listed is Kind.QUERY and node.is_command):
        return Kind.OTHER_COMMAND if node.is_command else Kind.UNKNOWN
    if node.explains and kind_of(node.explains, settings) in _RUN_BY_ANALYSIS:
        return Kind.OTHER_COMMAND
    return listed


def computes_rows(nodes: list[ParsedNode], kind: Kind) -> bool:
    """Whether running it runs a query, and analysing it does not."""
    stores_rows = kind is Kind.SESSION and re.fullmatch(r"CacheTable\w*|\w+Variable", nodes[0].name)
    return kind is Kind.QUERY or kind in HOLDS_A_QUERY or bool(stores_rows)


def with_side_effect(kind: Kind) -> Kind:
    """Neither the statement nor the query beneath it may be repeated."""
    return Kind.UNKNOWN if kind in AUDITED else Kind.OTHER_COMMAND


def has_temporary_catalog(settings: Mapping[str, str], scratch: str) -> bool:
    """Whether the catalog and the warehouse are deleted with the session's scratch folder."""
    warehouse = settings.get("spark.sql.warehouse.dir", "")
    return (
        settings.get("spark.sql.catalogImplementation", "").strip() != "hive"
        and not any(key.startswith("spark.sql.catalog.") for key in settings)
        and warehouse.startswith("file:")
        and scratch in warehouse
    )


def may_repeat(kind: Kind, *, temporary_catalog: bool) -> bool:
    """Whether a new session may run it again."""
    return kind in _READ_ONLY or (kind is Kind.DEFINITION and temporary_catalog)


def may_substitute(kind: Kind, *, temporary_catalog: bool) -> bool:
    """Whether something temporary may take the place of what a skipped statement would create."""
    return kind in HOLDS_A_QUERY or (kind is Kind.DATABASE_AT_LOCATION and temporary_catalog)


def action_for(
    kind: Kind, *, is_set_up: bool, temporary_catalog: bool, no_write: bool, in_matrix: bool
) -> Action:
    """`is_set_up`: it comes from --setup. `in_matrix`: each target runs the whole workload."""
    if may_repeat(kind, temporary_catalog=temporary_catalog):
        return Action.RUN
    if no_write:
        is_temporary = kind is Kind.TABLE_IN_WAREHOUSE and temporary_catalog
        return Action.RUN if is_temporary and is_set_up else Action.SKIP
    return Action.REFUSE if in_matrix else Action.RUN
