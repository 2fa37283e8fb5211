"""The answers of a workload's queries: which to compare, --try on a fault, and what to advise."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.live.experiments.faults import Compared, compare_results, proven
from aqe_audit.live.experiments.prove import own_remedy
from aqe_audit.live.experiments.switching import trial
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Side
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Audited
from aqe_audit.report import Entry, Recommendation, Report
from aqe_audit.wording import counted, listed, spelled

Settings = Mapping[str, str]


def raised_an_error(entry: Entry) -> bool:
    """A timeout is none."""
    return entry.verdict == "failed" and not (entry.note or "").startswith("Timed out")


def compare_answers(spark: Side, engine: Side, audited: Audited) -> tuple[Compared, str | None]:
    """With a digest of the files that it read. A SparkError completes `Not compared: ...`."""
    entry = audited.entry
    if audited.ended_session:
        return compare_results(spark, engine, entry.note), None
    if (files := engine.files_read()) is None:
        raise SparkError("Spark has no query beneath this write that can run alone")
    try:
        same_files = spark.files_read() == files
    except SparkError as error:
        raise SparkError(f"it fails on plain Spark: {error.cause}") from error
    if not same_files:
        raise SparkError("its files changed after the first session had listed them")
    if len({side.session.phase(side.query) is None for side in (spark, engine)}) > 1:
        raise SparkError("it reads a cache in only one of the two sessions")
    compared = compare_results(spark, engine)
    if entry.complete or compared.finding:
        return compared, files
    if audited.exact:
        return compare_results(spark, engine, f"{entry.note} It did not fail again."), files
    raise SparkError("its query does not fail by itself, and the rest is not repeated")


def with_tries(
    compared: Compared,
    tries: Sequence[Settings],
    restarted: Callable[[Settings], AbstractContextManager[Side]],
) -> Compared:
    """`restarted` gives the query in a new session with these settings."""
    fault, finding = compared.fault, compared.finding
    if fault is None or finding is None or compared.lost:
        return compared
    remedies = list(finding.remedies)
    for settings in (each for each in tries if all(each != r.settings for r in finding.remedies)):
        remedy = own_remedy(fault.engine.session, dict(settings))
        changed = nullcontext(fault.engine.under(settings))
        try:
            with restarted(settings) if remedy.restart else changed as side:
                remedies.append(proven(remedy, fault, trial(fault, side.only(fault.engine.part))))
        except AuditError as error:
            remedies.append(replace(remedy, note=f"not tried: {error.cause}"))
    return dataclasses.replace(compared, finding=replace(finding, remedies=tuple(remedies)))


def notes_on_failure(
    session: Session, audited: Audited, tries: Sequence[Settings]
) -> Iterator[str]:
    """Without plain Spark, all that --try can show is whether the query still fails."""
    name, query = audited.entry.name, audited.query
    yield f"Spark's log is {session.log}"
    if query is None or audited.ended_session or session.build.engine is None:
        return
    yield "--against-spark tells whether a failure is the engine's, and finds its cause."
    for settings in tries:
        shown = spelled(settings)
        if own_remedy(session, dict(settings)).restart:
            yield f"{shown} needs a new session, so on {name} only --against-spark tries it."
        elif (capture := session.capture(query.under(settings))) is not None:
            fails = f"still fails: {capture.note}" if capture.outcome == "failed" else "succeeds."
            yield f"With {shown}, {'' if audited.exact else 'the query of '}{name} {fails}"


def with_remedies(report: Report) -> Report:
    """Add to the recommendation, for each fault, the proven settings that give up least."""
    settings: dict[str, str] = {}
    names, sent_back = [], 0
    for entry in report.queries:
        remedies = (r for finding in entry.findings if finding.cause for r in finding.remedies)
        if proofs := [remedy for remedy in remedies if remedy.proven and remedy.settings]:
            best = min(proofs, key=lambda remedy: remedy.sends_back or 0)
            settings |= best.settings
            names.append(entry.name)
            sent_back += best.sends_back or 0
    if not settings:
        return report
    on_spark = sum(e.coverage.final.spark for e in report.queries if e.kind == "query")
    known = report.recommendation or Recommendation(
        settings={}, spark_before=on_spark, spark_after=on_spark
    )
    cost = f", with {counted(sent_back, 'more operator')} on Spark there" if sent_back else ""
    note = (
        f"{listed(list(settings))} {'gives' if len(settings) == 1 else 'give'} plain Spark's "
        f"answer in {listed(names)}{cost}. "
        "Other queries were not run with that; to spare them, set it only where it is needed."
    )
    recommendation = replace(
        known,
        settings=known.settings | settings,
        spark_after=known.spark_after + sent_back,
        note=" ".join(filter(None, (note, known.note))),
    )
    return replace(report, recommendation=recommendation)
