"""What a leaf reads: its table, its columns, and for a cache, the plan inside."""

import re
from collections.abc import Iterable

from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.engines import Engine, kind_of
from aqe_audit.plan import Family, Node

_CACHE_NAME = re.compile(r"In-memory table (.+?)(?: ?\[|, |$)")
_OUTPUT = re.compile(r"\[([^\[\]#]*#[^\[\]]*)\]")
_COLUMN = re.compile(r"(?:^|,)\s*([^#]*)#(\w+)")
# A V1 data source prints its relation object, with all its fields, and then any table's name.
_RELATION = re.compile(r"Scan (?:[\w$]+\.)*+(?:\w+\$)*+(\w+Relation(?:V\d)?)(?:$|[(@ ])")
_TABLE_AFTER_RELATION = re.compile(r"(?:\)|@\w+|Relation) ([\w`]+(?:\.[\w`]+)+)$")
# These formats print as Parquet scans, and only their file index tells them apart.
_TABLE_FORMAT = re.compile(
    r"Location: (?:(?P<Delta>Tahoe|\w*Delta|CdcAdd)|(?P<Hudi>Hoodie))\w*FileIndex"
)
# An engine's own node for a V2 scan lacks the table's name, but keeps the source's description.
_DESCRIBED_TABLE = re.compile(
    r"Iceberg\w*\(table=([^\s,)]+)|(?<!\S)([^\s,]+) (?:\(branch=[^)]*\) )?\[filters="
    r"|PaimonScan: \[([^\]\s]+)\]"
)
_LABEL_COLUMNS = 6
FORMATS = {
    name.lower(): name
    for name in ("Parquet", "JSON", "CSV", "ORC", "Text", "Avro", "XML", "Hive", "Iceberg", "Delta")
}


def output(leaf: PlanStep) -> list[tuple[str, str]]:
    """Name and expression id of each column. Spark cuts long lists short."""
    found = _OUTPUT.search(leaf.node.detail, 0, 4_000)
    return _COLUMN.findall(found[1]) if found else []


def table_name(leaf: PlanStep) -> str | None:
    """The name of a catalog table or a named cache. Paths are no names: they hold dates."""
    if leaf.family == Family.CACHE:
        found = _CACHE_NAME.search(leaf.node.name) or _CACHE_NAME.search(leaf.node.detail[:400])
        name = found[1] if found else ""
    elif relation_name(leaf):
        found = _TABLE_AFTER_RELATION.search(leaf.node.name[-400:])
        name = found[1] if found else ""
    elif leaf.family != Family.SCAN:
        return None
    elif found := _DESCRIBED_TABLE.search(leaf.node.detail, 0, 20_000):
        name = found[found.lastindex or 0]
    else:
        words = [word for word in leaf.node.name.split()[1:] if not word.startswith("[")]
        # The first word is the format, except in a V2 scan of a catalog table.
        name = words[-1] if len(words) > 1 or (words and "." in words[0]) else ""
    return None if "/" in name else short_name(name) or None


def short_name(table: str) -> str:
    return table.replace("`", "").removeprefix("spark_catalog.").removeprefix("default.")


def relation_name(leaf: PlanStep) -> str | None:
    """The class of the V1 relation that a scan reads files through, such as DeltaCDFRelation."""
    found = _RELATION.match(leaf.node.name, 0, 400) if leaf.family == Family.SCAN else None
    return found[1] if found else None


def file_format(scan: PlanStep) -> str | None:
    words = (word.lower() for word in scan.node.name.split()[1:3])
    return next((FORMATS[word] for word in words if word in FORMATS), None)


def table_format(scan: PlanStep) -> str | None:
    found = _TABLE_FORMAT.search(scan.node.detail, 0, 20_000)
    return found.lastgroup if found else None


def leaves(steps: Iterable[PlanStep]) -> list[PlanStep]:
    return [step for step in steps if step.kind.role == "source" or step.family == Family.SCAN]


def cached_plan(scan: PlanStep, engine: Engine | None) -> Node | None:
    """The plan that fills the cache, where the source shows it."""
    node = scan.node
    while kind_of(node, engine).family == Family.CACHE or node.name == "InMemoryRelation":
        below = [c for c in node.children if "subquery" not in kind_of(c, engine).family]
        if not below:
            return None
        node = below[0]
    return node


def cache_label(scan: PlanStep, engine: Engine | None) -> str | None:
    """A cache's name; an unnamed one is called after the tables and columns that it holds."""
    if name := table_name(scan):
        return name
    plan = cached_plan(scan, engine)
    inner = leaves(Outline(plan, engine).main.steps) if plan else []
    inner = [leaf for leaf in inner if leaf.family != Family.REUSE]
    tables = sorted({table_name(leaf) or _plain_name(leaf) for leaf in inner})
    columns = list(dict.fromkeys(name for leaf in inner or [scan] for name, _ in output(leaf)))
    if len(columns) > _LABEL_COLUMNS:
        columns[_LABEL_COLUMNS:] = ["..."]
    return "+".join(tables) + (f"({', '.join(columns)})" if columns else "") or None


def _plain_name(leaf: PlanStep) -> str:
    if relation_name(leaf):
        # Baselines know an unnamed cache by this label.
        return "local"
    words = [word for word in leaf.node.name.split()[1:] if word.isalnum()]
    return words[0] if leaf.family == Family.SCAN and words else leaf.family
