"""CSV tables as people and programs write them, each with what Spark must read from it."""

import bz2
import gzip
from pathlib import Path

from aqe_audit.errors import AuditError
from aqe_audit.live.workload.tables import view_of

PLAIN = "city,n\nZürich,1\nBern,2\n"
CITIES = "city STRING, n INT", [["Zürich", "1"], ["Bern", "2"]]
BROKEN_LINE = "city STRING, n INT", [["a\nb", "1"], ["Bern", "2"]]
QUOTES = "city STRING, n INT", [['say "hi", go', "1"]]

# Each has its files, then its columns, then its rows as Spark casts them to text.
READ = {
    "semicolons": (PLAIN.replace(",", ";"), *CITIES),
    "tabs": (PLAIN.replace(",", "\t"), *CITIES),
    "bars": (PLAIN.replace(",", "|"), *CITIES),
    "spaces": ('city, n\nZürich, "1"\nBern, 2\n', *CITIES),
    "blank lines": (f"\n{PLAIN}\n\n", *CITIES),
    "old mac": (PLAIN.replace("\n", "\r"), *CITIES),
    "marked": ('"city",n\r\n"a\nb",1\r\nBern,2\r\n'.encode("utf-8-sig"), *BROKEN_LINE),
    "utf-16": (PLAIN.replace("\n", "\r\n").encode("utf-16"), *CITIES),
    "utf-16-be": (f"\ufeff{PLAIN}".encode("utf-16-be"), *CITIES),
    "line break": ('city,n\n"a\nb",1\nBern,2', *BROKEN_LINE),
    "break in a name": ('n,"a\nb"\r\n1,x\r\n', "n INT, a\nb STRING", [["1", "x"]]),
    "doubled quotes": ('city,n\n"say ""hi"", go",1\n', *QUOTES),
    "written by spark": ('city,n\n"say \\"hi\\", go",1\n', *QUOTES),
    "backslash": ('path,n\n"C:\\",1\n', "path STRING, n INT", [["C:\\", "1"]]),
    "one column": ("city\nBern\n", "city STRING", [["Bern"]]),
    "no rows": ("city,n\n", "city STRING, n STRING", []),
    "names": (
        ",a,A,b`,\n0,x,y,z,\n",
        "_c0 INT, a1 STRING, A2 STRING, b` STRING, _c4 STRING",
        [["0", "x", "y", "z", None]],
    ),
    "text that looks typed": (
        "zip,phone,size,code,at,month,day\n007,+41791,1d,12E3,12:30,2024-01,2024-02-30\n",
        "zip STRING, phone STRING, size STRING, code STRING, at STRING, month STRING, day STRING",
        [["007", "+41791", "1d", "12E3", "12:30", "2024-01", "2024-02-30"]],
    ),
    "types": (
        f"a,b,c,d,e,f,g\n-1,{2**31},{2**63},1.5e-3,TRUE,2024-01-02,2024-01-02 03:04:05.5\n"
        ",,,2,,,2024-01-03\n,,,NaN,,,2024-01-03T04:05\n",
        "a INT, b BIGINT, c DECIMAL(38,0), d DOUBLE, e BOOLEAN, f DATE, g TIMESTAMP",
        [
            ["-1", str(2**31), str(2**63), "0.0015", "true", "2024-01-02", "2024-01-02 03:04:05.5"],
            [None, None, None, "2.0", None, None, "2024-01-03 00:00:00"],
            [None, None, None, "NaN", None, None, "2024-01-03 04:05:00"],
        ],
    ),
    "gzip": ({"a.csv.gz": gzip.compress(PLAIN.replace(",", ";").encode())}, *CITIES),
    "bzip2": ({"a.csv.bz2": bz2.compress(PLAIN.encode())}, *CITIES),
    "folders": (
        {"a.csv": "city,n\nZürich,1", "old/b.csv": "city,n\nBern,2", "_SUCCESS": "x", "c.csv": ""},
        *CITIES,
    ),
    "partitions": ({"n=1/a.csv": "city\nZürich", "n=2/a.csv": "city\nBern"}, *CITIES),
}
# These are refused with a statement, which must read them so.
DOUBTED = {
    "decimal comma": (
        "city;n\nBern;1,5\nThun;1.234,25\n",
        "city STRING, n DECIMAL(18,2)",
        [["Bern", "1.50"], ["Thun", "1234.25"]],
    ),
    "quoted decimal comma": (
        'city,n\nBern,"1,5"\n',
        "city STRING, n DECIMAL(18,2)",
        [["Bern", "1.50"]],
    ),
    "thousands point": (
        "city;n\nBern;1.234\n",
        "city STRING, n DECIMAL(18,2)",
        [["Bern", "1234.00"]],
    ),
    "thousands comma": (
        'city,n\nBern,"1,234.5"\n',
        "city STRING, n DECIMAL(18,2)",
        [["Bern", "1234.50"]],
    ),
    "windows-1252": (
        "city,n\nZürich €,1\n".encode("cp1252"),
        "city STRING, n INT",
        [["Zürich €", "1"]],
    ),
    "brackets": (
        "city,n\nBern,1.5\nThun,(2)\n",
        "city STRING, n STRING",
        [["Bern", "1.5"], ["Thun", "(2)"]],
    ),
    "units": ("city,n\n,kg\nBern,2\n", "city STRING, n STRING", [[None, "kg"], ["Bern", "2"]]),
    "totals": ("city,n\nBern,2\nTotal,2\n", "city STRING, n INT", [["Bern", "2"], ["Total", "2"]]),
    "no header": ("Zürich,1\nBern,2\n", "_c0 STRING, _c1 INT", CITIES[1]),
    "short row": ("city,n\nBern,2\nThun\n", "city STRING, n INT", [["Bern", "2"], ["Thun", None]]),
    "empty row": ("city,n\nBern,2\n,\n", "city STRING, n INT", [["Bern", "2"], [None, None]]),
    "two separators": (
        "a;b;c, d\nx;y;z, w\n",
        "a STRING, b STRING, c, d STRING",
        [["x", "y", "z, w"]],
    ),
}


def saved(folder, content):
    files = content if isinstance(content, dict) else {"t.csv": content}
    for name, data in files.items():
        (file := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
    return str(folder if isinstance(content, dict) else file)


def shown_statement(location):
    try:
        view_of("listed", location)
    except AuditError as error:
        return error.next_step.partition("--table: ")[2]
    raise AssertionError(f"{location} was not refused")
