"""Find out what a version of Comet runs, and write aqe_audit/engines/support/comet-VERSION.json.

    python scripts/engine_support VERSION --spark 4.1 [--plans FILE.jsonl]

It plans about 7,000 small queries, which takes five minutes. --plans keeps their plans, so
that a later call plans only those that are new.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import learning
import probes

from aqe_audit.engines import support
from aqe_audit.live.builds import Build, resolve
from aqe_audit.live.builds.maven import Resolver
from aqe_audit.live.options import Options

JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
ICEBERG = {"3.5": "1.10.0"}
NEWEST_ICEBERG = "1.11.0"


def plan(build: Build, plans: Path, folder: str) -> None:
    line = build.spark.line
    iceberg = Resolver(build.java, build.spark, build.options, None, print).jar(
        "org.apache.iceberg",
        f"iceberg-spark-runtime-{line}_{build.spark.scala}",
        ICEBERG.get(line, NEWEST_ICEBERG),
        "",
    )
    settings = build.engine.launch.settings | {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": f"{build.jar.path}:{iceberg}",
        "spark.driver.extraJavaOptions": f"{JVM_OPTIONS} -Duser.timezone={probes.ZONE}",
        # With this, Comet names the expressions that it hands to the JVM.
        "spark.comet.explain.codegen.enabled": "true",
    }
    words = [build.spark.home / "bin" / "spark-submit"]
    words += (word for setting in settings.items() for word in ("--conf", "=".join(setting)))
    variables = {
        "SPARK_HOME": str(build.spark.home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    script = Path(__file__).resolve().with_name("planning.py")
    subprocess.run([*words, script, plans], env=os.environ | variables, cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version")
    parser.add_argument("--spark", required=True)
    parser.add_argument("--plans", type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    build = resolve(Options(spark=arguments.spark, engine=f"comet:{arguments.version}"), print)
    with tempfile.TemporaryDirectory() as folder:
        plans = arguments.plans or Path(folder, "plans.jsonl")
        plan(build, plans, folder)
        about = {"engine": "comet", "version": arguments.version, "spark": build.spark.version}
        file = Path(support.__file__).with_name(f"comet-{arguments.version}.json")
        file.write_text(learning.as_text(about | learning.tables(plans)))


main()
