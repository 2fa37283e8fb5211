"""Which of a baseline's queries each query of a run is, and which are new or gone."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from os.path import relpath
from pathlib import Path

from aqe_audit.analysis.fingerprint import undated
from aqe_audit.analysis.matching import (
    MatchedQuery,
    Work,
    match_by_identity,
    match_edited,
    queries_of,
)
from aqe_audit.analysis.migration import completed
from aqe_audit.analysis.record import record_of
from aqe_audit.report import SCHEMA, Report
from aqe_audit.report.baseline import Record

Workload = tuple[str | None, str | None]
"""A file, or an application's name."""


class Partners:
    """One baseline may serve several workloads, so a query that did not run need not be gone."""

    def __init__(self, report: Report, records: Sequence[Record]) -> None:
        self.current = [record_of(entry, report.cold_warm) for entry in report.queries]
        if any(record.schema < SCHEMA for record in records):
            records = completed(records, list(zip(report.queries, self.current, strict=True)))
        self.records = records
        self._report = report
        self.earlier, self._later = queries_of(records), queries_of(self.current)
        self.ran = self._workloads_that_ran()
        """The baseline's workloads that are certainly part of this run, or no longer exist."""
        self.same = match_by_identity(self.earlier, self._later)
        self.edited: dict[MatchedQuery, MatchedQuery] = {}
        if not self.same and not self.ran:
            # Nothing tells which of the baseline's workloads this is, except its queries.
            present = [old for old in self.earlier if not old.first.removed]
            self.edited = match_edited(present, self._later)
        self._moved = self._workloads_that_moved()
        self._share_repeats()
        self.edited |= match_edited(self.gone(), self.new())

    def new(self) -> list[MatchedQuery]:
        return [new for new in self._later if new not in self.same and new not in self.edited]

    def not_run(self) -> list[MatchedQuery]:
        taken = {*self.same.values(), *self.edited.values()}
        return [old for old in self.earlier if old not in taken]

    def gone(self) -> list[MatchedQuery]:
        """Those that did not run although their workload did."""
        stresses, workloads = {now.stress for now in self.current}, self.ran | self._moved
        return [
            old
            for old in self.not_run()
            if old.first.workload in workloads
            and not old.first.removed
            and old.first.stress in stresses
        ]

    def _workloads_that_ran(self) -> set[Workload]:
        ran = {now.workload for now in self.current if any(now.workload)}
        ran |= {(relpath(file), None) for file in self._report.sql_files}
        has_files = any(file for file, _ in ran)
        return {
            (file, application)
            for file, application in {r.workload for r in self.records if not r.removed}
            if (file, application) in ran or (has_files and file and not Path(file).exists())
        }

    def _workloads_that_moved(self) -> set[Workload]:
        """Those whose queries turn up in a file or an application that the baseline lacks.

        If one file of a folder turns up in another folder, the whole folder was moved or copied.
        """
        known = {record.workload for record in self.records if not record.removed}
        moves = {
            (old.first.workload, new.first.workload)
            for new, old in (self.same | self.edited).items()
            if new.first.workload not in known or not any(old.first.workload)
        }
        folders = {_folder(then) for then, now in moves if _folder(then) != _folder(now)} - {None}
        return {then for then, _ in moves} | {each for each in known if _folder(each) in folders}

    def _share_repeats(self) -> None:
        """A job may run one query many times, and a cache has many readers. SQL runs each once.

        While a query is gone, another line that looks like a known query may be that one, edited.
        """
        twins = defaultdict[Hashable, dict[Work, MatchedQuery]](dict)
        for old in self.earlier:
            twins[old.key, old.shape].setdefault(old.work, old)
        matched, gone = {undated(new.first.name) for new in self.same}, self.gone()
        for new in self.new():
            entry = self._report.queries[new.outcomes[0]]
            repeats = entry.execution_id is not None or entry.kind == "cache"
            certain = not gone or undated(entry.name) in matched
            if repeats and certain and (known := twins.get((new.key, new.shape))):
                self.same[new] = min(known.values(), key=lambda old: len(new.work - old.work))


def _folder(workload: Workload) -> Path | None:
    return Path(workload[0]).parent if workload[0] else None
