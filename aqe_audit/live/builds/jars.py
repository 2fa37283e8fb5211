"""What an engine's jar says about itself."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from aqe_audit.engines import ENGINES, Engine
from aqe_audit.errors import AuditError
from aqe_audit.live.builds.spark import Distribution


@dataclass(frozen=True)
class EngineJar:
    path: Path
    engine: Engine
    version: str | None = None
    spark_line: str | None = None
    scala: str | None = None

    def check_fits(self, spark: Distribution) -> None:
        if self.spark_line not in (None, spark.line):
            raise AuditError(
                f"{self.path.name} is built for Spark {self.spark_line}, not {spark.version}.",
                f"Pass --spark {self.spark_line}, or a jar for Spark {spark.line}.",
            )
        if self.scala not in (None, spark.scala):
            raise AuditError(
                f"{self.path.name} is built for Scala {self.scala}, "
                f"and this Spark uses Scala {spark.scala}.",
                f"Pass the jar whose name has _{spark.scala}.",
            )


def read_jar(path: Path) -> EngineJar | None:
    """None if it is no jar, or holds no engine."""
    try:
        with zipfile.ZipFile(path) as jar:
            names = set(jar.namelist())
            for engine in ENGINES.values():
                if (
                    engine.launch
                    and f"{engine.launch.entry_class.replace('.', '/')}.class" in names
                ):
                    return _described(path, engine, [*_maven_names(jar), path.name])
    except (OSError, zipfile.BadZipFile):
        pass
    return None


def _maven_names(jar: zipfile.ZipFile) -> list[str]:
    """The names that its parts were published under, which outlive a renaming of the file."""
    names = []
    for entry in jar.namelist():
        if entry.startswith("META-INF/maven/") and entry.endswith("/pom.properties"):
            version = re.search(r"^version=(\S+)", jar.read(entry).decode("latin-1"), re.MULTILINE)
            names.append(f"{entry.split('/')[-2]}-{version[1] if version else ''}")
    return names


def _described(path: Path, engine: Engine, names: list[str]) -> EngineJar:
    matches = (engine.jar_name.search(name) for name in names if engine.jar_name)
    facts = next((found.groupdict() for found in matches if found), {})
    return EngineJar(path, engine, facts.get("version"), facts.get("spark"), facts.get("scala"))
