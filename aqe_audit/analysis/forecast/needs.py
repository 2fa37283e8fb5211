"""What each operator of a plain plan needs of an engine."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from aqe_audit.analysis.forecast.expressions import Expressions, need_of, type_name
from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.analysis.plans.relations import file_format, relation_name, table_format
from aqe_audit.engines.kinds import first_word
from aqe_audit.engines.support import ANY_TYPE, Need
from aqe_audit.plan import Family, Node

CUT = Need("what Spark cut from the plan's text")
COLUMN, PYTHON, FOREIGN = "Parquet column", "Python code", "other data source"
AFTER_SPARK = " from Spark's partial aggregate"
SCAN_SETTINGS = {
    "spark.sql.files.ignoreCorruptFiles": "true",
    "spark.sql.files.ignoreMissingFiles": "true",
    "spark.sql.parquet.enableVectorizedReader": "false",
    "spark.sql.parquet.fieldId.read.enabled": "true",
    "spark.sql.parquet.int96TimestampConversion": "true",
}

_OWN_SOURCES = "Range|LocalTableScan|Scan (ExistingRDD|OneRowRelation)"
_LABELS = re.compile(r"^(?:Input|Aggregate Attributes)\b.*\n|^[\w ]+(?:\[\d+\])?: ", re.MULTILINE)
_MORE_FIELDS = re.compile(r"\.\.\. \d+ more (?:field|char)")
_CUT_MARK = "... 1 more field"
_AGGREGATE = re.compile(r"\(keys?=(\[.*\]), functions=(\[.*\])")
_TOP_N = re.compile(r"\(limit=(-?\d+).*?, orderBy=(.*), output=.*")
_JOIN = re.compile(
    r"(?:^|(?<=\]), |(?<=Left), |(?<=Right), )"
    r"(Inner|Cross|\w+Outer|Left(?:Semi|Anti|Single)|ExistenceJoin)\b(?:\(\w+#\d+\))?"
)
_MODES = re.compile(r"\b(partial(?=_)|merge(?=_)|distinct(?= ))")
_FIELD = re.compile(r"(`[^`]*`|[^<>,:]+):|(\w[\w ]*(?:\([\d,]+\))?)|([<>])")
_COLUMN = re.compile(r"[\[,] ?([^#]+)#(\d+)")
_METADATA = re.compile(r"file_(path|name|size|block_\w+|modification_time)|_(file|pos|partition)")
_METADATA_TABLE = re.compile(r"\.(snapshots|history|manifests|partitions|entries|\w*files)$")
_OTHER_FILE_SYSTEM = re.compile(r"Location: [^\[]*\[(?!file|hdfs|s3|gs|abfs)(\w+):")


class Needs:
    """`printed` is the plan as EXPLAIN FORMATTED prints it, which has what a node's line lacks."""

    def __init__(
        self, printed: str, settings: Mapping[str, str], return_type: Callable[[Need], str]
    ) -> None:
        self._expressions = Expressions(return_type)
        self._settings = [
            f"{key}={value}"
            for key, value in SCAN_SETTINGS.items()
            if settings.get(key, "").strip().lower() == value
        ]
        self._printed = printed
        # Wide projections often start alike, and then each gets the text of them all.
        self._in = cache(self._read)
        self._texts: dict[str, dict[str, str]] = {}

    def of(self, plan: Outline) -> dict[PlanStep, list[Need]]:
        """Inputs come first, since they give the columns their types."""
        steps = (step for step in reversed(plan.steps) if step.kind.role in ("operator", "source"))
        needs, expressions = {}, self._expressions
        for step in (step for step in steps if step.family != Family.REUSE):
            expressions.last_alias = ANY_TYPE
            needs[step] = self._of_step(step)
            if step.consumer is None and step.scope.key:
                expressions.columns[step.scope.steps[0].node.detail] = expressions.last_alias
        return needs

    def _of_step(self, step: PlanStep) -> list[Need]:
        name, text = step.kind.spark_name, step.node.detail
        if step.kind.role == "source":
            if step.empty or step.family == Family.CACHE:
                return [Need("empty input" if step.empty else "InMemoryTableScan")]
            name = re.split(r"[^\w ]", step.node.name)[0].strip()
            return [Need(name if re.fullmatch(_OWN_SOURCES, name) else FOREIGN)]
        if step.family == Family.SCAN:
            return self._of_scan(step)
        if step.family == Family.PYTHON:
            # Spark 4.1's @arrow_udf is evaluation type 250.
            return [Need("arrow_udf" if text.endswith(", 250") else PYTHON)]
        if step.family == Family.BROADCAST:
            return [Need(name)]
        if step.family == Family.AGGREGATE and (parts := _AGGREGATE.match(text)):
            return self._of_aggregate(name, parts[1], parts[2])
        if step.family == Family.JOIN and (kind := _JOIN.search(text)):
            keys, rest = text[: kind.start()], text[kind.end() :]
            needs = [join_need(step.node), *[Need("skewed join")] * ("skew=" in step.node.name)]
            return needs + self._expressions.needs(f"{name}_key({keys}) {rest}")
        if top := _TOP_N.match(text):
            text = self._whole(name, f"{top[1]},{top[2]}") or text + _CUT_MARK
        elif _MORE_FIELDS.search(text):
            text = self._whole(name, text) or text
        if step.family == Family.PROJECT and " AS " not in text and "..." not in text:
            return [Need(name)]
        needs = self._in(text)
        order = [need for need in needs if need.name in ("ASC", "DESC")]
        if len(order) == 1 and (top or step.family == Family.SORT):
            needs = [*needs, Need("only sort key", order[0].types)]
        return [Need(name), *needs]

    def _read(self, text: str) -> list[Need]:
        return [*self._expressions.needs(text), *[CUT] * bool(_MORE_FIELDS.search(text))]

    def _whole(self, name: str, start: str) -> str:
        """The text of the operators of this name that start like this one. Empty without any."""
        if name not in self._texts:
            blocks = re.findall(rf"\n\(\d+\) {name}\b.*\n((?:.+\n)+)", f"\n{self._printed}")
            texts = (_LABELS.sub("", body) for body in dict.fromkeys(blocks))
            self._texts[name] = {text: text.replace(" ", "") for text in texts}
        start = _MORE_FIELDS.split(start)[0].replace(" ", "")
        return ",".join(text for text, bare in self._texts[name].items() if bare.startswith(start))

    def _of_aggregate(self, name: str, keys: str, functions: str) -> list[Need]:
        """Only EXPLAIN FORMATTED shows what it computes from its functions' results."""
        lines = self._whole(name, f"{keys}\n{functions}").split("\n")
        keys, functions = lines[:2] if lines[3:] else (keys, functions)
        modes = sorted(set(_MODES.findall(functions))) or ["final"]
        needs = [Need(name), Need(f"{' and '.join(modes)} aggregate")]
        needs += [Need("aggregate with FILTER")] * (" FILTER (WHERE " in functions)
        needs += self._in(f"group_key({keys})")
        for item in _items(functions):
            call, _, condition = item.partition(" FILTER (")
            needs += (*self._in(condition), *self._in(call))
            # The aggregate function is the outermost call, and so the last.
            for function, types in self._in(call)[-1:]:
                needs += [Need(f"{function} without GROUP BY", types)] * (keys == "[]")
                needs.append(Need(function + AFTER_SPARK, types))
        results = ",".join(line for line in lines[2::3] if " AS " in line)
        return needs + (self._in(results) if lines[3:] else [CUT])

    def _of_scan(self, step: PlanStep) -> list[Need]:
        text = step.node.detail
        if step.kind.spark_name == "BatchScan":
            reader = re.search(r"\] (\w+Scan)\b", text)
            name = reader[1] if reader else "IcebergScan" if "groupedBy=" in text else "BatchScan"
            name += " of metadata" * bool(_METADATA_TABLE.search(step.node.name))
        else:
            stored_as = table_format(step) or relation_name(step) or file_format(step) or ""
            if stored_as != "Parquet":
                return [Need(FOREIGN, (stored_as,) if stored_as else ())]
            name = "Scan Parquet"
        needs = [Need(name), *[Need(f"{name} with dynamic pruning")] * ("dynamicpruning" in text)]
        listed = text.partition("]")[0]
        if "ReadSchema" in text and (not text.endswith(">") or "more field" in text):
            text = self._whole(step.kind.spark_name, listed)
            listed = text.partition("]")[0]
        columns = dict(_COLUMN.findall(listed))
        fields, nested = _schema(text.partition("struct<")[2].partition("\n")[0])
        self._expressions.columns |= {columns[n]: t for n, t in fields.items() if n in columns}
        hidden = (column for column in columns if column not in fields)
        if any(map(_METADATA.fullmatch, hidden)):
            needs.append(Need(f"{name} with metadata columns"))
        if "_tmp_metadata_row_index" in columns:
            needs.append(Need(f"{name} with row indexes"))
        if name == "Scan Parquet":
            needs += (need_of(COLUMN, kind) for kind in sorted({*fields.values(), *nested}))
            needs += (Need(f"{name} with {setting}") for setting in self._settings)
            needs += (Need(f"{name} on {s}") for s in _OTHER_FILE_SYSTEM.findall(step.node.detail))
            needs += [CUT] * (not text)
        return needs


