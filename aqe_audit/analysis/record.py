"""What a baseline keeps of one query."""

from collections import Counter
from os.path import relpath

import msgspec

from aqe_audit.analysis.fingerprint import undated
from aqe_audit.analysis.joins import joins_of
from aqe_audit.report import WRITE, Blocker, Entry, Finding, Operator, rule_named
from aqe_audit.report.baseline import AcceptedFinding, Record


def families(finding: Finding) -> Counter[str]:
    return Counter(operator.family for operator in _counted(finding))


def _counted(finding: Finding) -> list[Operator]:
    return [operator for operator in finding.operators if operator.family != WRITE]


def fault_of(finding: Finding) -> str | None:
    cause = finding.cause and finding.cause.subject
    return f"{finding.difference}, from {cause}" if cause else finding.difference


def label_of(blocker: Blocker) -> str:
    return f"{blocker.kind}: {undated(blocker.subject)}{' (in the JVM)' * blocker.in_jvm}"


def record_of(entry: Entry, cold_warm: bool) -> Record:
    """What is ignored is left out, here and when it is checked."""
    on_spark = Counter(entry.on_spark)
    accepted, fallen = [], 0
    for finding in entry.findings:
        chain = rule_named(finding.rule).holds_spark_operators
        if finding.ignored is not None:
            on_spark -= families(finding) if chain else Counter()
        elif chain or (finding.severity != "info" and not rule_named(finding.rule).from_timing):
            operators = dict(sorted(families(finding).items()))
            accepted.append(AcceptedFinding(finding.rule, operators, fault_of(finding)))
            fallen += sum(operator.was is not None for operator in _counted(finding)) * chain
    workload = entry.workload
    return Record(
        identity=entry.identity,
        name=entry.name,
        kind=entry.kind,
        stress=entry.stress,
        phase=entry.phase if cold_warm else None,
        fingerprint=entry.fingerprint,
        environment=entry.environment,
        has_reference=entry.reference is not None,
        on_spark=dict(sorted(on_spark.items())),
        fallen=fallen,
        findings=tuple(sorted(accepted, key=msgspec.json.encode)),
        joins=joins_of(entry),
        native=entry.coverage.final.native,
        blockers={label_of(b): b.operators for b in sorted(entry.blockers, key=label_of)},
        has_reasons=any(blocker.reason for blocker in entry.blockers),
        replanned=any(r.planned is not None for b in entry.blockers for r in b.remedies),
        file=relpath(workload) if workload and not entry.application else None,
        application=undated(workload) if workload and entry.application else None,
        reads=tuple(map(undated, entry.reads)),
        writes=entry.writes and undated(entry.writes),
        shape=entry.shape,
        schema=entry.schema,
    )
