"""Queries whose results differ in exactly one value, for the tests and for the benchmark."""

from typing import NamedTuple

# Each makes another value of the next number. The doubles are as close as a difference can be.
VALUES = (
    "{} % 2 = 0",
    "tinyint({} % 100)",
    "int({})",
    "{} * 4294967296",
    "CAST({} AS decimal(38, 10)) / 1000000",
    "float({} % 65536) / float(4)",
    "CAST({} % 65536 + 0.5 AS float)",
    "1767225600D * (1 + {} * 3e-9D)",
    "1e-300D * (1 + {} * 3e-9D)",
    "concat(repeat('x', 30), {})",
    "binary(string({}))",
    "date_from_unix_date(int({} % 1000000))",
    "timestamp_micros({})",
    "CAST(timestamp_micros({}) AS timestamp_ntz)",
    "make_interval(0, 0, 0, int({}))",
    "make_dt_interval(0, 0, int({}))",
    "make_ym_interval(0, int({}))",
    "parse_json(string({}))",
    "st_geomfromwkb(unhex(concat('0101000000', lpad(hex({}), 12, '0'), 'F03F000000000000F03F')))",
)
NESTINGS = (
    "{0}",
    "array(NULL, {0})",
    "named_struct('a', 1, 'a', {0})",
    "map('k', {0})",
    "array(named_struct('m', map(1, array({0}))))",
)
CHANGES = ("change", "null", "drop", "double", "swap")


class Case(NamedTuple):
    original: str
    changed: str
    reordered: str


def case(chance, number, rows):
    """`number` goes through the types and the changes. `chance` picks the nesting and the row."""
    value, change = VALUES[number % len(VALUES)], CHANGES[(number + number // 5) % len(CHANGES)]
    nesting, row = chance.choice(NESTINGS), chance.randrange(rows - 1)

    def query(source=f"range({rows})", argument="id", is_null="false"):
        leaf = f"IF({is_null}, NULL, {value.format(f'({argument})')})"
        return f"SELECT id % 1000 k, {nesting.format(leaf)} v FROM {source}"

    changed = {
        "change": query(argument=f"IF(id = {row}, id + 1, id)"),
        "null": query(is_null=f"id = {row}"),
        "drop": query(f"range({rows}) WHERE id != {row}"),
        "double": query(f"(SELECT id FROM range({rows}) UNION ALL SELECT {row})"),
        "swap": query(
            argument=f"CASE id WHEN {row} THEN id + 1 WHEN {row + 1} THEN id - 1 ELSE id END"
        ),
    }
    return Case(query(), changed[change], query(f"range({rows - 1}, -1, -1, 3)"))
