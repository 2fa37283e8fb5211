"""tests/spark/test_tables.py checks what Spark makes of these statements."""

import pytest

from aqe_audit.errors import AuditError
from aqe_audit.live.workload.tables import view_of
from tests.csv_tables import DOUBTED, PLAIN, READ, saved, shown_statement


def columns_in(statement):
    listed = statement.partition(" (")[2].partition(") USING")[0]
    return (
        listed.replace("` ", " ").replace(", `", ", ").replace("``", "`")[1:].replace("8, ", "8,")
    )


@pytest.mark.parametrize("name", READ.keys() - {"partitions"})
def test_a_csv_table_gets_types_that_keep_its_values(name):
    content, columns, _ = READ[name]
    assert columns_in(view_of("t", saved("t", content))) == columns


@pytest.mark.parametrize("name", DOUBTED)
def test_a_csv_table_with_two_meanings_is_refused_with_a_statement(name):
    content, columns, _ = DOUBTED[name]
    assert columns_in(shown_statement(saved("t", content))) == columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"Sales\n\n{PLAIN}", "t.csv:3: this row has 2 values, and the header names 1"),
        ("Sales\na;b\nx;1\n", "t.csv:2: this row has 2 values"),
        (f"Sales,\n{PLAIN}", "leaves a column unnamed"),
        ("sep=;\na;b\nx;1\n", "leaves a column unnamed"),
        (f"{PLAIN}Thun,1,5\n", "t.csv:4: this row has 3 values"),
        (PLAIN * 2, "t.csv:4: this row repeats the header"),
        (f'{PLAIN}"Thun,3\nSion,4\n', "t.csv:4: a quote in this row is not closed"),
        ('a,b\n"x\ny",z\r\n', "both Windows and Unix"),
        (PLAIN.encode("utf-16-le"), "t.csv:1: this is not a text file in UTF-8"),
        ("", "t.csv is empty"),
        ({"a.csv": PLAIN, "b.csv": "n,city\n3,Thun\n"}, "b.csv does not have the header"),
        ({"a.csv": PLAIN, "b.csv": PLAIN.encode("utf-16")}, "b.csv does not have the header"),
        ({"a.csv": PLAIN, "notes.txt": "Read me"}, "notes.txt does not have the header"),
        ({"a.csv.gz": PLAIN}, "Cannot read t/a.csv.gz"),
    ],
)
def test_a_csv_table_that_spark_would_misread_is_refused(content, message):
    with pytest.raises(AuditError, match=message):
        view_of("t", saved("t", content))


def test_the_last_row_of_a_long_file_counts():
    view = view_of("t", saved("t", "zip,note\n" + "8001,x\n" * 20_000 + '0150,"a\nb"\n'))
    assert "`zip` STRING" in view and "multiLine 'true'" in view


def test_a_pattern_and_a_file_url_are_checked_too(tmp_path):
    saved("t", PLAIN.replace(",", ";"))
    for location in ("t/*.csv", f"file://{tmp_path}/t/t.csv"):
        assert f"path '{location}'" in (view := view_of("t", location)) and "sep ';'" in view


@pytest.mark.parametrize("location", ["s3a://b/t.csv", "t/missing.csv", "t/_a.csv", "t/a.csv.zst"])
def test_a_csv_table_that_cannot_be_checked_is_left_to_a_statement(location):
    saved("t", {"_a.csv": PLAIN, "a.csv.zst": b"\x28\xb5\x2f\xfd"})
    assert f"USING csv OPTIONS (path '{location}', " in shown_statement(location)
