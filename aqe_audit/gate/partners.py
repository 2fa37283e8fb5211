"""Which of a baseline's queries each query of a run is, and which are new or gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from os.path import relpath
from pathlib import Path

from aqe_audit.analysis.fingerprint import undated
from aqe_audit.analysis.matching import Query, match_by_identity, match_edited, queries_of, twins
from aqe_audit.analysis.migration import completed
from aqe_audit.gate.accepting import misfit
from aqe_audit.gate.record import record_of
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
        self._files = {*map(relpath, report.sql_files), *(now.file for now in self.current)}
        self.same = match_by_identity(self.earlier, self._later, self._misfit)
        self.edited: dict[Query, Query] = {}
        present = [old for old in self.earlier if not self._record(old).removed]
        if not self.same and not any(self.was_run(self._record(old)) for old in present):
            # Nothing tells which of the baseline's workloads this is, except its queries.
            self.edited = match_edited(present, self._later, misfit=self._misfit)
        self._runs_as = self._workloads_now(present)
        self._share_twins()
        self.edited |= match_edited(self.gone(), self.new(), self._same_workload, self._misfit)

    def new(self) -> list[Query]:
        return [new for new in self._later if new not in self.same and new not in self.edited]

    def not_run(self) -> list[Query]:
        taken = {*self.same.values(), *self.edited.values()}
        return [old for old in self.earlier if old not in taken]

    def gone(self) -> list[Query]:
        """Those that did not run although their workload did."""
        stresses = {now.stress for now in self.current}
        return [
            old
            for old in self.not_run()
            if self._runs_as[self._record(old).workload]
            and not self._record(old).removed
            and old.first.stress in stresses
        ]

    def by_workload(self) -> list[tuple[list[Query], list[Query]]]:
        """The gone and the new queries of each application. All files are one workload."""
        new = defaultdict[str | None, list[Query]](list)
        for query in self.new():
            new[self.current[query.outcomes[0]].application].append(query)
        gone = self.gone()
        return [([q for q in gone if self._same_workload(q, its[0])], its) for its in new.values()]

    def was_run(self, record: Record) -> bool:
        """Whether its workload is certainly part of this run, or no longer exists."""
        if record.file:
            return record.file in self._files or not Path(record.file).exists()
        return any(now.application == record.application is not None for now in self.current)

    def records_for(self, old: Query, new: Query) -> Iterator[tuple[int, Record]]:
        """For each outcome, the record of its phase that accepts it with the least to spare."""
        used: list[tuple[int, str | None]] = []
        for at in new.outcomes:
            entry, now = self._report.queries[at], self.current[at]
            ranks = {
                index: (
                    self.records[index].phase != now.phase,
                    # A log's repeats may share a record; equal statements each need their own.
                    entry.execution_id is None and (index, now.phase) in used,
                    misfit(entry, now, self.records[index]) if old.outcomes[1:] else (),
                )
                for index in old.outcomes
            }
            best = min(ranks, key=ranks.__getitem__)
            used.append((best, now.phase))
            yield at, self.records[best]

    def _record(self, old: Query) -> Record:
        return self.records[old.outcomes[0]]

    def _misfit(self, old: Query, new: Query) -> tuple[int, ...]:
        at, then = next(self.records_for(old, new))
        now = self.current[at]
        return then.workload != now.workload, *misfit(self._report.queries[at], now, then)

    def _same_workload(self, old: Query, new: Query) -> bool:
        now = self.current[new.outcomes[0]]
        return now.application in self._runs_as[self._record(old).workload]

    def _workloads_now(self, present: Sequence[Query]) -> dict[Workload, set[str | None]]:
        """For each workload of the baseline, the applications of this run that it has become."""
        runs_as = defaultdict[Workload, set[str | None]](set)
        workloads = {self._record(old).workload: self._record(old) for old in present}
        has_files = any(now.file for now in self.current)
        for workload, record in workloads.items():
            if (has_files or not record.file) and self.was_run(record):
                runs_as[workload].add(record.application)
        # A workload that the baseline doesn't know is the one that its queries come from.
        moves = {
            (self._record(old).workload, self.current[new.outcomes[0]].workload)
            for new, old in (self.same | self.edited).items()
        }
        for then, now in moves:
            if now not in workloads or not any(then):
                folder = _folder(then) if _folder(now) != _folder(then) else None
                for each in (then, *(w for w in workloads if folder and _folder(w) == folder)):
                    runs_as[each].add(now[1])
        return runs_as

    def _share_twins(self) -> None:
        """A job may run one query many times, and a cache has many readers. SQL runs each once.

        While a query is gone, another line that looks like a known query may be that one, edited.
        """
        matched, gone = {undated(new.first.name) for new in self.same}, self.gone()
        for new in self.new():
            entry = self._report.queries[new.outcomes[0]]
            repeats = entry.execution_id is not None or entry.kind == "cache"
            certain = not gone or undated(entry.name) in matched
            if repeats and certain and (known := twins(new, self.earlier)):
                self.same[new] = min(known, key=lambda old: self._misfit(old, new))


def _folder(workload: Workload) -> Path | None:
    return Path(workload[0]).parent if workload[0] else None
