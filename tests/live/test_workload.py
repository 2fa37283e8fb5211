import random
from pathlib import Path

import pytest

from aqe_audit.errors import AuditError
from aqe_audit.live.options import Options
from aqe_audit.live.workload.files import Namer, Statement, read_workload
from aqe_audit.live.workload.splitter import split

TRICKY = [
    "SELECT 'a;b', \"c;d\", `e;f`",
    r"SELECT 'it\'s;', 'doubled '';', r'raw\'",
    "SELECT 1 -- not the end;\n+ 2",
    "SELECT /* one; /* nested; */ still; */ 1",
    "SELECT /*+ BROADCAST(d) */ * FROM d",
    "SELECT `it's`, 1 /* it's */ -- it's\n, 2",
    "(select 1)",
    "SELECT '--', '/*'",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **how):
    Path("w.sql").write_text(text, **how)
    return read_workload(Options(workloads=("w.sql",)))


@pytest.mark.parametrize("seed", range(20))
def test_statements_come_back_whole_whatever_stands_between_them(seed):
    rng = random.Random(seed)
    wanted = rng.choices(TRICKY, k=6)
    gaps = [";", ";\n\n", ";;\n", "; -- done; really\n", ";\n/* a; b */\n", "\n;\n"]
    text = "".join(sql + rng.choice(gaps) for sql in wanted[:-1]) + wanted[-1]
    assert [piece.sql for piece in split(text, "w.sql")] == wanted


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_the_same_statements_however_it_was_saved(encoding, newline):
    text = "-- name: café\nselect\u00a0'é\u00a0';\n\nSELECT 2"
    statements = read(text, encoding=encoding, newline=newline)
    assert [(s.sql, s.source, s.name) for s in statements] == [
        ("select 'é\u00a0'", "w.sql:2", "café"),
        ("SELECT 2", "w.sql:4", None),
    ]


def test_an_inline_ignore_belongs_to_the_next_statement():
    _, second = read("SELECT 1;\n-- aqe-audit: ignore never-native because a UDF\nSELECT 2;")
    assert [(i.rule, i.reason, i.source) for i in second.ignores] == [
        ("never-native", "a UDF", "w.sql:3")
    ]


@pytest.mark.parametrize("end", [";", ";;", " ; /* done */"])
def test_a_comment_after_a_semicolon_belongs_to_the_statement_on_its_line(end):
    text = f"SELECT\n1{end} -- aqe-audit: ignore never-native because a UDF\nSELECT 2;"
    first, second = read(text)
    assert ([ignore.source for ignore in first.ignores], second.ignores) == (["w.sql:1"], ())


@pytest.mark.parametrize("again", ["s/a.sql", "s", "./s/../s/a.sql", "link.sql", "hard.sql"])
def test_a_file_that_is_named_twice_runs_once(again):
    Path("s").mkdir()
    Path("s/a.sql").write_text("INSERT INTO t VALUES (1)")
    Path("link.sql").symlink_to("s/a.sql")
    Path("hard.sql").hardlink_to("s/a.sql")
    Path("w.sql").write_text("SELECT 1")
    for options in (
        Options(setup=("s", again), workloads=("w.sql",)),
        Options(setup=("s",), workloads=(again, "w.sql")),
        Options(workloads=("s", again, "w.sql")),
    ):
        assert [statement.source for statement in read_workload(options)] == [
            "s/a.sql:1",
            "w.sql:1",
        ]


def test_a_folder_runs_in_natural_order_after_tables_set_up_and_caches():
    for name in ("q10.sql", "q2.SQL", "setup.sql", ".hidden.sql", "notes.txt", "old/q2.sql"):
        Path("sql", name).parent.mkdir(exist_ok=True, parents=True)
        Path("sql", name).write_text("SELECT 1")
    Path("d.csv").write_text("k\n1\n")
    tables = {"tables": {"d": "d.csv"}, "cache": ("d",)}
    statements = read_workload(Options(workloads=("sql",), setup=("sql/setup.sql",), **tables))
    assert [s.stem or s.source for s in statements] == [
        "--table d",
        "sql/setup.sql:1",
        "--cache d",
        "sql/old/q2",
        "sql/q2",
        "q10",
    ]
    assert "USING csv" in statements[0].sql


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no SQL statement"),
        ("-- only a comment\n;", "no SQL statement"),
        ("PAR1\0\1\2\0\3binary", "not a text file"),
        ("SELECT 1;\nSELECT 'open", "w.sql:2: the ' that opens here is never closed"),
        ("SELECT 1; /* open", r"w.sql:1: the /\* that"),
        ("-- name: a\nSELECT 1;\n-- name: a\nSELECT 2;", "named a: w.sql:2 and w.sql:4"),
        ("-- aqe-audit: ignore never-native\nSELECT 1", "because REASON"),
        ("-- aqe-audit: ignore never-nativ because x\nSELECT 1", "Did you mean never-native"),
        ("SELECT 1;\nBEGIN BEGIN SELECT 1; END;", "w.sql:2: the BEGIN that opens here has no END"),
        ("-- aqe-audit: ignore never-native because x\nBEGIN END", "an entire script"),
        ("-- name: a\nSELECT 1; BEGIN\n-- name: a\nSELECT 2; END", "named a: w.sql:2 and w.sql:4"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(text, message):
    with pytest.raises(AuditError, match=message):
        read(text)


def test_an_unnamed_statement_never_gets_a_name_that_is_taken():
    namer = Namer(read("SELECT 1;\n-- name: w\nSELECT 2;\n-- name: w.3\nSELECT 3"))
    stems = ("w", "w", "x", "x.2", "x")
    assert [namer.name_of(Statement("", "", stem=stem)) for stem in stems] == [
        "w.2",
        "w.4",
        "x",
        "x.2",
        "x.3",
    ]
