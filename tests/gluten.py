"""What the recorded cases give on Gluten when there is a plan without AQE to compare with."""

from pathlib import Path

from tests.spark.workloads import answer, cases

CASES = cases("gluten-1.7-spark-3.5")
CAPTURES = Path(__file__).parent / "fixtures" / "cases" / "gluten-1.7-captures.json.gz"


def check(name, entry):
    assert entry.reference == ("initial" if name == "group-by-aqe-off" else "aqe-off")
    if name != "join-switch-falls":
        assert entry.verdict == "native"
        return
    assert answer(entry) == {
        "verdict": "regressed",
        "rules": ["join-switch-fallback"],
        "fell": ["BroadcastHashJoin"],
        "on_spark": ["BroadcastHashJoin"],
    }
    assert entry.findings[0].operators[0].reason
