"""SQL scripts: where they end, and what the queries inside are called."""

import pytest

from aqe_audit.live.worker.protocol import RecordedRun
from aqe_audit.live.workload.splitter import split
from tests.live.fake import RECORDED, FakeSession
from tests.sources import logs

SCRIPTS = {
    "BEGIN END": [],
    "begin not atomic select 1; end": ["SELECT"],
    "BEGIN BEGIN SELECT 1; END; a: BEGIN b: BEGIN END b; END a; VALUES (1); END": [
        "SELECT",
        "VALUES",
    ],
    "BEGIN SELECT begin, end, CASE WHEN a THEN begin END end FROM t; SELECT :begin; END": ["SELECT"]
    * 2,
    "BEGIN SELECT 'END;' /* END; */ -- END;\n; END": ["SELECT"],
    "BEGIN IF CASE WHEN a THEN b END THEN BEGIN USE d; END; ELSEIF (SELECT 1 then) THEN SET a = 1; "
    "ELSE BEGIN END; END IF; END": ["IF", "USE", "ELSEIF", "SET"],
    "BEGIN CASE a WHEN 1 THEN BEGIN USE d; END; WHEN 2 THEN TABLE t; END CASE; END": [
        *("CASE", "USE", "WHEN", "TABLE")
    ],
    "BEGIN l: WHILE a DO BEGIN LEAVE l; END; END WHILE l; LOOP BEGIN END; END LOOP; END": [
        *("WHILE", "LEAVE")
    ],
    "BEGIN REPEAT BEGIN END; UNTIL a END REPEAT; FOR r AS SELECT t.do FROM t DO BEGIN END; "
    "END FOR; END": ["UNTIL", "FOR"],
    "BEGIN DECLARE EXIT HANDLER FOR SQLSTATE '22012', NOT FOUND, A.B BEGIN USE d; END; "
    "DECLARE EXIT HANDLER FOR SQLEXCEPTION SELECT 1; END": ["USE", "SELECT"],
}
SCRIPT = """\
BEGIN
  WHILE i < 2 DO
    INSERT INTO t TABLE s; -- name: load
  END WHILE;
  -- aqe-audit: ignore never-native because it is small
  SET i = (TABLE t); TABLE t;
END"""
NO_DATA = logs.chain("Project", "Scan OneRowRelation")


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_is_one_statement(script):
    before, piece, after = split(f"SELECT 1;\n{script};\nSELECT end", "w.sql")
    assert (before.sql, piece.sql, after.sql) == ("SELECT 1", script, "SELECT end")
    assert [word.text for word in piece.script_parts] == SCRIPTS[script]
    assert [each.sql for each in split(script, "w.sql")] == [script]


@pytest.mark.parametrize("begin", ["BEGIN", "begin transaction"])
def test_the_start_of_a_transaction_is_no_script(begin):
    assert [piece.script_parts for piece in split(f"{begin}; SELECT 1", "w.sql")] == [None] * 2


@pytest.fixture
def audit(monkeypatch):
    monkeypatch.setitem(RECORDED["4.1"], SCRIPT, RECORDED["4.1"]["BEGIN END"])

    def run(*executions, error=None, **options):
        session = FakeSession("4.1")
        events = [e for at, each in enumerate(executions) for e in logs.heard(at, **each)]
        session.script_run = RecordedRun(logs.log(events), error=error)
        return session.audit(f"\n{SCRIPT}", **options)

    return run


def test_each_query_has_its_name_and_line_and_a_loop_is_one_entry(audit):
    one_round = [{"plan": NO_DATA, "position": (2, 2)}, {"plan": logs.NATIVE, "position": (3, 18)}]
    report = audit(
        *one_round * 2,
        {"plan": logs.node("SetVariable", logs.NATIVE), "position": (6, 2)},
        {"plan": logs.FALLEN},
        {"plan": logs.node("Project", logs.node("LocalTableScan")), "position": (6, 21)},
        prove=True,
    )
    assert [(q.name, q.source, q.verdict, q.count) for q in report.queries] == [
        ("load", "w.sql:4", "native", 2),
        ("w#3", "w.sql:7", "native", 1),
        ("w#4", "w.sql:7", "partial", 1),
    ]
    assert "w is a script, so its queries ran only once." in report.notes


def test_a_failure_is_reported_once_whether_or_not_a_query_had_it(audit):
    def verdicts(*executions):
        return [(q.name, q.verdict) for q in audit(*executions, error="No table t.").queries]

    good = {"plan": logs.NATIVE, "position": (3, 4)}
    bad = {"plan": None, "error": "No table t.", "position": (6, 21)}
    assert verdicts(good, bad) == [("load", "native"), ("w#4", "failed")]
    assert verdicts(good) == [("load", "native"), ("w", "failed")]


def test_under_no_write_it_is_skipped_and_unchecked(audit):
    report = audit({"plan": logs.NATIVE, "position": (3, 4)}, no_write=True)
    assert [q.verdict for q in report.queries] == ["unchecked"]
    assert "--no-write skipped w.sql:2." in report.notes


def test_spark_3_refuses_it_before_anything_runs():
    session = FakeSession("3.5")
    (problem,) = session.audit("INSERT INTO t SELECT 1;\nBEGIN END").problems
    assert problem.message == "w.sql:2: Spark 3.5 has no BEGIN ... END scripts."
    assert session.ran == [("start", None)]
