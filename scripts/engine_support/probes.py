"""The small queries that are planned on the engine, apart from those made of Spark's examples.

Table `t` has the columns a_NAME, b_NAME and c_NAME for each of TYPES. `j` is the same in JSON.
"""

import string
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

# Probes are planned in this time zone, and those that it could affect also in UTC.
ZONE = "America/New_York"
TYPES = {
    "boolean": "boolean",
    "tinyint": "tinyint",
    "int": "int",
    "bigint": "bigint",
    "float": "float",
    "double": "double",
    "decimal": "decimal(15,2)",
    "wide": "decimal(38,10)",
    "string": "string",
    "binary": "binary",
    "date": "date",
    "timestamp": "timestamp",
    "ntz": "timestamp_ntz",
    "array": "array<int>",
    "strings": "array<string>",
    "bigints": "array<bigint>",
    "doubles": "array<double>",
    "decimals": "array<decimal(15,2)>",
    "dates": "array<date>",
    "timestamps": "array<timestamp>",
    "structs": "array<struct<x:int,y:string>>",
    "points": "array<struct<x:double,y:double>>",
    "arrays": "array<array<int>>",
    "map": "map<string,int>",
    "numbered": "map<int,string>",
    "struct": "struct<x:int,y:string>",
    "point": "struct<x:double,y:double>",
    "nested": "struct<x:double,y:array<string>>",
}
NUMBERS = ("tinyint", "int", "bigint", "float", "double", "decimal", "wide")
# For each array, the type of its elements.
ELEMENTS = {"array": "int"} | {name: name[:-1] for name in TYPES if name.endswith("s")}
# These are only read from files.
RARE_TYPES = (
    "smallint",
    "decimal(22,2)",
    "interval day to second",
    "interval year to month",
    "string collate utf8_lcase",
    "variant",
)
FORMATS = ("json", "csv", "orc", "text", "xml")
# Settings of Spark's that Comet reads, each with a column that it could affect.
_SETTINGS = {
    "spark.sql.files.ignoreCorruptFiles=true": "a_int",
    "spark.sql.files.ignoreMissingFiles=true": "a_int",
    "spark.sql.parquet.enableVectorizedReader=false": "a_int",
    "spark.sql.parquet.fieldId.read.enabled=true": "a_int",
    "spark.sql.parquet.int96TimestampConversion=true": "a_int",
    "spark.sql.mapKeyDedupPolicy=last_win": "map_from_arrays(a_strings, a_array)",
    "spark.sql.legacy.castComplexTypesToString.enabled=true": "cast(a_array AS string)",
}
FRAMES = (
    "",
    "ORDER BY b_int",
    "ORDER BY b_int ROWS UNBOUNDED PRECEDING",
    "ORDER BY b_int ROWS 3 PRECEDING",
    "ORDER BY b_int ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING",
    "ORDER BY b_int ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING",
    "ORDER BY b_int ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
    "ORDER BY b_int ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    "ORDER BY b_int RANGE 3 PRECEDING",
    "ORDER BY b_int ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING",
    "ORDER BY b_int ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
    "ORDER BY b_int ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
    "ORDER BY b_int RANGE BETWEEN 3 PRECEDING AND 2 FOLLOWING",
    "ORDER BY b_int RANGE BETWEEN 3 PRECEDING AND 1 PRECEDING",
    "ORDER BY b_int RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
)
GROWING_AND_SLIDING = FRAMES[2:4]
_AQE = {"spark.sql.adaptive.enabled": "true"}
_NO_BROADCAST = {"spark.sql.autoBroadcastJoinThreshold": "-1"}
_SKEW = {
    "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "0",
    "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "1b",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "1b",
    "spark.sql.adaptive.forceOptimizeSkewedJoin": "true",
}


class Probe(NamedTuple):
    sql: str
    settings: tuple[tuple[str, str], ...] = ()
    runs: bool = False
    """AQE only makes its plan while it runs."""
    ansi_matters: bool = False
    retyped: bool = False
    """It is another probe with the type of its columns changed."""