def join_need(join: Node) -> Need:
    """Such as `BroadcastHashJoin LeftAnti BuildRight with a condition`."""
    words, text = [first_word(join.name)], join.detail
    if kind := _JOIN.search(text):
        words += [kind[1], *re.findall("Build(?:Left|Right)", text)[:1]]
        words += ["with a condition"] * ("#" in text[kind.end() :])
    # In any other join a last `true` is the condition.
    is_null_aware = words[0] == "BroadcastHashJoin" and text.endswith(", true")
    return Need(" ".join(words) + " null-aware" * is_null_aware)


def _items(listed: str) -> list[str]:
    items, depth = [""], 0
    for piece in re.split(r"([(),])", listed):
        depth += (piece == "(") - (piece == ")")
        if piece == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += piece
    return items


def _schema(text: str) -> tuple[dict[str, str], set[str]]:
    """The type of each column, and the simple types inside arrays, maps and structs."""
    fields: dict[str, str] = {}
    nested: set[str] = set()
    name, depth = "", 0
    for label, kind, bracket in _FIELD.findall(text):
        depth += (bracket == "<") - (bracket == ">")
        if label and not depth:
            name = label.strip("`")
        else:
            fields[name] = fields.get(name, "") + kind + bracket
            nested |= {type_name(kind)} - {"", "array", "map", "struct"}
    return {name: type_name(kind.rstrip(">")) for name, kind in fields.items() if name}, nested
