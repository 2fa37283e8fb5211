"""Which executions are not the user's queries: commands, and table formats' housekeeping."""

import re

from aqe_audit.plan import ADAPTIVE
from aqe_audit.plan.info import PlanInfo

WITHOUT_A_PLAN = "without a plan"
HOUSEKEEPING = "housekeeping"

_SOURCE = re.compile(r"(?!Execute ).*(?:Scan|Range|Relation)")
_CACHE_TABLE = re.compile(r"(?:Execute )?CacheTable")
_MOVES_DATA = re.compile(
    r"AsSelect|Insert|Merge|Update|Delete|SaveInto|Append|Overwrite|ReplaceData|Write|CacheTable"
)
_ICEBERG_TABLES = (
    r"(?:all_)?(?:entries|manifests|(?:data_|delete_)?files)"
    r"|metadata_log_entries|snapshots|partitions|history|refs"
)
# A user's table may be called `files` too, so Iceberg's need catalog.schema.table or a path first.
_METADATA_SCAN = re.compile(
    r"Delta (?:Table State|Table Checkpoint|Source Snapshot)|DeltaLogFileIndex|/\.hoodie/"
    # Delta's log actions and file lists, known by their first columns.
    r"|\[txn#\d+, ?add#\d+, ?remove#|\[path#\d+, ?partitionValues#\d+, ?size#"
    rf"|Scan (?:(?:[^\s.\[]+\.){{3,}}|[^\s\[]+/[^\s\[#]+#)(?:{_ICEBERG_TABLES})\["
)
_DELTA_STEP = re.compile(r"(?:Compute snapshot for version: \d+|Filtering files for query)$")
_WRITER = re.compile(
    r"(?P<JDBC>\.jdbc\.|\bJDBC(?:Relation|Table)\b)|(?P<Delta>\.sql\.delta\.|\bDelta(?:TableV2|\[))"
)
_ICEBERG_ACTION = "\norg.apache.iceberg.spark.actions."


def has_no_plan(root: PlanInfo) -> bool:
    """A command that holds no query, or a query that only shows a command's result."""
    if not root.children:
        return root.node_name != ADAPTIVE and not _SOURCE.match(root.node_name)
    node = root
    while len(node.children) == 1 and node.node_name != "CommandResult":
        node = node.children[0]
    return node.node_name == "CommandResult"


def is_local_result(root: PlanInfo) -> bool:
    """Rows that the driver already holds, which is how `show()` prints a command's result."""
    return root.node_name == "LocalTableScan"


def is_cache_table(root: PlanInfo) -> bool:
    return bool(_CACHE_TABLE.match(root.node_name))


def moves_data(root: PlanInfo) -> bool:
    """Whether it is a write, or a command that runs a query of its own."""
    top = root.children[0] if root.node_name == ADAPTIVE and root.children else root
    return "Join" not in top.node_name and bool(_MOVES_DATA.search(top.node_name))


def writer_in(text: str) -> str | None:
    """`Delta` or `JDBC`, by the first of their classes in a command's text or in a stack."""
    found = _WRITER.search(text)
    return found and found.lastgroup


def is_housekeeping(root: PlanInfo, description: str, stack: str) -> bool:
    """Whether Delta, Iceberg or Hudi ran it to read its own metadata."""
    if moves_data(root):
        return False
    if description.startswith("Delta: ") and _DELTA_STEP.search(description):
        return True
    if stack.startswith(_ICEBERG_ACTION, max(stack.find("\n"), 0)):
        return True
    pending = [root]
    while pending:
        node = pending.pop()
        if not node.children and not _METADATA_SCAN.search(node.simple_string):
            return False
        pending.extend(node.children)
    return True
