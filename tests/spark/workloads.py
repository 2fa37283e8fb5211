"""SQL that several tests run, and the answers of the recorded cases."""

import json
from pathlib import Path

from aqe_audit.report import RULES

SMALL = {"spark.master": "local[2,3]", "spark.sql.shuffle.partitions": "4"}
CONVERT = {"spark.comet.sparkToColumnar.enabled": "true"}
CACHES = """
CREATE TEMPORARY VIEW t AS SELECT id, id % 10 AS k FROM range(0, 10000, 1, 4);
CREATE TEMPORARY VIEW d AS SELECT id k2, concat('n', id) name FROM range(0, 10, 1, 2);
CACHE TABLE t;
CACHE TABLE d;
"""
GROUP_BY = "-- name: group-by\nSELECT k, count(*) FROM t GROUP BY k;\n"
JOIN = "-- name: join-group-by\nSELECT name, sum(id) FROM t JOIN d ON k = k2 GROUP BY name;\n"
FILTER = "-- name: filter-sum\nSELECT sum(id) FROM t WHERE k = 3;\n"
FILES = {
    "a": "SELECT id % 100 AS k, id AS v FROM range(0, 2000, 1, 4)",
    "b": "SELECT id AS k, id * 2 AS v FROM range(0, 1000, 1, 4)",
    "hot": "SELECT IF(id % 10 < 9, 0, id % 1000) AS k, id AS v FROM range(0, 100000, 1, 4)",
}


def cases(setup):
    return json.loads(
        (Path(__file__).parents[1] / "fixtures" / "cases" / f"{setup}.json").read_text()
    )


def answer(entry):
    """In the terms of the recorded cases."""
    fallbacks = [finding for finding in entry.findings if RULES[finding.rule].is_fallback]
    return {
        "verdict": entry.verdict,
        "rules": [finding.rule for finding in fallbacks],
        "fell": sorted(op.now for finding in fallbacks for op in finding.operators if op.was),
        "on_spark": sorted(
            r.name for r in entry.plans.final if r.role == "operator" and not r.native
        ),
    }


def expected(case):
    return {
        "verdict": case["verdict"],
        "rules": [case["rule"]] if "rule" in case else [],
        "fell": case.get("fell", []),
        "on_spark": case["on_spark"],
    }


def findings(report):
    return {
        query["name"]: [
            (f["rule"], sorted(o["now"] for o in f["operators"])) for f in query["findings"]
        ]
        for query in report["queries"]
    }
