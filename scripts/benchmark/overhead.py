"""What auditing adds to TPC-H's own time. Both are clocked in one run: two runs differ by more."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from unittest.mock import patch

import tpch
from measure import Bench, Result

from aqe_audit.live.audit import audit_workload
from aqe_audit.live.builds import Build, resolve
from aqe_audit.live.experiments import planning
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session.session import Session
from aqe_audit.live.worker.protocol import RecordedRun, Request, Task
from aqe_audit.live.workload.files import Statement

SETTINGS = {"spark.driver.memory": "4g", "spark.sql.shuffle.partitions": "4"}


class ClockedSession(Session):
    """Adds up the seconds of each kind of request, from the first query on."""

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self.seconds: Counter[str] = Counter()
        self.queries = 0

    def _statement(self, task: Task) -> RecordedRun:
        run = super()._statement(task)
        self.seconds.clear()
        self._set_up_at = time.perf_counter()
        return run

    def stop(self, *, wait_for_jvm: bool = False) -> None:
        self.seconds["all"] = time.perf_counter() - self._set_up_at
        # Any program has Spark parse its queries. Ours is what the request costs without that.
        parsing = self.seconds.pop("parse")
        for _ in range(self.queries):
            self.parse("SELECT 1")
        self.seconds["parsing"] = parsing - self.seconds["parse"]
        super().stop()

    def _call(self, request: Request) -> Any:
        began = time.perf_counter()
        result = super()._call(request)
        self.seconds[request.method] += time.perf_counter() - began
        if request.method == "capture":
            self.queries += 1
            self.seconds["queries"] += result.milliseconds / 1000
        return result


def overhead(bench: Bench) -> Iterator[Result]:
    build = resolve(Options(spark="4.1", engine="comet:1.2.0", conf=SETTINGS), silent)
    set_up, queries = tpch.statements(bench.folder, build)
    native = _clocked(build, [sql for sql in set_up if not sql.startswith("CACHE")], queries)
    own = native["queries"] + native["parsing"]
    parts = {
        "telling each statement's kind": native["parse"],
        "reading plans and stages": native["capture"] - native["queries"],
    }
    parts["analysis in Python"] = native["all"] - own - sum(parts.values())
    detail = f"{native['all']:.1f} s against {own:.1f} s; for each query: "
    detail += ", ".join(f"{what} {s / len(queries) * 1000:.0f} ms" for what, s in parts.items())
    share = native["all"] / own
    yield Result("TPC-H, all native, against its queries alone", share, 1.01, "x", detail)
    yield Result("seconds of planning again in that run", native["plan"], 0, "")
    cached = _clocked(build, set_up, queries)
    without = cached["all"] - cached["remedies"]
    detail = f"{cached['all']:.1f} s against {without:.1f} s"
    yield Result(
        "cached TPC-H, against it without remedies", cached["all"] / without, 1.1, "x", detail
    )


def _clocked(build: Build, set_up: Sequence[str], queries: Sequence[str]) -> Counter[str]:
    session, original = ClockedSession(build), planning.try_by_planning

    def try_by_planning(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = original(*arguments)
        session.seconds["remedies"] += time.perf_counter() - began
        return result

    statements = [Statement(sql, "set-up") for sql in set_up]
    statements += (Statement(sql, f"q{n}.sql:1", stem=f"q{n}") for n, sql in enumerate(queries, 1))
    with patch.object(planning, "try_by_planning", try_by_planning):
        report = audit_workload(session, statements, build.options, silent)
    assert not report.problems and all(entry.complete for entry in report.queries)
    return session.seconds
