"""Probes for every built-in function, made from the examples in Spark's own help for it."""

import re
from collections.abc import Iterator

from probes import ELEMENTS, GROWING_AND_SLIDING, NUMBERS, TYPES, Probe
from py4j.protocol import Py4JJavaError

_EXAMPLE = re.compile(r"> SELECT (\w+)\((.*?)\)( FROM .*)?;")
_PIECE = re.compile(r"""'(?:\\.|[^'])*'|"[^"]*"|.""")
_ANSI_FIELD = re.compile("failOnError|evalMode|evalContext|ansiEnabled")
_EXAMPLES_TRIED = 3
_COLUMN_OF_TYPE = {kind: name for name, kind in TYPES.items()}
_COLLECTIONS = (*ELEMENTS, "map", "numbered", "string")
_COLUMN = re.compile(r"\b([abc])_([a-z]+)\b")
# The types that are worth trying, by the group that Spark's help puts a function in.
_TYPES_OF_GROUP = {
    **dict.fromkeys(("string", "url", "xml", "csv", "misc", "variant"), ("string", "binary")),
    **dict.fromkeys(("sketch", "st", "window"), ()),
    **dict.fromkeys(("math", "bitwise"), NUMBERS),
    **dict.fromkeys(("array", "map", "collection", "lambda", "generator"), _COLLECTIONS),
    "datetime": ("date", "timestamp", "ntz", "string", "bigint"),
}
# Aggregates that are common enough to be tried in every position with every type.
_COMMON = ("sum", "avg", "min", "max", "count")


def of_functions(spark) -> Iterator[Probe]:
    jvm, registry = spark._jvm, spark._jsparkSession.sessionState().functionRegistry()
    for name in sorted(row[0] for row in spark.sql("SHOW SYSTEM FUNCTIONS").collect()):
        found = registry.lookupFunction(
            jvm.org.apache.spark.sql.catalyst.FunctionIdentifier(name, jvm.scala.Option.empty())
        )
        if found.isEmpty():
            continue
        info = found.get()
        ansi_matters = _has_ansi_mode(jvm, info.getClassName())
        calls = list(_calls(spark, name, info.getExamples()))
        # An alias of a function often prints under its own name, so it is tried like any other.
        retyped = [each for call in calls[:2] for each in _retyped(call, info.getGroup())]
        computed = [_COLUMN.sub(r"coalesce(\g<0>, c_\2)", call) for call in calls[:2]]
        for call in dict.fromkeys((*calls, *computed, *retyped)):
            places = ["{} FROM t"]
            if info.getGroup() == "agg_funcs":
                places = _places_of_aggregate(name in _COMMON, call == calls[0])
            for place in places:
                yield Probe(
                    f"SELECT {place.format(call)}",
                    ansi_matters=ansi_matters,
                    retyped=call not in calls,
                )


def _has_ansi_mode(jvm, name: str) -> bool:
    try:
        found = jvm.org.apache.spark.util.Utils.classForName(name, False, False)
    except Py4JJavaError:
        return True
    return any(_ANSI_FIELD.search(field.getName()) for field in found.getDeclaredFields())


def _places_of_aggregate(common: bool, first: bool) -> list[str]:
    places = ["{} FROM t GROUP BY c_int", "{} FROM t"]
    if common or first:
        places += ["{} FROM j GROUP BY c_int"]
    if first:
        places += [f"{{}} OVER (PARTITION BY c_int {f}) FROM t" for f in GROWING_AND_SLIDING]
    return places


def _calls(spark, name: str, examples: str) -> Iterator[str]:
    """An example's arguments are constants. Here the first, then all, then each become columns."""
    if name in ("+", "-", "*", "/", "%", "div", "&", "|", "^", "=", "<=>", "<", "<=", ">", ">="):
        yield f"a_int {name} b_int"
        return
    for called, text, source in _EXAMPLE.findall(examples)[:_EXAMPLES_TRIED]:
        constants = _arguments(text)
        if called.lower() != name or constants is None:
            continue
        kinds = [_column_for(spark, constant, source) for constant in constants]
        columns = [
            f"{'abc'[kinds[:n].count(kind) % 3]}_{kind}" if kind else constants[n]
            for n, kind in enumerate(kinds)
        ]
        everyone = range(len(columns))
        for chosen in ([0], everyone, [0, 1], *([n] for n in everyone[1:3])):
            arguments = (columns[n] if n in chosen else constants[n] for n in everyone)
            yield f"{name}({', '.join(arguments)})"


def _retyped(call: str, group: str) -> Iterator[str]:
    """The first column's type is replaced, and with an array's also that of its elements."""
    first = _COLUMN.search(call)
    for name in _TYPES_OF_GROUP.get(group.removesuffix("_funcs"), TYPES) if first else ():
        new = {first[2]: name}
        if first[2] in ELEMENTS and name in ELEMENTS:
            new[ELEMENTS[first[2]]] = ELEMENTS[name]
        yield _COLUMN.sub(lambda old, new=new: f"{old[1]}_{new.get(old[2], old[2])}", call)


def _arguments(text: str) -> list[str] | None:
    """None if the example is more than one call."""
    arguments, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece == "(") - (piece == ")")
        if depth < 0:
            return None
        if piece == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += piece
    return [argument.strip() for argument in arguments if argument.strip()]


def _column_for(spark, constant: str, source: str) -> str | None:
    if moment := re.fullmatch(r"""['"]\d{4}-\d\d-\d\d(.*)['"]""", constant):
        return "timestamp" if moment[1] else "date"
    try:
        schema = spark._jsparkSession.sql(f"SELECT {constant} AS c{source}").schema()
    except Py4JJavaError:
        return None
    kind = schema.catalogString().removeprefix("struct<c:")[:-1]
    family = re.match(r"\w*", kind)[0]
    return _COLUMN_OF_TYPE.get(kind) or (family if family in TYPES else None)
