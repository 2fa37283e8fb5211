"""Starting a JVM is what takes the time, so the tests share one for each build."""

from contextlib import ExitStack

from msgspec.structs import replace

from aqe_audit.live.audit import audit_workload
from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session import startup
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.files import read_workload
from tests.spark.workloads import CACHES, FILES, SMALL

NATIVE_CACHE = "spark.comet.exec.inMemoryCache.enabled"


class Pool(ExitStack):
    def __init__(self, tables):
        super().__init__()
        self._tables = tables
        self._sessions = {}

    def session(self, build):
        """Stands in for a new session: the settings that it can change at run time are SET."""
        static = {key: value for key, value in build.settings.items() if key == NATIVE_CACHE}
        key = (build.environment, *static.items())
        if key not in self._sessions:
            started = resolve(replace(build.options, conf=SMALL | static), silent)
            self._sessions[key] = self.enter_context(Session(started, startup.for_demo(started)))
            self._add_tables(self._sessions[key])
        return SharedSession(self, self._sessions[key], build)

    def _add_tables(self, session):
        for name, rows in FILES.items():
            path = self._tables / name
            if not path.exists():
                session.execute(f"INSERT OVERWRITE DIRECTORY '{path}' USING parquet {rows}")
            session.execute(f"CREATE TEMPORARY VIEW {name} USING parquet OPTIONS (path '{path}')")


class SharedSession(Session):
    """Starting it resets the shared JVM, and stopping it does nothing."""

    keeps_caches = False

    def __init__(self, pool, started, build):
        vars(self).update(vars(started), build=build)
        self._pool, self._defaults = pool, started.initial_settings

    def __enter__(self):
        for sql in ("USE default", *(() if self.keeps_caches else ["CLEAR CACHE"])):
            self.execute(sql)
        for key, _ in self.settings.items() - self._defaults.items():
            self.execute(f"RESET {key}")
        for key, value in self.build.settings.items() - self._defaults.items():
            self.execute(f"SET {key}={value}")
        self.initial_settings = self.settings
        return self

    def __exit__(self, *error):
        pass

    def stop(self, *, wait_for_jvm=False):
        pass

    def execute(self, sql, source=""):
        # An earlier test may have left a view of that name.
        sql = sql.replace("CREATE TEMPORARY VIEW", "CREATE OR REPLACE TEMPORARY VIEW")
        super().execute(sql, source)

    def _statement(self, task):
        if task.sql.startswith("CACHE TABLE t AS"):
            self.execute("DROP VIEW IF EXISTS t")
        return super()._statement(task)

    def another(self, settings):
        return self._pool.session(super().another(settings).build)


class Spark:
    """Audits SQL in the shared session of one build."""

    def __init__(self, pool, options, folder):
        self.session = pool.session(resolve(options, silent))
        self._file = folder / "w.sql"
        self._has_caches = False

    def audit(self, sql, setup="", keeps_caches=False, **options):
        self._file.write_text(sql)
        self._file.with_stem("setup").write_text(setup)
        files = {"workloads": (str(self._file),), "setup": (str(self._file.with_stem("setup")),)}
        options = Options(**files, **options)
        self.session.keeps_caches, self._has_caches = keeps_caches, False
        return audit_workload(self.session, read_workload(options), options, silent)

    def case(self, case):
        totals = "CREATE TEMPORARY VIEW totals AS SELECT k, sum(v) total FROM a GROUP BY k;"
        ready = self._has_caches
        set_up = "" if ready else f"{CACHES}{totals} CACHE TABLE totals;"
        settings = "".join(f"SET {key}={value};" for key, value in case.get("conf", {}).items())
        report = self.audit(set_up + settings + case["sql"], keeps_caches=ready)
        self._has_caches = True
        assert report.problems == ()
        return report.queries[0]
