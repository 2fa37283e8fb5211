"""Plan every probe without and with Comet. This is the part that runs on Spark.

spark-submit planning.py PLANS.jsonl

Probes that are in the file already are not planned again.
"""

import json
import re
import sys
import tempfile
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path

import probes
import py4j.java_gateway
import py4j.protocol
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.sql import SparkSession

import examples

ANSI = "spark.sql.ansi.enabled"
IN_UTC = ("spark.sql.session.timeZone", "UTC")
_ONE_PROJECT = re.compile(r"SELECT (?:(?! OVER | FROM ).)* FROM t")
_CAST_OF_FIRST = re.compile(r"cast\(a_\w+#")


def make_tables(spark, folder: str) -> None:
    def save(name: str, query: str, stored_as: str = "parquet") -> None:
        table = spark.sql(query)
        table.write.format(stored_as).option("rowTag", "row").save(f"{folder}/{name}")
        reader = spark.read.schema(table.schema).format(stored_as).option("rowTag", "row")
        reader.load(f"{folder}/{name}").createTempView(name)

    columns = ", ".join(
        f"cast({'id' if name == 'int' else 'NULL'} AS {kind}) AS {letter}_{name}"
        for name, kind in probes.TYPES.items()
        for letter in "abc"
    )
    save("t", f"SELECT {columns} FROM range(0, 4, 1, 2)")
    # In JSON the keys of a map are strings.
    in_json = spark.table("t").drop(*(f"{letter}_numbered" for letter in "abc"))
    spark.read.schema(in_json.schema).json(f"{folder}/t").createTempView("j")
    rare = {f"rare_{n}": (kind, "parquet") for n, kind in enumerate(probes.RARE_TYPES)}
    for name, (kind, stored_as) in (
        rare | {f"in_{f}": ("string", f) for f in probes.FORMATS}
    ).items():
        # Spark 3 lacks some of them. A plan needs no files.
        with suppress(Exception):
            reader = spark.read.schema(f"value {kind}").format(stored_as).option("rowTag", "row")
            reader.load(f"{folder}/t").createTempView(name)
    spark.sql("SELECT a_int, b_int AS part FROM t").write.parquet(f"{folder}/p", partitionBy="part")
    spark.read.parquet(f"{folder}/p").createTempView("parted")
    spark.read.parquet(f"{folder}/t").select(
        "a_int", "_metadata.file_path", "_metadata.row_index"
    ).createTempView("with_metadata")
    columns = "number int, padded char(5), part string"
    spark.sql(f"CREATE TABLE stored ({columns}) USING parquet PARTITIONED BY (part)")
    spark.sql("CACHE LAZY TABLE cached AS SELECT cast(id AS int) AS a_int FROM range(3)")
    spark.createDataFrame([(1,)], "a_int int").createTempView("from_rdd")
    spark._jsparkSession.sql("SELECT a_int FROM t").toJSON().createTempView("typed")
    spark.udf.register("in_python", abs, "int")
    spark.conf.set("spark.sql.catalog.ice", "org.apache.iceberg.spark.SparkCatalog")
    spark.conf.set("spark.sql.catalog.ice.type", "hadoop")
    spark.conf.set("spark.sql.catalog.ice.warehouse", f"{folder}/ice")
    spark.sql("CREATE TABLE ice.t USING iceberg PARTITIONED BY (a_int) AS SELECT a_int FROM t")


