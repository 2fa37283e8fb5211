"""Run a workload's statements in order, and audit those that read data."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.live import scripts
from aqe_audit.live.experiments import cold_warm
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.recorder import Listed, Recorder, may_write
from aqe_audit.live.session.process import WorkerLostError, WorkerStuckError
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload import statements as rule
from aqe_audit.live.workload.files import Namer, Statement
from aqe_audit.live.workload.follower import restart
from aqe_audit.live.workload.history import Audited, Step
from aqe_audit.live.workload.statements import Action, Kind
from aqe_audit.plan import Capture
from aqe_audit.redaction import SECRETS
from aqe_audit.report import Report
from aqe_audit.sources.eventlog.kinds import WITHOUT_A_PLAN
from aqe_audit.wording import listed

# What Spark cannot parse never runs. This only tells whether later statements may depend on it.
_LOOKS_LIKE_SET_UP = re.compile(
    r"(CREATE|REPLACE|DROP|ALTER|SET|RESET|USE|(UN)?CACHE|REFRESH|ADD|DECLARE|TRUNCATE|LOAD)\b",
    re.I,
)
_LOOKS_LIKE_A_QUERY = re.compile(r"(SELECT|TABLE|VALUES)\b", re.I)
_CACHE_TABLE = re.compile(r"CACHE\b", re.I)
_NO_QUERY = "Spark does not plan this statement as a query, so --no-write cannot audit it."


class Runner(Recorder):
    def __init__(
        self,
        session: Session,
        statements: Sequence[Statement],
        options: Options,
        progress: Progress,
        problems: Problems,
        *,
        in_matrix: bool = False,
    ) -> None:
        super().__init__(session, options, progress, problems)
        self._statements = statements
        self._in_matrix = in_matrix
        self._skipped: list[str] = []
        self._without_plan = 0
        self._failed_write: str | None = None

    def run(self) -> Iterator[Audited]:
        statements, namer = self._statements, Namer(self._statements)
        scripts.check_scripts_exist(self._session, statements)
        for number, statement in enumerate(statements, 1):
            place = f"[{number}/{len(statements)}]"
            try:
                kind, calls = self._kind_of(statement)
            except SparkError as error:
                scripts.check_scripts_are_on(statement, error)
                if statement.is_set_up or _LOOKS_LIKE_SET_UP.match(statement.sql):
                    raise _failed_set_up(statement, error) from error
                if not _LOOKS_LIKE_A_QUERY.match(statement.sql):
                    self._failed_write = statement.source
                blank = self._blank(statement, namer)
                yield self._record(replace(blank, outcome="failed", note=error.cause), None)
                continue
            action = self._action_for(statement, kind)
            if action is not Action.RUN or rule.may_repeat(kind, temporary_catalog=False):
                self._save_catalog()
            if kind is not Kind.QUERY:
                SECRETS.learn_from_text(statement.sql)
            if kind in rule.AUDITED and not statement.is_set_up:
                blank = self._blank(statement, namer)
                self._progress(f"{place} {blank.name}")
                yield from self._audit(statement, kind, action, blank, calls)
                yield from self._caches(self._collector.entries(), Query("", blank))
            elif action is Action.RUN:
                if kind is not Kind.SETTING:
                    self._progress(f"{place} {statement.source}")
                self._set_up(statement, kind)
            if action is Action.SKIP:
                self._skip(statement, kind)
        if not self.audited:
            raise AuditError("The workload has no query to audit.", "Add a SELECT or an INSERT.")

    def listed(self) -> list[Listed]:
        caches = self._listed_caches(self._collector.entries())
        return [*((audited.entry, audited) for audited in self.audited), *caches]

    def report(self) -> Report:
        skipped = [f"--no-write skipped {listed(self._skipped)}."] if self._skipped else []
        return Report(
            queries=tuple(entry for entry, _ in self.listed()),
            problems=self._problems.found,
            notes=(*skipped, *self.notes),
            skipped={WITHOUT_A_PLAN: self._without_plan} if self._without_plan else {},
            cold_warm=self._options.cold_warm,
        )

    @property
    def _temporary_catalog(self) -> bool:
        return rule.has_temporary_catalog(self._session.settings, str(self._session.scratch))

    def _kind_of(self, statement: Statement) -> tuple[Kind, str | None]:
        """With what it calls that may write, where that would be repeated or must not happen."""
        session, options = self._session, self._options
        nodes = session.parse(statement.sql)
        kind = rule.kind_of(nodes, session.settings)
        matters = options.repeats or options.no_write or self._in_matrix
        if not (matters and rule.computes_rows(nodes, kind)):
            return kind, None
        blank = Capture(name="", source=statement.source)
        if (calls := session.side_effect(Query(statement.sql, blank))) is None:
            return kind, None
        runs = "did not run" if options.no_write else "ran only once"
        self._notes.append(f"{statement.source} {runs}, because {may_write(calls)}.")
        return rule.with_side_effect(kind), calls

    def _action_for(self, statement: Statement, kind: Kind) -> Action:
        action = rule.action_for(
            kind,
            is_set_up=statement.is_set_up,
            temporary_catalog=self._temporary_catalog,
            no_write=self._options.no_write,
            in_matrix=self._in_matrix,
        )
        if action is Action.REFUSE:
            raise AuditError(
                f"{statement.source} changes data or tables, and each target would run it again.",
                "Run it beforehand and name its tables with --table, or add --no-write.",
            )
        lasts = not rule.may_repeat(kind, temporary_catalog=self._temporary_catalog)
        if self._failed_write and action is Action.RUN and lasts:
            raise AuditError(
                f"{statement.source} and the statements after it did not run: it changes data, "
                f"and may depend on {self._failed_write}, which failed.",
                "Correct that statement, or add --no-write to audit the queries alone.",
            )
        return action

    def _blank(self, statement: Statement, namer: Namer) -> Capture:
        return Capture(
            name=namer.name_of(statement),
            source=statement.source,
            named=statement.name is not None,
            environment=self._session.build.environment,
        )

    def _set_up(self, statement: Statement, kind: Kind) -> None:
        try:
            if _CACHE_TABLE.match(statement.sql):
                self._fill_cache(statement)
            else:
                self._session.execute(statement.sql, statement.source)
        except SparkError as error:
            raise _failed_set_up(statement, error) from error
        if kind not in (Kind.QUERY, Kind.LOOKUP):
            repeatable = rule.may_repeat(kind, temporary_catalog=self._temporary_catalog)
            self.steps.append(Step(statement, kind, repeatable))

    def _fill_cache(self, statement: Statement) -> None:
        """Audit the plan inside the cache, whether or not a query will read it."""
        environment = self._session.build.environment
        blank = Capture(name="CACHE TABLE", source=statement.source, environment=environment)
        for capture in self._session.write(Query(statement.sql, blank)):
            if capture.outcome == "failed":
                raise SparkError(capture.note or "")
            if capture.outcome == "finished":
                self._collector.add(replace(capture, caches_only=True))
            else:
                self._record(capture, None)

    def _save_catalog(self) -> None:
        """Another session takes over the catalog in place of the steps that changed it."""
        last = self.steps[-1] if self.steps else None
        if last and not (last.catalog or rule.may_repeat(last.kind, temporary_catalog=False)):
            self.steps[-1] = dataclasses.replace(last, catalog=self._session.catalog())

    def _skip(self, statement: Statement, kind: Kind) -> None:
        self._skipped.append(statement.source)
        if rule.may_substitute(kind, temporary_catalog=self._temporary_catalog):
            # If its query is faulty, the statements that need it will say so.
            with suppress(SparkError):
                if self._session.substitute(statement.sql):
                    self.steps.append(Step(statement, kind, repeatable=True, substituted=True))

    def _audit(
        self, statement: Statement, kind: Kind, action: Action, blank: Capture, calls: str | None
    ) -> Iterator[Audited]:
        query = Query(statement.sql, blank, beneath=kind in rule.HOLDS_A_QUERY)
        writes = kind is not Kind.QUERY and action is Action.RUN
        first = len(self.audited)
        try:
            if kind is Kind.SCRIPT and writes:
                self._run_script(statement, query)
            elif calls and not writes:
                note = f"--no-write did not run it, because {may_write(calls)}."
                self._record(replace(blank, outcome="unfinished", note=note), None)
            else:
                self._run_query(query, writes, repeatable=kind not in (Kind.UNKNOWN, Kind.SCRIPT))
        except WorkerLostError as lost:
            self._record(replace(blank, outcome="failed", note=lost.cause), None)
            if kind is Kind.QUERY:
                self.audited[-1] = dataclasses.replace(
                    self.audited[-1], query=query, has_crashed=True
                )
            self._recover(lost, statement, writes)
        if writes:
            failed = any(each.entry.verdict == "failed" for each in self.audited[first:])
            if failed and kind is not Kind.SCRIPT:
                self._failed_write = statement.source
            self.steps.append(Step(statement, kind, repeatable=False))
            if self._options.repeats:
                self._save_catalog()
            why_not = calls and may_write(calls)
            self.audited[first:] = (
                dataclasses.replace(each, position=len(self.steps), why_not=why_not or each.why_not)
                for each in self.audited[first:]
            )
        yield from self.audited[first:]

    def _run_query(self, query: Query, writes: bool, repeatable: bool) -> None:
        """The statement itself runs once. Experiments run only its query."""
        session, options, first = self._session, self._options, len(self.audited)
        cold = cold_warm.run_cold(session, query) if options.cold_warm and repeatable else None
        if cold is not None:
            self._record(cold, query)
            if cold.outcome == "failed" and not writes:
                return
        if writes:
            captures = session.write(query)
            self._without_plan += not captures
        else:
            capture = session.capture(query) if repeatable else None
            captures = [capture or replace(query.blank, outcome="unfinished", note=_NO_QUERY)]
        for capture in captures:
            self._record(capture, query if repeatable and len(captures) == 1 else None, not writes)
        if cold is not None and captures:
            self.audited[first] = cold_warm.with_rework(
                self.audited[first], self.audited[first + 1].entry
            )
        self._stress(query, self.audited[first:], repeatable)

    def _run_script(self, script: Statement, query: Query) -> None:
        session = self._session
        run = session.run_script(query)
        # A failed query in a script does not count, because a handler may have caught its error.
        if run.error is not None:
            self._failed_write = script.source
        blank = replace(query.blank, settings=session.settings)
        captures = list(scripts.captures_of(run, script.parts or (), blank))
        self._without_plan += not captures
        self._record_folded(captures, scripts.RUNS_ONCE)
        if self._options.repeats:
            self._notes.append(f"{blank.name} is a script, so its queries ran only once.")

    def _recover(self, lost: WorkerLostError, statement: Statement, writes: bool) -> None:
        """Go on in a new JVM, unless a write was cut short, on which later statements may rely."""
        cause = f"{statement.source}: {lost.cause}"
        if writes:
            raise AuditError(f"{cause} The statements after it did not run.", lost.next_step)
        if not isinstance(lost, WorkerStuckError):
            self._problems.add(AuditError(cause, lost.next_step))
        self._progress(f"Starting {self._session.build} again")
        restart(self._session, self.steps)


def _failed_set_up(statement: Statement, error: SparkError) -> AuditError:
    return AuditError(
        f"{statement.source}: set-up failed: {error.cause}",
        "Correct that statement. The statements after it did not run.",
    )
