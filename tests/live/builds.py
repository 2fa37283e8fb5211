"""Stand-ins for a JDK, a Spark installation and an engine's jar."""

import zipfile
from pathlib import Path

from aqe_audit.live.builds import Build
from aqe_audit.live.builds.jars import read_jar
from aqe_audit.live.builds.java import Java
from aqe_audit.live.builds.spark import Distribution
from aqe_audit.live.options import Options

SHUFFLE = "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager"
EXTENSION = "org.apache.comet.CometSparkSessionExtensions"
SERIALIZER = "org.apache.spark.sql.comet.execution.arrow.ArrowCachedBatchSerializer"
NEW_JAR = "comet-spark-spark3.5_2.12-1.2.0.jar"


def comet_jar(folder, name="comet-spark-spark3.5_2.12-0.12.0.jar"):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / name, "w") as jar:
        for each in ("org.apache.spark.CometPlugin", SHUFFLE, EXTENSION, SERIALIZER):
            jar.writestr(f"{each.replace('.', '/')}.class", "")
    return folder / name


def jdk(folder, version):
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "bin" / "java").touch(0o755)
    (folder / "release").write_text(f'JAVA_VERSION="{version}"\n')
    return folder


def build(folder: Path, settings=None):
    (folder / "spark" / "jars").mkdir(parents=True, exist_ok=True)
    java = Java(jdk(folder / "jdk", "17.0.1") / "bin" / "java", "17.0.1")
    spark = Distribution(folder / "spark", "3.5.9", "2.12")
    return Build(Options(), "python", java, spark, settings or {}, read_jar(comet_jar(folder)))