class Planner:
    def __init__(self, spark) -> None:
        jvm = self._jvm = spark._jvm
        self._session = spark._jsparkSession
        execution = jvm.org.apache.spark.sql.execution
        scala = getattr(jvm.com.fasterxml.jackson.module.scala, "DefaultScalaModule$")
        mapper = jvm.com.fasterxml.jackson.databind.ObjectMapper()
        self._to_json = mapper.registerModule(getattr(scala, "MODULE$")).writeValueAsString
        self._info = execution.SparkPlanInfo.fromSparkPlan
        self._formatted = execution.ExplainMode.fromString("formatted")
        self._skip = execution.CommandExecutionMode.SKIP()
        self._explain = jvm.org.apache.comet.ExtendedExplainInfo().generateExtendedInfo
        self._state, self._conf = self._session.sessionState(), self._session.conf()
        self._parser = self._state.sqlParser()
        self._log = self._warnings_of("org.apache.comet.CometSparkSessionExtensions")

    def _warnings_of(self, name: str):
        """Comet says only in its log why it is off for a whole query."""
        log4j, written = self._jvm.org.apache.logging.log4j, self._jvm.java.io.StringWriter()
        appender = log4j.core.appender.WriterAppender.createAppender(
            None, None, written, name, False, True
        )
        appender.start()
        log4j.core.config.Configurator.setLevel(name, log4j.Level.WARN)
        log4j.LogManager.getLogger(name).addAppender(appender)
        log4j.LogManager.getLogger(name).setAdditive(False)
        return written.getBuffer()

    def plan(self, probe: probes.Probe) -> dict:
        for key, value in probe.settings:
            self._conf.set(key, value)
        try:
            return self._both_ways(probe)
        except Py4JJavaError as error:
            return {"error": error.java_exception.toString()[:200]}
        except Py4JError as error:
            return {"error": str(error)[:200]}
        finally:
            for key, _ in probe.settings:
                self._conf.unset(key)
            self._conf.set("spark.sql.adaptive.enabled", "false")

    def _both_ways(self, probe: probes.Probe) -> dict:
        engine = self._execution(probe)
        analyzed = engine.analyzed()
        if probe.retyped and _CAST_OF_FIRST.search(analyzed.simpleString(99)):
            return {"error": "Spark casts the column, so another probe has the same call"}
        found = {"returns": analyzed.schema().catalogString(), "printed": ""}
        if _ONE_PROJECT.fullmatch(probe.sql) and analyzed.nodeName() == "Project":
            plain = engine.sparkPlan()
        else:
            self._conf.set("spark.comet.enabled", "false")
            execution = self._execution(probe)
            plain = self._executed(execution, probe)
            found["printed"] = execution.explainString(self._formatted)
        found["plain"] = json.loads(self._to_json(self._info(plain)))
        self._conf.set("spark.comet.enabled", "true")
        self._log.setLength(0)
        found["engine"] = self._explain(self._executed(engine, probe))
        return found | {"logged": self._log.toString().partition("\n")[0]}

    def _execution(self, probe: probes.Probe):
        plan = self._parser.parsePlan(probe.sql)
        if probe.sql.endswith("as show() prints it"):
            # No SQL function gives the expression that show() uses.
            catalyst, none = self._jvm.org.apache.spark.sql.catalyst, self._jvm.scala.Option.empty()
            shown = catalyst.expressions.ToPrettyString(plan.projectList().head(), none)
            columns = self._jvm.PythonUtils.toSeq([catalyst.analysis.UnresolvedAlias(shown, none)])
            plan = catalyst.plans.logical.Project(columns, plan.child())
        return self._state.executePlan(plan, self._skip)

    def _executed(self, execution, probe: probes.Probe):
        if probe.runs:
            execution.executedPlan().executeCollect()
        return execution.executedPlan()


def _depends_on_zone(probe: probes.Probe, found: dict) -> bool:
    """A function prints its time zone, but a cast does not."""
    is_cast_of_time = "cast(" in probe.sql and "timestamp" in probe.sql
    return is_cast_of_time or probes.ZONE in json.dumps(found["plain"])


def main() -> None:
    file = Path(sys.argv[1])
    file.touch()
    done = {json.dumps(json.loads(line)["probe"]): line for line in file.read_text().splitlines()}
    settings = {
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.maxMetadataStringLength": "9999",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    with tempfile.TemporaryDirectory() as folder, file.open("a") as output:
        spark.conf.set("spark.comet.enabled", "false")
        make_tables(spark, folder)
        # Most probes of a type are invalid, and PySpark's own handling of an error is slow.
        py4j.java_gateway.get_return_value = py4j.protocol.get_return_value
        planner, usual = Planner(spark), spark.conf.get(ANSI) == "true"

        def record(probe: probes.Probe, ansi: bool) -> dict:
            key = [probe.sql, dict(probe.settings), ansi]
            if json.dumps(key) not in done:
                if ansi != usual:
                    probe = probe._replace(settings=(*probe.settings, (ANSI, str(ansi).lower())))
                done[json.dumps(key)] = json.dumps(
                    {"probe": key, "at": time.time(), **planner.plan(probe)}
                )
                print(done[json.dumps(key)], file=output, flush=True)
            return json.loads(done[json.dumps(key)])

        for probe in chain(probes.written_out(), examples.of_functions(spark)):
            if "error" in (found := record(probe, usual)):
                continue
            if probe.ansi_matters:
                record(probe, not usual)
            if _ONE_PROJECT.fullmatch(probe.sql) and _depends_on_zone(probe, found):
                record(probe._replace(settings=(*probe.settings, IN_UTC)), usual)


main()
