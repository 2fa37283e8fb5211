"""What other settings did to a query's plan."""

import re
from collections import Counter
from itertools import zip_longest

from aqe_audit.plan import Family
from aqe_audit.report import Blocker, Entry, PlanRow
from aqe_audit.wording import counted, listed


def gain(before: Entry, after: Entry) -> int:
    """How many operators fewer are on Spark."""
    return before.coverage.final.spark - after.coverage.final.spark


def ends(blocker: Blocker, after: Entry) -> bool:
    """A file scan stays on Spark when its rows are converted, so it need only hold back less."""
    left = next((each for each in after.blockers if each.key == blocker.key), None)
    return left is None or (blocker.kind == "scan" and left.operators < blocker.operators)


def makes_native(blocker: Blocker, before: Entry, after: Entry) -> bool:
    """Whether an operator that it held directly has left Spark. Another cause may keep it there."""
    number = [each.key for each in before.blockers].index(blocker.key)
    held = [row for row in _on_spark(before) if number in row.blockers]
    held = [row for row in held if row.family != Family.SCAN] or held
    lowest = [
        row for row, below in zip_longest(held, held[1:]) if not below or below.depth <= row.depth
    ]
    gone = Counter(map(_text, _on_spark(before))) - Counter(map(_text, _on_spark(after)))
    return not lowest or any(_text(row) in gone for row in lowest)


def harm(before: Entry, after: Entry) -> str | None:
    if new := _rules(after) - _rules(before):
        return f"it causes {listed(sorted(new))}"
    if grown := Counter(after.on_spark) - Counter(before.on_spark):
        return f"it puts {counted(grown.total(), 'more operator')} on Spark"
    return None


def _on_spark(entry: Entry) -> list[PlanRow]:
    return [row for row in entry.plans.final if row.role == "operator" and not row.native]


def _text(row: PlanRow) -> str:
    """Without the ids, which change when a query is planned again."""
    return re.sub(r"\d+", "", f"{row.name} {row.detail}")


def _rules(entry: Entry) -> set[str]:
    """Operators that stay on Spark may become `never-native`, and are judged by their count."""
    return {f.rule for f in entry.findings if f.severity != "info" and f.rule != "never-native"}