_OPERATORS = """
SELECT a_int FROM t WHERE a_boolean
SELECT a_int FROM t LIMIT 3
SELECT a_int FROM t LIMIT 3 OFFSET 1
SELECT a_int FROM t OFFSET 1
SELECT a_int + 1 FROM (SELECT a_int FROM t LIMIT 3) UNION ALL SELECT b_int FROM t
SELECT a_int FROM t ORDER BY a_int DESC LIMIT 3
SELECT a_int FROM t ORDER BY a_int
SELECT /*+ COALESCE(1) */ a_int FROM t
SELECT /*+ REPARTITION(3) */ a_int FROM t
SELECT /*+ REPARTITION(1) */ a_int FROM t
SELECT a_int FROM t TABLESAMPLE (10 PERCENT)
SELECT a_int, b_int, count(*) FROM t GROUP BY ROLLUP (a_int, b_int)
SELECT a_int, count(*) FROM t GROUP BY a_int
SELECT count(*) FROM t
SELECT a_int, count(*) FROM j GROUP BY a_int
SELECT count(*) FROM j
SELECT DISTINCT a_int FROM j
SELECT count(DISTINCT a_int) FROM t
SELECT a_int, count(DISTINCT b_int) FROM t GROUP BY a_int
SELECT a_int, count(DISTINCT b_int), sum(c_int) FROM t GROUP BY a_int
SELECT count(DISTINCT b_int), sum(c_int) FROM t
SELECT a_int, count(DISTINCT b_int), collect_list(c_int) FROM t GROUP BY a_int
SELECT a_int, count(DISTINCT b_int), collect_set(c_int) FROM t GROUP BY a_int
SELECT a_int, count(DISTINCT b_int), max(c_string) FROM t GROUP BY a_int
SELECT a_int, count(DISTINCT b_int), count(DISTINCT c_int) FROM t GROUP BY a_int
SELECT a_int, sum(b_int) FILTER (WHERE a_boolean) FROM t GROUP BY a_int
SELECT a_int, first(b_int) IGNORE NULLS FROM t GROUP BY a_int
SELECT * FROM (SELECT a_int FROM t) PIVOT (count(*) FOR a_int IN (1, 2))
SELECT * FROM (SELECT a_int, rank() OVER (PARTITION BY b_int ORDER BY a_int) r FROM t) WHERE r < 3
SELECT * FROM (SELECT a_int, row_number() OVER (ORDER BY a_int) r FROM t) WHERE r < 3
SELECT a_int, explode_outer(a_array) FROM t
SELECT a_int, posexplode_outer(a_array) FROM t
SELECT a_int, explode_outer(a_map) FROM t
SELECT a_int FROM t WHERE b_int > (SELECT max(c_int) FROM t)
SELECT a_int, (SELECT max(c_int) FROM t), (SELECT min(c_int) FROM t) FROM t
SELECT a_int FROM t WHERE b_int NOT IN (SELECT c_int FROM t)
SELECT id + 1 FROM range(10)
SELECT rand(1)
SELECT x, rand(1) FROM VALUES (1), (2) AS v(x)
SELECT a_int FROM cached WHERE a_int > 1
SELECT a_int FROM from_rdd WHERE a_int > 1
SELECT value FROM typed
SELECT in_python(a_int) FROM t
SELECT a_int, file_path FROM with_metadata
SELECT a_int, row_index FROM with_metadata
SELECT a_int, part FROM parted
SELECT padded FROM stored WHERE padded = 'a'
INSERT INTO stored SELECT a_int, 'a', a_string FROM t
INSERT INTO stored SELECT a_int, a_string, 'a' FROM t
SELECT count(*) FROM t GROUP BY window(a_timestamp, '1 hour')
SELECT count(*) FROM t GROUP BY window(a_timestamp, '1 hour', '10 minutes')
SELECT a_int, count(*) FROM t GROUP BY a_int, session_window(a_timestamp, '1 hour')
SELECT a_int, sum(a_wide), avg(a_decimal) FROM t GROUP BY a_int
SELECT a_int, max(a_string) FROM t GROUP BY a_int
SELECT sum(cast(a_decimal AS decimal(7,2))), avg(cast(b_decimal AS decimal(7,2))) FROM t
SELECT sum(cast(a_decimal AS decimal(7,2))) FROM t
SELECT sum(cast(a_decimal AS decimal(7,2))) OVER (PARTITION BY c_int) FROM t
SELECT max_by(a_int, b_int), min_by(a_int, b_int) FROM t GROUP BY c_int
SELECT max_by(a_double, b_timestamp), min_by(a_double, b_timestamp) FROM t GROUP BY c_int
SELECT DISTINCT a_int, b_string FROM t
SELECT a_int, collect_list(b_int) FROM t GROUP BY a_int
SELECT a_int FROM ice.t WHERE a_int > 1
SELECT a_int, _file FROM ice.t
SELECT a_int, input_file_name() FROM ice.t
SELECT variant_get(value, '$.x', 'int') FROM rare_5
SELECT rand(1) FROM t
SELECT sort_array(collect_list(struct(a_int, a_string))) FROM t GROUP BY c_int
SELECT sort_array(array(struct(a_int, a_string), struct(b_int, b_string)), false) FROM t
SELECT array(named_struct('x', a_int, 'y', 'a'), named_struct('x', 1, 'y', b_string)) FROM t
SELECT array(a_struct, named_struct('x', 1, 'y', 'a')) FROM t
SELECT array_contains(array(struct(a_int), struct(b_int)), struct(c_int)) FROM t
SELECT array_contains(a_structs, named_struct('x', 1, 'y', 'a')) FROM t
SELECT rand(1L), randn(1L), random(1L) FROM t
SELECT randn(1) FROM t
SELECT random(1) FROM t
SELECT sum(1), min(1), max(1), first(1) FROM t GROUP BY a_int
SELECT sum(1) FROM t
SELECT a_int, explode(array(1, 2)) FROM t
SELECT a_int, posexplode(array('a', 'b')) FROM t
SELECT a_int, stack(2, 'a', b_int, 'b', c_int) FROM t
SELECT snapshot_id FROM ice.t.snapshots
DELETE FROM ice.t WHERE a_int % 2 = 0
MERGE INTO ice.t USING (SELECT b_int FROM t) ON a_int = b_int WHEN MATCHED THEN DELETE
"""

