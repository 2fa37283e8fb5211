"""A cached join, then an aggregate on its key: cold, AQE can drop a shuffle and two sorts."""

from tests.plans import rules

SET_UP = """
SET spark.sql.optimizer.canChangeCachedPlanOutputPartitioning = true;
SET spark.sql.autoBroadcastJoinThreshold = -1;
CREATE OR REPLACE TEMPORARY VIEW joined AS SELECT * FROM
  (SELECT cast(id AS string) c1 FROM range(250000))
  JOIN (SELECT cast(id AS string) c2 FROM range(250000)) ON c1 = c2;
CACHE LAZY TABLE joined;
"""
QUERY = "SELECT c1, max(c2) FROM joined GROUP BY c1;"


def check_cold_and_warm(spark):
    sql = f"{SET_UP}{QUERY} SET spark.sql.adaptive.enabled = false; {QUERY}"
    cold, warm, rigid_cold, rigid_warm = spark.audit(sql, cold_warm=True).queries[:4]
    assert {"shuffle-removed", "sort-removed"} <= set(cold.adaptations)
    assert "cold-cache-rework" not in rules(cold) + rules(warm) + rules(rigid_warm)
    (rework,) = (finding for finding in rigid_cold.findings if finding.rule == "cold-cache-rework")
    assert sorted(operator.family for operator in rework.operators) == ["shuffle", "sort", "sort"]
