"""The exit codes of `compare` and `matrix`."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from aqe_audit.analysis.compare import compare
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.report.comparison import Column, Matrix


def judge_matrix(columns: Sequence[Column], policies: Mapping[str, Policy]) -> Matrix:
    """Compare each target with the first. `policies` has one policy for each target's name."""
    judged: list[Column] = []
    for column in columns:
        report = judge(column.report, replace(policies[column.target], fail_on="never"))
        comparison = compare(judged[0].report, report, allow_incomplete=True) if judged else None
        judged.append(replace(column, report=report, comparison=comparison))
    blocked = any(column.report.gate.exit_code == 2 for column in judged)
    lost = any(c.comparison and any(each.lost for each in c.comparison.changes) for c in judged)
    exit_code = 2 if blocked else int(lost)
    return Matrix(passed=exit_code == 0, exit_code=exit_code, targets=tuple(judged))