# Each is tried with every type in place of the column's own.
_ON_EVERY_TYPE = """
SELECT a_{0} FROM t
SELECT a_{0} FROM t -- as show() prints it
SELECT a_{0} FROM t SORT BY a_{0}
SELECT a_{0} FROM t SORT BY a_{0} DESC, b_int
SELECT a_{0} FROM t ORDER BY a_{0}, b_int
SELECT a_{0} FROM t ORDER BY a_{0} LIMIT 3
SELECT a_{0} FROM t DISTRIBUTE BY a_{0}
SELECT a_{0}, count(*) FROM t GROUP BY a_{0}
SELECT /*+ MERGE(r) */ l.b_int FROM t l JOIN t r ON l.a_{0} = r.b_{0}
SELECT /*+ BROADCAST(r) */ l.b_int FROM t l JOIN t r ON l.a_{0} = r.b_{0}
SELECT /*+ SHUFFLE_HASH(r) */ l.b_int FROM t l JOIN t r ON l.a_{0} = r.b_{0}
SELECT rank() OVER (PARTITION BY a_{0} ORDER BY b_int) FROM t
SELECT rank() OVER (PARTITION BY a_int ORDER BY b_{0}) FROM t
SELECT count(*) OVER (ORDER BY a_{0} RANGE 3 PRECEDING) FROM t
SELECT count(*) OVER (ORDER BY a_{0} RANGE INTERVAL 3 DAYS PRECEDING) FROM t
SELECT a_int FROM t WHERE isnull((SELECT first(a_{0}) FROM t)) OR a_boolean
SELECT CASE WHEN c_boolean THEN a_{0} ELSE b_{0} END FROM t
SELECT a_{0} IN (b_{0}, c_{0}) FROM t
SELECT coalesce(a_{0}, b_{0}, c_{0}, if(c_boolean, a_{0}, b_{0})) FROM t
SELECT greatest(a_{0}, b_{0}, c_{0}, coalesce(a_{0}, b_{0})) FROM t
SELECT least(a_{0}, b_{0}, c_{0}, coalesce(a_{0}, b_{0})) FROM t
SELECT hash(a_{0}, b_{0}, c_{0}, a_{0}) FROM t
SELECT xxhash64(a_{0}, b_{0}, c_{0}, a_{0}) FROM t
SELECT array(a_{0}, b_{0}, c_{0}, a_{0}) FROM t
SELECT struct(a_{0}) FROM t
SELECT named_struct('x', a_{0}, 'y', b_{0}) FROM t
SELECT concat(a_{0}, b_{0}, c_{0}, a_{0}) FROM t
SELECT count(a_{0}, b_{0}, c_{0}, a_{0}) FROM t GROUP BY c_int
SELECT a_{0}[0] FROM t
SELECT array_sort(a_{0}) FROM t
SELECT array_compact(a_{0}) FROM t
SELECT explode_outer(a_{0}) FROM t
"""

