"""Spark reads what --table accepts, and the statement that a refusal shows, as it was written."""

import json
import re

import pytest

from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.workload.splitter import split
from aqe_audit.live.workload.tables import view_of
from tests.csv_tables import DOUBTED, READ, saved, shown_statement
from tests.spark.workloads import SMALL


@pytest.fixture(scope="module", params=[("3.5", "comet:0.12.0"), ("4.1", "comet:1.2.0")], ids=str)
def session(request, pool):
    spark, engine = request.param
    with pool.session(resolve(Options(spark=spark, engine=engine, conf=SMALL), silent)) as shared:
        yield shared
        shared.execute("DROP VIEW IF EXISTS listed")


def rows_read(session, statements, width, folder):
    for piece in split(statements, "the statement"):
        session.execute(piece.sql)
    names = ", ".join(f"c{index}" for index in range(width))
    texts = re.sub(r"c\d+", r"string(\g<0>)", names)
    rows = f"SELECT array({texts}) AS row FROM listed AS t({names})"
    session.execute(f"INSERT OVERWRITE DIRECTORY '{folder}' USING json {rows}")
    lines = (line for file in folder.glob("part-*") for line in file.read_bytes().splitlines())
    return sorted((json.loads(line)["row"] for line in lines), key=str)


@pytest.mark.parametrize("name", [*READ, *DOUBTED])
def test_a_csv_table_holds_what_was_written(session, tmp_path, name):
    content, _, rows = (READ | DOUBTED)[name]
    location = saved(tmp_path / "in", content)
    statements = view_of("listed", location) if name in READ else shown_statement(location)
    width = len(rows[0]) if rows else 2
    assert rows_read(session, statements, width, tmp_path / "out") == sorted(rows, key=str)


def test_a_line_that_is_not_json_is_no_row_of_nulls(session, tmp_path):
    location = saved(tmp_path, {"t.json": '{"a": 1}\n{"a": 2\n'})
    with pytest.raises(SparkError, match="FAILFAST"):
        session.execute(view_of("listed", location))
