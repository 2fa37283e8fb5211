"""Every kind of statement, as each Spark parses it, against every flag that repeats or skips."""

import pytest
from msgspec.structs import replace

from aqe_audit.live.matrix import run_matrix
from aqe_audit.live.options import silent
from aqe_audit.live.session.process import WorkerStuckError
from aqe_audit.live.worker.protocol import ParsedNode
from aqe_audit.live.workload.statements import Kind, kind_of
from tests.live.fake import RECORDED, FakeSession, join_on_a_cache, workload
from tests.statements import KINDS

LAST = "SELECT 'last'"
REPEATING = {
    "cold_warm": {"cold_warm": True},
    "stress": {"stress": True},
    "prove": {"prove": True},
    "time": {"time": True},
    "restart": {"tries": ({"static": "1"},)},
    "against_spark": {"against_spark": True, "prove": True},
    "all": {"cold_warm": True, "stress": True, "time": True, "tries": ({"static": "1"},)},
}
READ_ONLY = (Kind.QUERY, Kind.LOOKUP, Kind.SETTING, Kind.SESSION)
HIVE = {"spark.sql.catalogImplementation": "hive"}
EXAMPLES = {kind: sql for sql, kind in reversed(KINDS.items())}


@pytest.mark.parametrize("spark", RECORDED)
def test_each_statement_has_its_kind(spark):
    session = FakeSession(spark)
    parseable = [sql for sql in KINDS if RECORDED[spark][sql]]
    assert len(parseable) > 90
    assert {sql: kind_of(session.parse(sql), {}) for sql in parseable} == {
        sql: KINDS[sql] for sql in parseable
    }


def test_what_is_not_listed_counts_as_a_write():
    assert kind_of([ParsedNode("Project"), ParsedNode("NewInsert")], {}) is Kind.UNKNOWN
    assert kind_of([ParsedNode("VacuumTableCommand", True)], {}) is Kind.OTHER_COMMAND
    assert kind_of([ParsedNode("DeleteWithJoin", True)], {}) is Kind.OTHER_COMMAND
    default = {"spark.sql.sources.default": "jdbc"}
    assert kind_of([ParsedNode("CreateTableAsSelect", True)], default) is Kind.WRITE


def times_run(kind, in_set_up, settings, **options):
    sql, session = EXAMPLES[kind], FakeSession("4.1", settings)
    session.audit(LAST if in_set_up else f"{sql}; {LAST}", sql if in_set_up else None, **options)
    assert ("statement", LAST) in session.ran
    return session.ran.count(("statement", sql))


def is_temporary(kind, settings):
    return kind in READ_ONLY or (kind is Kind.DEFINITION and not settings)


@pytest.mark.parametrize("flags", REPEATING)
@pytest.mark.parametrize("settings", [{}, HIVE], ids=["temporary", "hive"])
@pytest.mark.parametrize("in_set_up", [False, True], ids=["workload", "set-up"])
class TestFlags:
    def test_what_writes_runs_once(self, in_set_up, settings, flags):
        for kind in Kind:
            times = times_run(kind, in_set_up, settings, **REPEATING[flags])
            assert times >= 1 if is_temporary(kind, settings) else times == 1, kind

    def test_under_no_write_it_never_runs(self, in_set_up, settings, flags):
        for kind in Kind:
            times = times_run(kind, in_set_up, settings, no_write=True, **REPEATING[flags])
            in_warehouse = kind is Kind.TABLE_IN_WAREHOUSE and in_set_up and not settings
            assert times >= 1 if is_temporary(kind, settings) else times == in_warehouse, kind


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("no_write", [False, True])
@pytest.mark.parametrize("settings", [{}, HIVE], ids=["temporary", "hive"])
def test_a_matrix_repeats_only_what_ends_with_its_session(kind, no_write, settings):
    statements, options = workload(LAST, EXAMPLES[kind], no_write=no_write)
    ran = []
    targets = {"one": options, "two": options}
    columns = run_matrix(
        statements, targets, silent, lambda *_: FakeSession("4.1", settings, ran=ran)
    )
    in_warehouse = kind is Kind.TABLE_IN_WAREHOUSE and no_write and not settings
    runs = is_temporary(kind, settings) or in_warehouse
    assert ran.count(("statement", EXAMPLES[kind])) == 2 * runs
    assert [bool(column.report.problems) for column in columns] == [not (runs or no_write)] * 2


@pytest.mark.parametrize("kind", [kind for kind in Kind if kind is not Kind.QUERY])
def test_after_a_lost_session_the_rest_runs_and_no_write_is_repeated(kind):
    stuck = iter([True])

    def plans(settings):
        if next(stuck, False):
            raise WorkerStuckError("Timed out.")
        return join_on_a_cache(settings)

    session = FakeSession("4.1", plans=plans)
    report = session.audit(f"SELECT 1; {LAST}", EXAMPLES[kind])
    is_repeated = kind in (Kind.SETTING, Kind.SESSION)
    assert session.ran.count(("statement", EXAMPLES[kind])) == 1 + is_repeated
    assert (("statement", LAST) in session.ran, report.problems) == (True, ())
    takes_catalog = "catalog" in (request for request, _ in session.ran)
    assert takes_catalog is (not is_repeated and kind is not Kind.LOOKUP)


def test_what_spark_cannot_parse_never_runs():
    session = FakeSession("3.5")
    report = session.audit(f"EXECUTE IMMEDIATE 'SELECT 1'; {LAST}")
    assert [entry.verdict for entry in report.queries[:2]] == ["failed", "regressed"]
    assert session.ran == [("start", None), ("statement", LAST)]


@pytest.mark.parametrize("fails", [False, True])
def test_after_a_failed_write_queries_go_on_and_nothing_is_dropped(fails):
    session, drop = FakeSession("4.1", HIVE), EXAMPLES[Kind.DEFINITION]
    if fails:
        session.write = lambda query: [replace(query.blank, outcome="failed", note="No space.")]
    report = session.audit(f"{EXAMPLES[Kind.WRITE]}; {LAST}; {drop}")
    assert ("statement", LAST) in session.ran
    assert (("statement", drop) in session.ran, bool(report.problems)) == (not fails, fails)