_EXPRESSIONS = """
a_int IN (1, 2)|a_string IN ('a', 'b')|a_date - INTERVAL 1 MONTH|a_ntz + INTERVAL 1 HOUR
a_boolean AND b_boolean|a_boolean OR b_boolean|NOT a_boolean|CASE WHEN a_boolean THEN 1 END
a_string LIKE 'a%b_'|a_string LIKE '%a%'|a_string LIKE 'a%'|a_string LIKE '%a'
a_string LIKE b_string|a_string LIKE 'a!%b_' ESCAPE '!'|a_string LIKE ANY ('a%b', 'b%c')
a_string RLIKE b_string|'a' RLIKE a_string|'a' LIKE a_string|uuid()|rand()|randn()
a_struct IN (struct(1, 'a'), struct(2, 'b'))|a_struct = struct(1, 'a')|a_array = array(1)
coalesce(a_map, map('a', 1))|element_at(map('a', 1), a_string)|map('a', 1)[a_string]
coalesce(a_array, array(1))|coalesce(a_array, b_array, array(1))|array('a', 'b')[a_int]
coalesce(a_int, b_int, 0)|coalesce(a_int, b_int, c_int, 0)
coalesce(a_structs, array(struct(1, 'a')))
greatest(1, a_int, b_int)|greatest(a_int, 1)|greatest(a_int, b_int, 1)|array(1, 2, 3, a_int, 4)
least(1, a_int, b_int)|least(a_int, 1)|least(a_int, b_int, 1)|hash(1, 2, 3, a_int, 4)
xxhash64(1, 2, 3, a_int, 4)
concat('a', a_string, 'b', b_string, 'c')|concat_ws('-', 'a', 'b', a_string, 'c')
concat_ws('-', a_strings, b_strings, c_strings)|concat_ws(', ', a_string, b_string)
concat_ws(', ', a_strings)|array_join(a_strings, ', ')|concat(a_string, ', ', b_string)
replace(a_string, '-', '')|replace(a_string, '', '-')|replace(a_string, '-', b_string)
sequence(1, a_int + 1)|sequence(1, a_int)|rpad(a_string, a_int + 1)|lpad(a_string, a_int + 1)
round(a_decimal, -1)|round(a_wide, 2)|round(a_decimal)|a_wide * b_wide|a_wide / b_wide
sort_array(a_array, false)|array_sort(a_strings)|array_sort(a_array, (x, y) -> y - x)
filter(a_array, x -> x > 1)|filter(a_array, x -> x IS NOT NULL)|transform(a_array, x -> x + 1)
a_nested.y[0]|a_structs[0].y|a_numbered[a_int]|size(split(a_string, ','))|split(a_string, ',')[0]
if(a_boolean, a_int, b_int)|a_int IS NULL|a_int <=> b_int|a_int IN (1, b_int)
a_int != b_int|named_struct('x', a_int, 'y', a_string)|a_bigint / 2|a_decimal / 2
a_struct.x|a_array[0]|a_array[a_int]|a_map['a']|a_map[a_string]|a_structs.x
a_date + 1|a_date - b_date|a_timestamp - b_timestamp|a_date + INTERVAL 1 MONTH
a_date + INTERVAL 30 DAYS|a_timestamp + INTERVAL 1 HOUR|a_timestamp - INTERVAL 1 MONTH
timestampadd(HOUR, a_int, a_timestamp)|timestampdiff(HOUR, a_timestamp, b_timestamp)
to_date(a_string, 'dd/MM/yyyy')|to_timestamp(a_string, 'yyyy-MM-dd HH:mm')
unix_timestamp(a_timestamp)|unix_timestamp(a_date)|unix_timestamp(a_string)|from_unixtime(a_bigint)
a_ntz - b_ntz|unix_timestamp(a_ntz)|to_unix_timestamp(a_timestamp)|to_date(a_string)
concat(a_string, '-', b_string)|concat_ws('-', a_string, b_string, c_string)
concat_ws('-', a_strings)
substring(a_string, 1, 2)|round(a_decimal, 1)|round(a_double, 1)|coalesce(a_int, 0)
hash(a_int, a_string)|xxhash64(a_int, a_string)|struct(a_int, a_string)|-a_int|~a_int
"""

