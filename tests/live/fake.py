"""A Session without Spark. It parses by a recording, and notes all that it is asked to run.

It inherits all that needs no worker. test_fake.py holds the rest to the real signatures.
"""

import dataclasses
import json
import re
from pathlib import Path
from types import MappingProxyType

import msgspec
import pytest
from msgspec.structs import replace

from aqe_audit.live.audit import audit_workload
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.worker.protocol import (
    Executed,
    Leeway,
    ParsedNode,
    QueryError,
    QueryResult,
    RecordedRun,
    SavedCatalog,
)
from aqe_audit.live.workload.files import read_workload
from tests.live.builds import build
from tests.plans import cache, capture, chain, n, scan

PARSED = Path(__file__).parents[1] / "fixtures" / "cases" / "parsed-statements.json"
RECORDED = json.loads(PARSED.read_text())
STAGE_REMEDY = {
    "spark.comet.sparkToColumnar.supportedOperatorList": "Range,RDDScan,TableCacheQueryStage"
}


def join_on_a_cache(settings):
    """It falls to Spark unless the remedy is in force."""
    other = scan("b", "b#2")
    initial = n("CometSortMergeJoin", chain("CometSparkRowToColumnar", cache()), other)
    fixed = STAGE_REMEDY.items() <= settings.items()
    join = "CometSortMergeJoin" if fixed else "SortMergeJoin"
    return capture(initial, n(join, n("TableCacheQueryStage 0", cache()), other))


def on_plain_spark(settings):
    plan = n("SortMergeJoin", cache(), n("Scan parquet|[b#2]"))
    return capture(plan, plan)


def result(rows, **fields):
    """Results are the same if they have as many rows."""
    return QueryResult(rows, buckets={0: (rows, 0)}, **fields)


class FakeComparing:
    """The worker's side of a comparison. It lists no suspects, so only settings are tried."""

    def __init__(self, session):
        self._session = session

    def files_read(self, task):
        return "files"

    def settings(self, task):
        return {k: v for k, v in {**self._session.settings, **task.settings}.items() if v}

    def leeway(self, task, part):
        return Leeway(rows_depend_on="LIMIT" if "LIMIT" in task.sql else None)

    def suspects(self, task, part):
        return []


class FakeKept:
    def changed_input(self, number):
        return None

    def distinct(self, execution_ids):
        return execution_ids[:1]


class FakeDriver:
    def __init__(self, session):
        self.comparing, self.kept = FakeComparing(session), FakeKept()

    def needs_restart(self, settings):
        return "static" in settings

    def keep(self, task):
        return -1


class FakeSession(Session):
    calls = None
    listed_settings = MappingProxyType({})

    def __init__(self, spark="3.5", settings=None, plans=join_on_a_cache, ran=None):
        super().__init__(build(Path("build")), ())
        self.scratch, self.log = Path("/scratch"), Path("spark.log")
        self.settings = {"spark.sql.warehouse.dir": "file:/scratch/warehouse", **(settings or {})}
        self.initial_settings = self.settings
        self.ran = [] if ran is None else ran
        """`(request, sql)` for this session and all that were started from it."""
        self.script_run = RecordedRun(b"")
        self.rows = lambda settings, sql: 1
        self.error = lambda settings: None
        self._spark, self._plans = spark, plans

    def __enter__(self):
        self.ran.append(("start", None))
        return self

    def __exit__(self, kind, *rest):
        pass

    @property
    def driver(self):
        return FakeDriver(self)

    def audit(self, sql, setup=None, **options):
        statements, options = workload(sql, setup, **options)
        return audit_workload(self, statements, options, silent)

    def another(self, settings):
        session = FakeSession(self._spark, self.settings | settings, self._plans, self.ran)
        session.rows, session.error = self.rows, self.error
        return session

    def without_engine(self):
        session = FakeSession(self._spark, self.settings, on_plain_spark, self.ran)
        session.build = dataclasses.replace(self.build, jar=None)
        return session

    def catalog(self):
        return SavedCatalog(f"after {len(self.ran)}", {})

    def take_catalog(self, saved):
        self.ran.append(("catalog", saved.contents))

    def restart(self):
        self.is_lost = False
        self.__enter__()

    def parse(self, sql):
        recorded = RECORDED[self._spark]
        if sql not in recorded and not re.fullmatch(r"(SELECT|TABLE) [^;]+", sql):
            pytest.fail(f"Add this to tests/statements.py, and record it: {sql}")
        if (nodes := recorded.get(sql, recorded["SELECT 1"])) is None:
            raise SparkError("[PARSE_SYNTAX_ERROR]")
        return msgspec.convert(nodes, list[ParsedNode])

    def side_effect(self, query):
        return self.calls

    def execute(self, sql, source=""):
        self.ran.append(("statement", sql))

    def write(self, query):
        self.execute(query.sql)
        return [self._capture(query)]

    def run_script(self, query):
        self.execute(query.sql)
        return self.script_run

    def substitute(self, sql):
        self.ran.append(("substitute", sql))
        return True

    def capture(self, query):
        self._note(query)
        return self._capture(query)

    def result_of(self, query, part, wanted):
        self._note(query)
        settings = {k: v for k, v in {**self.settings, **query.settings}.items() if v}
        if error := self.error(settings):
            return Executed(None, QueryError(error), b"plans")
        return Executed(result(self.rows(settings, query.sql)), None, b"plans")

    def plan(self, query):
        self.ran.append(("plan", dict(query.settings)))
        settings = {k: v for k, v in {**self.settings, **query.settings}.items() if v}
        return replace(query.blank, final=self._plans(settings).final.initial, settings=settings)

    def caches_read(self, query):
        return []

    def cached_queries(self, reader):
        return []

    def capture_of(self, query, plans):
        return replace(self._capture(query), outcome="finished", note=None)

    def milliseconds(self, query):
        self._note(query)
        return 100.0 if query.settings else 300.0

    def phase(self, query):
        return "warm"

    def fill_caches(self, query):
        self.ran.append(("fill", None))

    def empty_caches(self):
        self.ran.append(("empty", None))

    def why_engine_is_off(self, capture):
        return None

    def _note(self, query):
        self.ran.append(("query beneath" if query.beneath else "statement", query.sql))

    def _capture(self, query):
        settings = {k: v for k, v in {**self.settings, **query.settings}.items() if v}
        ran = replace(query.blank, final=self._plans(settings).final, settings=settings)
        error = self.error(settings)
        return replace(ran, outcome="failed", note=error) if error else ran


def workload(sql, setup=None, **options):
    Path("w.sql").write_text(sql)
    Path("s.sql").write_text(setup or "")
    options = Options(workloads=("w.sql",), setup=("s.sql",), **options)
    return read_workload(options), options
