"""Starting Python workers is start-up by Spark's timers, however many rows follow."""

import pytest

from tests.analysis.test_times import PYTHON, Run, audit, capture


@pytest.mark.parametrize(
    ("starting", "preparing", "start_up"),
    [
        (3_000, 4_900, 7_900),
        # A worker that is reused adds the time that it stood idle.
        (0, 6_000, None),
        (1_500, 60_000, 1_500),
    ],
)
def test_only_new_workers_count(starting, preparing, start_up):
    run = Run()
    timers = {
        PYTHON: 9_000,
        "time to start Python workers": starting,
        "time to initialize Python workers": preparing,
    }
    scan = run.scan(rows=200_000)
    plan = run.node("ArrowEvalPython [slow(k#1)#2]", scan, rows=200_000, timers=timers)
    (blocker,) = audit(capture(plan, run.stage(9_000))).blockers
    assert (blocker.time_ms, blocker.start_up_ms) == (8_900, start_up)