# Comet's source lists the constants that these functions take natively. Others follow those.
_DATE_PATTERNS = """
yyyy-MM-dd|yyyy/MM/dd|yyyy-MM-dd HH:mm:ss|yyyy/MM/dd HH:mm:ss|yyyy-MM-dd'T'HH:mm:ss|yyyyMMdd|yyyyMM
yyyy|yy|MM|dd|HH|mm|ss|HH:mm:ss|HH:mm|hh:mm:ss a|hh:mm a|h:mm a|EEEE|EEE|MMMM|MMM
yyyy-MM|yyyy-MM-dd HH:mm|yyyy-MM-dd HH|MM/dd/yyyy|dd/MM/yyyy|dd.MM.yyyy|dd-MM-yyyy|MMM yyyy|E|d|M
"""
_UNITS = "year|yyyy|yy|quarter|mon|month|mm|week|day|dd|hour|minute|second|millisecond|decade"
# Comet runs a regular expression natively if it has only constructs that Rust reads as Java does.
_REGULAR_EXPRESSIONS = (
    *("a", "(a)", "[a]", "[^a]", "a{2}", "(?:a)", "(?i)a", "a(?=b)", "a(?!b)", "(?<=a)b"),
    *("a*?", "a+?", "a??", "a{2}?", "a*+", "a++", "[a&&b]", "\u00e9", r"(a)\1", r"\p{L}"),
    *(f"a{sign}b" for sign in string.punctuation if sign not in "\\()[]{}"),
    *(f"a\\{sign}" for sign in "dDsSwWbBtnAz" + string.punctuation),
)


def _lines(text: str) -> list[str]:
    return text.strip().splitlines()


def _alternatives(text: str) -> list[str]:
    return "|".join(_lines(text)).split("|")


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _with(sql: str, settings: dict[str, str], runs: bool = False) -> Probe:
    return Probe(sql, tuple(settings.items()), runs)


def written_out() -> Iterator[Probe]:
    yield from map(Probe, _lines(_OPERATORS))
    for rank in ("row_number", "rank", "dense_rank"):
        ranked = f"SELECT a_int, {rank}() OVER (PARTITION BY b_int ORDER BY c_int) r FROM t"
        yield Probe(f"SELECT * FROM ({ranked}) WHERE r = 1")
    insert = "WHEN NOT MATCHED AND b_int > 1 THEN INSERT (a_int) VALUES (b_int)"
    yield Probe(f"MERGE INTO ice.t USING (SELECT b_int FROM t) ON a_int = b_int {insert} {insert}")
    yield from _scans()
    yield from _joins()
    for sql, name in product(_lines(_ON_EVERY_TYPE), TYPES):
        yield Probe(sql.format(name))
    for expression in _alternatives(_EXPRESSIONS):
        yield Probe(f"SELECT {expression} FROM t", ansi_matters=True)
    yield from (Probe(f"SELECT {call} FROM t") for call in _with_constants())
    yield from _casts()
    yield from _windows()


def _with_constants() -> Iterator[str]:
    for pattern in _alternatives(_DATE_PATTERNS):
        yield f"date_format(a_timestamp, {_quoted(pattern)})"
    for unit in _alternatives(f"{_UNITS}|{_UNITS.upper()}"):
        yield from (f"date_trunc('{unit}', a_timestamp)", f"trunc(a_date, '{unit}')")
    yield from (f"a_string RLIKE {_quoted(pattern)}" for pattern in _REGULAR_EXPRESSIONS)
    # Spark turns a list of more than ten constants into a set.
    for name, kind in TYPES.items():
        values = (f"cast('{2000 + n}' AS {kind})" for n in range(12))
        yield f"a_{name} IN ({', '.join(values)})"


