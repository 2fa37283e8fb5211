"""SQL scripts, on the Spark that runs them while it analyses them."""

from aqe_audit.live.options import Options
from tests.spark.workloads import SMALL

OPTIONS = Options(spark="4.0", engine="comet:1.1.0", conf=SMALL)
SCRIPTS = """\
SET spark.sql.scripting.enabled=true;
BEGIN
  DECLARE i INT DEFAULT 0;
  CREATE TABLE rounds (n BIGINT) USING parquet;
  WHILE i < 2 DO
    -- name: load
    INSERT INTO rounds SELECT max(k) FROM a WHERE k > i;
    SET i = i + 1;
  END WHILE;
  SELECT skewness(k) FROM a;
END;
SELECT assert_true(count(*) = 2) FROM rounds;
BEGIN
  DROP TABLE rounds;
  TABLE rounds;
END
"""


def test_a_script_runs_once_and_each_query_in_it_is_audited(spark):
    report = spark.audit(SCRIPTS, prove=True, stress=True)
    found = [(q.name, q.source.rpartition(":")[2], q.verdict, q.count) for q in report.queries]
    assert found == [
        ("load", "7", "native", 2),
        ("w#6", "10", "partial", 1),
        ("w.2", "12", "partial", 1),
        ("w.3#2", "15", "failed", 1),
    ]


def test_with_scripts_switched_off_the_error_names_the_setting(spark):
    (problem,) = spark.audit("BEGIN SELECT 1; END").problems
    assert "spark.sql.scripting.enabled=true" in problem.next_step
