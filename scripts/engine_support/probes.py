"""The small queries that are planned on the engine, apart from those made of Spark's examples.

Table `t` has the columns a_NAME, b_NAME and c_NAME for each of TYPES. `j` is the same in JSON.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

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
    "structs": "array<struct<x:int>>",
    "map": "map<string,int>",
    "struct": "struct<x:int,y:string>",
}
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
SCAN_SETTINGS = {
    "spark.sql.files.ignoreCorruptFiles": "true",
    "spark.sql.files.ignoreMissingFiles": "true",
    "spark.sql.parquet.enableVectorizedReader": "false",
    "spark.sql.parquet.fieldId.read.enabled": "true",
    "spark.sql.parquet.int96TimestampConversion": "true",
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
    "ORDER BY b_date RANGE 3 PRECEDING",
)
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
INSERT INTO stored SELECT a_bigint, 'a', a_string FROM t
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
SELECT snapshot_id FROM ice.t.snapshots
DELETE FROM ice.t WHERE a_int % 2 = 0
MERGE INTO ice.t USING (SELECT b_int FROM t) ON a_int = b_int WHEN MATCHED THEN DELETE
"""

# Each is tried with every type in place of the column's own.
_ON_EVERY_TYPE = """
SELECT a_{0} FROM t
SELECT a_{0} FROM t -- as show() prints it
SELECT a_{0} FROM t SORT BY a_{0}
SELECT a_{0} FROM t SORT BY a_{0}, b_int
SELECT a_{0} FROM t ORDER BY a_{0} LIMIT 3
SELECT a_{0} FROM t DISTRIBUTE BY a_{0}
SELECT a_{0}, count(*) FROM t GROUP BY a_{0}
SELECT /*+ MERGE(r) */ l.b_int FROM t l JOIN t r ON l.a_{0} = r.b_{0}
SELECT /*+ BROADCAST(r) */ l.b_int FROM t l JOIN t r ON l.a_{0} = r.b_{0}
SELECT rank() OVER (PARTITION BY a_{0} ORDER BY b_{0}) FROM t
SELECT CASE WHEN c_boolean THEN a_{0} ELSE b_{0} END FROM t
SELECT a_{0} IN (b_{0}, c_{0}) FROM t
SELECT lag(a_{0}) OVER (ORDER BY b_int), lead(a_{0}) OVER (ORDER BY b_int) FROM t
"""

_EXPRESSIONS = """
a_int IN (1, 2)|a_int IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)|a_string IN ('a', 'b')
a_boolean AND b_boolean|a_boolean OR b_boolean|NOT a_boolean|CASE WHEN a_boolean THEN 1 END
a_string LIKE 'a%b_'|a_string LIKE '%a%'|a_string LIKE 'a%'|a_string LIKE '%a'
a_string LIKE b_string|a_string LIKE 'a!%b_' ESCAPE '!'|a_string LIKE ANY ('a%b', 'b%c')
a_string RLIKE 'a+'|a_string RLIKE '(a)\\\\1\\\\b'|a_string RLIKE b_string
if(a_boolean, a_int, b_int)|a_int IS NULL|a_int <=> b_int|a_int IN (1, b_int)
a_int != b_int|named_struct('x', a_int, 'y', a_string)|a_bigint / 2|a_decimal / 2
a_struct.x|a_array[0]|a_array[a_int]|a_map['a']|a_map[a_string]|a_structs.x
a_date + 1|a_date - b_date|a_timestamp - b_timestamp|a_date + INTERVAL 1 MONTH
a_date + INTERVAL 30 DAYS|a_timestamp + INTERVAL 1 HOUR|a_timestamp - INTERVAL 1 MONTH
timestampadd(HOUR, a_int, a_timestamp)|timestampdiff(HOUR, a_timestamp, b_timestamp)
date_format(a_timestamp, 'yyyy-MM-dd')|date_format(a_timestamp, 'EEEE, d MMM yy')
to_date(a_string, 'dd/MM/yyyy')|to_timestamp(a_string, 'yyyy-MM-dd HH:mm')
unix_timestamp(a_timestamp)|unix_timestamp(a_date)|unix_timestamp(a_string)|from_unixtime(a_bigint)
date_trunc('month', a_timestamp)|date_trunc('hour', a_timestamp)|trunc(a_date, 'month')
concat(a_string, '-', b_string)|concat_ws('-', a_string, b_string, c_string)
concat_ws('-', a_strings)
substring(a_string, 1, 2)|round(a_decimal, 1)|round(a_double, 1)|coalesce(a_int, 0)
hash(a_int, a_string)|xxhash64(a_int, a_string)|struct(a_int, a_string)|-a_int|~a_int
try_cast(a_string AS int)|try_cast(a_string AS double)|try_cast(a_bigint AS int)
try_cast(a_string AS date)|try_cast(a_string AS timestamp)|try_cast(a_string AS decimal(9,2))
"""


def _lines(text: str) -> list[str]:
    return text.strip().splitlines()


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
    for expression in "|".join(_lines(_EXPRESSIONS)).split("|"):
        yield Probe(f"SELECT {expression} FROM t", ansi_matters=True)
    for name, target in product(TYPES, (*TYPES.values(), "smallint")):
        yield Probe(f"SELECT cast(a_{name} AS {target}) FROM t", ansi_matters=True)
    yield from _windows()


def _scans() -> Iterator[Probe]:
    yield from (Probe(f"SELECT value FROM in_{name}") for name in FORMATS)
    yield from (Probe(f"SELECT value FROM rare_{n}") for n in range(len(RARE_TYPES)))
    yield from (_with("SELECT a_int FROM t", {key: v}) for key, v in SCAN_SETTINGS.items())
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
    calls = [f"{name}(a_int)" for name in ("count", "first", "last", "stddev", "collect_list")]
    calls += [f"{name}(a_{of})" for name in ("min", "max") for of in ("int", "string")]
    calls += [f"{name}(a_{of})" for name in ("sum", "avg") for of in ("int", "double", "decimal")]
    for call, frame in product([*calls, "count(*)", "sum(a_wide)"], FRAMES):
        yield Probe(f"SELECT {call} OVER (PARTITION BY c_int {frame}) FROM t")
    kinds = ("bigint", "double", "decimal", "wide", "date", "timestamp")
    for name, kind, frame in product(("min", "max", "sum", "avg"), kinds, FRAMES[:4]):
        if name in ("min", "max") or kind in kinds[:4]:
            yield Probe(f"SELECT {name}(a_{kind}) OVER (PARTITION BY c_int {frame}) FROM t")
    ranks = ("row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(4)")
    offsets = ("nth_value(a_int, 2)", "lag(a_int, 2, 0)", "lag(a_int, 1, c_int)")
    for call in (*ranks, *offsets, "lead(a_int, 1, c_int)", "lag(a_int) IGNORE NULLS"):
        yield Probe(f"SELECT {call} OVER (PARTITION BY c_int ORDER BY b_int) FROM t")