def _casts() -> Iterator[Probe]:
    simple = [kind for kind in TYPES.values() if "<" not in kind]
    for name, kind in TYPES.items():
        family = kind.partition("<")[0]
        targets = [*simple, "smallint"]
        if "<" in kind:
            others = (*TYPES.values(), "map<string,bigint>", "struct<x:bigint,y:string>")
            targets = ["string", *(other for other in others if other.startswith(family))]
        for target in targets:
            yield Probe(f"SELECT cast(a_{name} AS {target}) FROM t", ansi_matters=True)
    for name, target in product(("string", "bigint", "double", "decimal"), simple):
        yield Probe(f"SELECT try_cast(a_{name} AS {target}) FROM t")


def _scans() -> Iterator[Probe]:
    yield from (Probe(f"SELECT value FROM in_{name}") for name in FORMATS)
    yield from (Probe(f"SELECT value FROM rare_{n}") for n in range(len(RARE_TYPES)))
    for setting, column in _SETTINGS.items():
        key, value = setting.split("=")
        yield _with(f"SELECT {column} FROM t", {key: value})
    pruned = "SELECT p.a_int FROM parted p JOIN t ON part = t.a_int WHERE t.b_int = 1"
    yield _with(pruned, _AQE, runs=True)
    pruned = "SELECT i.a_int FROM ice.t i JOIN t ON i.a_int = t.a_int WHERE t.b_int = 1"
    yield _with(pruned, _AQE)


def _joins() -> Iterator[Probe]:
    hints = ("MERGE(r)", "BROADCAST(r)", "BROADCAST(l)", "SHUFFLE_HASH(r)", "SHUFFLE_HASH(l)")
    equal, unequal = "l.a_int = r.b_int", "l.c_int < r.c_int"
    conditions = (equal, f"{equal} AND {unequal}", unequal)
    kinds = ("INNER", "CROSS", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
    for hint, on, kind in product(hints, (*conditions, "true"), kinds):
        if equal in on or "BROADCAST" in hint:
            yield Probe(f"SELECT /*+ {hint} */ l.a_int FROM t l {kind} JOIN t r ON {on}")
    for settings in ({}, _NO_BROADCAST):
        for on in conditions:
            exists = f"EXISTS (SELECT 1 FROM t r WHERE {on})"
            yield _with(f"SELECT a_int FROM t l WHERE a_boolean OR {exists}", settings)
        yield _with("SELECT l.a_int, r.b_int FROM t l CROSS JOIN t r", settings)
        yield _with("SELECT l.a_int, r.b_int FROM t l JOIN t r", settings)
        yield _with(f"SELECT l.a_int FROM t l JOIN t r ON {unequal}", settings)
    joined = "FROM t l JOIN t r ON l.a_int = r.b_int"
    yield _with(f"SELECT l.a_int {joined}", _AQE | _NO_BROADCAST | _SKEW, runs=True)
    always = {"spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold": "0"}
    yield _with(f"SELECT l.a_int {joined} WHERE r.c_int = 1", _NO_BROADCAST | always)
    yield _with(f"SELECT count(*) {joined} WHERE r.c_int % 9 = 8", _AQE, runs=True)


def _windows() -> Iterator[Probe]:
    def over(call: str, frame: str) -> Probe:
        return Probe(f"SELECT {call} OVER (PARTITION BY c_int {frame}) FROM t")

    for call, frame in product(("count(*)", "sum(a_int)", "first(a_int)"), FRAMES):
        yield over(call, frame)
    for name in ("min", "max", "avg", "last", "first_value", "last_value"):
        yield over(f"{name}(a_int)", "ORDER BY b_int RANGE 3 PRECEDING")
    kinds = [name for name, kind in TYPES.items() if "<" not in kind] + ["strings", "struct"]
    for kind in kinds:
        names = ["count", "min", "max", "first", "last", "first_value", "last_value"]
        names += ["sum", "avg"] * (kind in NUMBERS)
        for name, frame in product(names, GROWING_AND_SLIDING):
            yield over(f"{name}(a_{kind})", frame)
        for call in (f"lag(a_{kind})", f"lead(a_{kind})", f"nth_value(a_{kind}, 2)"):
            yield over(call, "ORDER BY b_int")
    ranks = ("row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(4)")
    offsets = ("lag(a_int, 2, 0)", "lag(a_int, 1, c_int)", "lead(a_int, 1, c_int)")
    for call in (*ranks, *offsets, "lag(a_int) IGNORE NULLS", "last(a_int) IGNORE NULLS"):
        yield over(call, "ORDER BY b_int")
