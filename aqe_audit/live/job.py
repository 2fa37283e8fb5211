"""Audit a PySpark job. It runs once, unmodified; experiments run only its queries again."""

import dataclasses
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.analysis.collector import outcome_of
from aqe_audit.live.audit import audit
from aqe_audit.live.command.job import run_job
from aqe_audit.live.experiments import cold_warm
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.recorder import Listed, Recorder, may_write
from aqe_audit.live.session.job import JobSession
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.workload.files import Statement
from aqe_audit.live.workload.history import Audited, Step
from aqe_audit.live.workload.statements import Kind
from aqe_audit.plan import Capture
from aqe_audit.report import Entry, Report
from aqe_audit.wording import listed


def audit_job(session: JobSession, options: Options, progress: Progress) -> Report:
    """`session` is started here, and stopped."""
    problems = Problems()
    return audit(
        session, JobRunner(session, options, progress, problems), options, progress, problems
    )


class JobRunner(Recorder):
    def __init__(
        self, session: JobSession, options: Options, progress: Progress, problems: Problems
    ) -> None:
        super().__init__(session, options, progress, problems)
        self._job = session
        self._logged = Report()
        self._repeated: dict[int, Audited] = {}
        """By their place among the log's entries."""
        self._not_repeated: dict[str, list[str]] = {}
        self._rounds: dict[tuple[str | None, Hashable], list[int]] = {}

    def run(self) -> Iterator[Audited]:
        job = self._job
        self._logged = run_job(job, self._problems, self._note_round)
        if not job.settings:
            return
        self.steps.append(Step(Statement("", str(job.path)), Kind.UNKNOWN, repeatable=False))
        for place, entry in enumerate(self._logged.queries):
            has_run = entry.complete or (entry.verdict == "failed" and self._options.repeats)
            if entry.kind == "query" and has_run and not entry.schema_inference:
                yield from self._repeat(place, entry)

    def listed(self) -> list[Listed]:
        logged, own = self._logged.queries, set(self._repeated.values())
        entries = [
            *(
                (e, self._repeated.get(place))
                for place, e in enumerate(logged)
                if e.kind == "query"
            ),
            *((each.entry, each) for each in self.audited if each not in own),
        ]
        entries.sort(key=lambda pair: pair[0].schema_inference)
        return [*entries, *self._listed_caches(logged)]

    def report(self) -> Report:
        logged = self._logged
        skipped = (
            f"Not run again, because {why}: {listed(list(dict.fromkeys(names)))}."
            for why, names in self._not_repeated.items()
        )
        return replace(
            logged,
            queries=tuple(entry for entry, _ in self.listed()),
            problems=tuple(dict.fromkeys((*logged.problems, *self._problems.found))),
            applications=0,
            notes=(*self.notes, *logged.notes, *skipped),
            cold_warm=self._options.cold_warm,
        )

    def _note_round(self, capture: Capture) -> None:
        """The report folds a loop's rounds into one entry, and each must still be compared."""
        if self._options.repeats and capture.execution_id is not None and not capture.streaming:
            key = capture.application, outcome_of(audit_capture(capture))
            self._rounds.setdefault(key, []).append(capture.execution_id)

    def _repeat(self, place: int, entry: Entry) -> Iterator[Audited]:
        audited = self._audited(entry, entry.execution_id or 0)
        first = len(self.audited)
        self.audited.append(audited)
        self._repeated[place] = audited
        if audited.query is not None and entry.complete:
            self._cold(audited.query)
            self._stress(audited.query, [audited])
        yield from self.audited[first:]
        for execution_id in self._other_rounds(entry):
            yield dataclasses.replace(self._audited(entry, execution_id), first_round=audited)
        if audited.query is not None and entry.tables and not self._job.is_lost:
            yield from self._caches(self._logged.queries, audited.query)

    def _other_rounds(self, entry: Entry) -> list[int]:
        """One execution of each further query that the entry stands for."""
        if (
            entry.count == 1
            or self._job.is_lost
            or entry.application != self._job.settings["spark.app.id"]
        ):
            return []
        own = entry.execution_id or 0
        rounds = (
            ids
            for (application, _), ids in self._rounds.items()
            if application == entry.application
        )
        return self._job.driver.kept.distinct(
            [own, *next((ids for ids in rounds if own in ids), [])]
        )[1:]

    def _audited(self, entry: Entry, execution_id: int) -> Audited:
        query = None
        why_not: str | None = "its SparkContext has stopped"
        if entry.application == self._job.settings["spark.app.id"] and not self._job.is_lost:
            why_not = self._job.why_not_kept(execution_id)
        if why_not is None:
            blank = Capture(name="", source="", environment=self._job.build.environment)
            query = Query("", blank, kept=execution_id).named(entry)
            why_not = self._why_not(query) if self._options.repeats else None
        # Under --against-spark the reason stands in the query's own row.
        if why_not and self._options.repeats and not self._options.against_spark:
            self._not_repeated.setdefault(why_not, []).append(entry.name)
        return Audited(
            entry,
            None if why_not else query,
            len(self.steps),
            self._job.settings,
            exact=False,
            why_not=why_not,
            to_plan=query,
        )

    def _why_not(self, query: Query) -> str | None:
        if calls := self._job.side_effect(query):
            return may_write(calls)
        try:
            changed = self._job.changed_input(query)
        except SparkError as error:
            return error.cause
        return changed and f"the job changed {changed} afterwards"

    def _cold(self, query: Query) -> None:
        if self._options.cold_warm and (cold := cold_warm.run_cold(self._job, query)):
            warm = audit_capture(self._job.capture(query) or query.blank)
            self.audited[-1] = cold_warm.with_rework(self._record(cold, query), warm)
