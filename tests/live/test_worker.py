import weakref
from unittest.mock import Mock

import msgspec
import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.live.session.replies import QueryRun, to_captures
from aqe_audit.live.worker.jvm import Function0
from aqe_audit.live.worker.plans import PlanReader
from aqe_audit.plan import Capture
from aqe_audit.redaction import Secrets
from tests.sources import logs


@pytest.mark.parametrize(
    ("failing", "note"),
    [("executedPlan", "Its plan could not be read: boom"), ("analyzed", "with AQE off: boom")],
)
def test_a_plan_that_cannot_be_had_leaves_the_query_unchecked(failing, note):
    jvm, execution = Mock(), Mock()
    native = logs.node("ProjectExecTransformer")
    jvm.large_to_python.side_effect = [logs.adaptive(native, final=True), native]
    getattr(execution, failing).side_effect = RuntimeError("boom")
    plans = PlanReader(jvm, {"signature": "", "tags": [], "plans_late": True}).read(execution)
    run = msgspec.convert({"executions": [plans]}, QueryRun)
    (capture,) = to_captures(run, Capture(name="insert", source="w.sql:1"), Secrets())
    entry = audit_capture(capture)
    assert (entry.verdict, entry.complete, entry.note.endswith(note)) == ("unchecked", False, True)


def test_a_callback_lets_go_of_its_query_once_it_has_run():
    """Otherwise every query's broadcasts stay on the driver's heap until the session ends."""

    class Execution:
        def count(self):
            return 7

    execution = Execution()
    callback, held = Function0(execution.count), weakref.ref(execution)
    del execution
    assert held() is not None
    assert (callback.apply(), held()) == (7, None)
