"""What each operator of a plain plan needs of an engine."""

import re
from collections.abc import Mapping
from functools import cache

from aqe_audit.analysis.forecast.data_types import element_of, fields_of, split_list
from aqe_audit.analysis.forecast.expressions import Expressions, need_of
from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.analysis.plans.relations import file_format, relation_name, table_format
from aqe_audit.engines.kinds import first_word
from aqe_audit.engines.support import ANY_TYPE, Need
from aqe_audit.plan import Family, Node

CUT = Need("what Spark cut from the plan's text")
COLUMN, PYTHON, FOREIGN = "Parquet column", "Python code", "other data source"
AFTER_SPARK = " from Spark's partial aggregate"
# Settings of Spark's that Comet reads, each with a pattern for the needs that it affects.
_SETTINGS = {
    "spark.sql.files.ignoreCorruptFiles=true": "Scan Parquet$",
    "spark.sql.files.ignoreMissingFiles=true": "Scan Parquet$",
    "spark.sql.parquet.enableVectorizedReader=false": "Scan Parquet$",
    "spark.sql.parquet.fieldId.read.enabled=true": "Scan Parquet$",
    "spark.sql.parquet.int96TimestampConversion=true": ".",
    "spark.sql.mapKeyDedupPolicy=last_win": "map_from_|str_to_map",
    "spark.sql.legacy.castComplexTypesToString.enabled=true": "cast to string",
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
_SIMPLE_TYPE = re.compile(r"(?<=[<,:])[a-z][\w ]*(?:\([\d,]+\))?(?=[,>])")
# Spark 4.1 reads the parts of a variant that a query uses as a struct with numbered fields.
_PARTS_OF_VARIANT = re.compile(r"(?<=:)struct<0:[^<>]*>")
_COLUMN = re.compile(r"[\[,] ?([^#]+)#(\d+)")
_METADATA = re.compile(r"file_(path|name|size|block_\w+|modification_time)|_(file|pos|partition)")
_METADATA_TABLE = re.compile(r"\.(snapshots|history|manifests|partitions|entries|\w*files)$")
_OTHER_FILE_SYSTEM = re.compile(r"Location: [^\[]*\[(?!file|hdfs|s3|gs|abfs)(\w+):")


class Needs:
    """`printed` is the plan as EXPLAIN FORMATTED prints it, which has what a node's line lacks."""

    def __init__(self, printed: str, settings: Mapping[str, str], expressions: Expressions) -> None:
        self._expressions = expressions
        self._settings = {
            setting: affected
            for setting, affected in _SETTINGS.items()
            if settings.get(setting.split("=")[0], "").strip().lower() == setting.split("=")[1]
        }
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
            its = self._of_step(step)
            needs[step] = its + [
                Need(setting)
                for setting, affected in self._settings.items()
                if any(re.match(affected, need.name) for need in its)
            ]
            if step.consumer is None and step.scope.key:
                subquery = step.scope.steps[0].node.detail.removeprefix("scalar-")
                expressions.columns[subquery] = expressions.last_alias
        if any(need.name.startswith("input_file_") for its in needs.values() for need in its):
            # Comet looks for these functions in the whole plan, and not only above each scan.
            for its in (needs[s] for s in needs if s.family == Family.SCAN):
                its += [Need(f"{its[0].name} with input_file_name")] * (its[0].name != FOREIGN)
        return needs

    def _of_step(self, step: PlanStep) -> list[Need]:
        name, text = step.kind.spark_name, step.node.detail
        if step.kind.role == "source":
            return [_source_need(step)]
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
        if name == "Generate":
            return [Need(name), *self._of_generator(text)]
        needs = self._in(text)
        order = [need for need in needs if need.name in ("ASC", "DESC")]
        if len(order) == 1 and (top or step.family == Family.SORT):
            needs = [*needs, order[0]._replace(name="only sort key")]
        return [Need(name), *needs]

    def _of_generator(self, text: str) -> list[Need]:
        """The last column that it adds holds the elements of its argument."""
        needs = self._expressions.needs(re.split(r"(?<=\)), (?:\[|true|false)", text)[0])
        if needs and needs[-1].name.endswith("explode"):
            for _, column in _COLUMN.findall(text)[-1:]:
                self._expressions.columns[column] = element_of(self._expressions.last_argument)
        return needs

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
        for item in split_list(functions):
            call, _, condition = item.partition(" FILTER (")
            needs += (*self._in(condition), *self._in(call))
            # The aggregate function is the outermost call, and so the last.
            for function in self._in(call)[-1:]:
                needs.append(function._replace(name=function.name + AFTER_SPARK))
                if keys == "[]":
                    needs.append(function._replace(name=f"{function.name} without GROUP BY"))
        results = ",".join(line for line in lines[2::3] if " AS " in line)
        return needs + (self._in(results) if lines[3:] else [CUT])

    def _of_scan(self, step: PlanStep) -> list[Need]:
        text = step.node.detail
        if "ReadSchema" in text and (not text.endswith(">") or "more field" in text):
            text = self._whole(step.kind.spark_name, text.partition("]")[0])
        columns = dict(_COLUMN.findall(text.partition("]")[0]))
        schema = _PARTS_OF_VARIANT.sub("variant", "".join(re.findall("struct<.*", text)[:1]))
        fields = fields_of(schema)
        self._expressions.columns |= {columns[n]: t for n, t in fields.items() if n in columns}
        if step.kind.spark_name == "BatchScan":
            reader = re.search(r"\] (\w+Scan)\b", step.node.detail)
            name = reader[1] if reader else "IcebergScan" if "groupedBy=" in text else "BatchScan"
            name += " of metadata" * bool(_METADATA_TABLE.search(step.node.name))
        else:
            stored_as = table_format(step) or relation_name(step) or file_format(step) or ""
            if stored_as != "Parquet":
                return [need_of(FOREIGN, stored_as) if stored_as else Need(FOREIGN)]
            name = "Scan Parquet"
        needs = [Need(name)]
        needs += [Need(f"{name} with dynamic pruning")] * ("dynamicpruning" in step.node.detail)
        hidden = (column for column in columns if column not in fields)
        if any(map(_METADATA.fullmatch, hidden)):
            needs.append(Need(f"{name} with metadata columns"))
        if "_tmp_metadata_row_index" in columns:
            needs.append(Need(f"{name} with row indexes"))
        if name == "Scan Parquet":
            needs += (need_of(COLUMN, kind) for kind in sorted({*_SIMPLE_TYPE.findall(schema)}))
            needs += (Need(f"{name} on {s}") for s in _OTHER_FILE_SYSTEM.findall(step.node.detail))
            needs += [CUT] * (not text)
        return needs


def _source_need(step: PlanStep) -> Need:
    if step.empty or step.family == Family.CACHE:
        return Need("empty input" if step.empty else "InMemoryTableScan")
    name = re.split(r"[^\w ]", step.node.name)[0].strip()
    return Need(name if re.fullmatch(_OWN_SOURCES, name) else FOREIGN)


def join_need(join: Node) -> Need:
    """Such as `BroadcastHashJoin LeftAnti BuildRight with a condition`."""
    words, text = [first_word(join.name)], join.detail
    if kind := _JOIN.search(text):
        words += [kind[1], *re.findall("Build(?:Left|Right)", text)[:1]]
        words += ["with a condition"] * ("#" in text[kind.end() :])
    # In any other join a last `true` is the condition.
    is_null_aware = words[0] == "BroadcastHashJoin" and text.endswith(", true")
    return Need(" ".join(words) + " null-aware" * is_null_aware)
