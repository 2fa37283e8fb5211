from aqe_audit.errors import AuditError
from aqe_audit.gate.comparisons import judge_matrix
from aqe_audit.gate.policy import Policy
from aqe_audit.live.matrix import run_matrix
from aqe_audit.live.options import silent
from tests.live.fake import STAGE_REMEDY, FakeSession, workload


def matrix(*sessions, sql="SELECT 1"):
    statements, options = workload(sql)
    waiting = iter(sessions)

    def new_session(options, progress):
        if isinstance(session := next(waiting), BaseException):
            raise session
        return session

    targets = {str(number): options for number in range(len(sessions))}
    columns = run_matrix(statements, targets, silent, new_session)
    return judge_matrix(columns, dict.fromkeys(targets, Policy()))


def test_a_later_target_may_gain_operators_and_not_lose_them():
    assert matrix(FakeSession(), FakeSession(settings=STAGE_REMEDY)).exit_code == 0
    assert matrix(FakeSession(settings=STAGE_REMEDY), FakeSession()).exit_code == 1


def test_results_that_differ_fail():
    other = FakeSession()
    other.rows = lambda settings, sql: 2
    result = matrix(FakeSession(), FakeSession(), other)
    assert [column.results_agree for column in result.targets] == [{}, {"w": True}, {"w": False}]
    assert result.exit_code == 1


def test_other_rows_under_a_limit_without_an_order_neither_differ_nor_pass():
    other = FakeSession()
    other.rows = lambda settings, sql: 2
    result = matrix(FakeSession(), other, sql="SELECT * FROM t LIMIT 1")
    assert (result.exit_code, result.targets[1].results_agree) == (2, {"w": None})


def test_a_target_that_cannot_start_does_not_stop_the_others():
    result = matrix(FakeSession(), AuditError("No jar."), FakeSession())
    assert [len(column.report.queries) for column in result.targets] == [1, 0, 1]
    assert (result.exit_code, result.targets[1].report.problems[0].message) == (2, "No jar.")


def test_ctrl_c_stops_the_matrix():
    result = matrix(FakeSession(), KeyboardInterrupt(), FakeSession())
    assert (len(result.targets), result.exit_code) == (2, 2)
