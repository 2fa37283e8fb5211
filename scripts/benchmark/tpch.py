"""Fetch TPC-H: the data from tpchgen-cli, the queries from Spark's own test jar."""

import subprocess
import sys
import zipfile
from pathlib import Path

from aqe_audit.live.builds import Build

SCALE = "0.1"
_IVY_MODULE = """\
<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">
  <info organisation="aqe-audit" module="benchmark"/>
  <dependencies>
    <dependency org="org.apache.spark" name="spark-sql_2.13" rev="4.1.3" transitive="false"
                conf="default->master">
      <artifact name="spark-sql_2.13" type="test-jar" ext="jar" m:classifier="tests"/>
    </dependency>
  </dependencies>
</ivy-module>
"""


def statements(folder: Path, build: Build) -> tuple[list[str], list[str]]:
    """Those that cache the eight tables, and the 22 queries."""
    tools, data = folder / "tools", folder / "tpch"
    _quietly(sys.executable, "-m", "venv", tools)
    _quietly(tools / "bin" / "pip", "install", "tpchgen-cli")
    _quietly(tools / "bin" / "tpchgen-cli", "parquet", "-s", SCALE, f"--output-dir={data}")
    set_up = []
    for file in sorted(data.iterdir()):
        set_up.append(f"CREATE TEMPORARY VIEW {file.stem} USING parquet OPTIONS (path '{file}')")
        set_up.append(f"CACHE TABLE {file.stem}")
    (folder / "ivy.xml").write_text(_IVY_MODULE)
    ivy = next((build.spark.home / "jars").glob("ivy-*.jar"))
    places = ("-ivy", folder / "ivy.xml", "-cache", folder / "ivy", "-cachepath", folder / "jar")
    _quietly(build.java.path, "-jar", ivy, *places)
    with zipfile.ZipFile((folder / "jar").read_text().strip()) as jar:
        return set_up, [jar.read(f"tpch/q{n}.sql").decode().strip("; \n") for n in range(1, 23)]


def _quietly(*words: str | Path) -> None:
    subprocess.run(words, check=True, capture_output=True)
