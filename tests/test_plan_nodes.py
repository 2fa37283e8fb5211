import pytest

from scripts.plan_nodes import fault


@pytest.mark.parametrize(
    ("name", "ancestors", "why"),
    [
        ("PivotExec", set(), "it is in no table"),
        ("CometPivotExec", {"CometPlan"}, "it pairs with no Spark operator"),
        ("VacuumExec", {"V2CommandExec"}, "it is a V2CommandExec, but its family is vacuum"),
        ("FastHashJoinExec", {"GlutenPlan"}, "it is an engine's, but counts as Spark's"),
        ("CometSortExec", {"CometPlan"}, None),
    ],
)
def test_a_node_that_the_tables_lack_is_reported(name, ancestors, why):
    assert fault(name, ancestors) == why
