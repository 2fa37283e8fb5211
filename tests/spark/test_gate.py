"""A folder of unnamed statements is edited, as in a pull request."""

import json
from pathlib import Path

import pytest

SETTINGS = 'workloads = "sql"\nspark = "4.1"\nengine = "comet:1.2.0"\nbaseline = "b.json"\n'
TOTALS = "SELECT k, sum(v) AS total FROM a GROUP BY k;\n"
JOINED = "SELECT a.k, max(b.v) FROM a JOIN b ON a.k = b.k GROUP BY a.k;\n"
SPREAD = "SELECT skewness(v) FROM b;\n"
FILES = {"daily.sql": TOTALS + JOINED, "spread.sql": SPREAD}
HARMLESS = [
    {"daily.sql": f"-- A comment.\n\n{JOINED}\n{TOTALS.replace('total', 'amount')}"},
    {
        "daily.sql": TOTALS.replace("k,", "k, min(v),")
        + JOINED.replace("GROUP", "WHERE a.v > 3 GROUP")
    },
    {"spread.sql": None, "shape.sql": SPREAD.replace("(v)", "(k)")},
]
JSON = "CREATE TEMPORARY VIEW j (k long, v long) USING json OPTIONS (path '{folder}/j.json');\n"
HARMFUL = {
    "kurtosis": (TOTALS.replace("sum(", "\nkurtosis(") + JOINED, 2),
    "JSON": (JSON + TOTALS.replace("FROM a", "FROM j") + JOINED, 1),
    "c": ("CACHE TABLE c AS SELECT * FROM a;\n" + TOTALS.replace("FROM a", "FROM c") + JOINED, 1),
    "histogram_numeric": (
        "CACHE TABLE unread AS SELECT histogram_numeric(v, 2) FROM a;\n" + TOTALS + JOINED,
        1,
    ),
    "spark.comet.expression.Max.enabled": (
        f"SET spark.comet.expression.Max.enabled=false;\n{TOTALS}{JOINED}",
        3,
    ),
}


@pytest.fixture
def gate(shared_cli, tmp_path):
    def run(edits, *flags):
        for old in Path("sql").iterdir():
            old.unlink()
        for name, sql in (FILES | edits).items():
            if sql:
                Path("sql", name).write_text(sql.replace("{folder}", str(tmp_path)))
        done = shared_cli("run", "--format", "json", *flags)
        return done.exit_code, json.loads(done.stdout)

    Path("sql").mkdir()
    Path("j.json").write_text('{"k": 1, "v": 2}')
    Path("aqe-audit.toml").write_text(SETTINGS)
    assert run({}, "--update-baseline")[0] == 0
    return run


def test_harmless_edits_pass_and_harmful_ones_fail_on_their_line(gate):
    for edits in HARMLESS:
        code, report = gate(edits)
        assert (code, report["gate"]["gone"]) == (0, []), edits
        assert "new" not in [query["baseline"] for query in report["queries"]]
    for subject, (sql, line) in HARMFUL.items():
        code, report = gate({"daily.sql": sql, **HARMLESS[-1]})
        new = {b["subject"]: b["where"] for b in report["blockers"] if b["new"]}
        assert (code, new) == (1, {subject: [f"sql/daily.sql:{line}"]})
