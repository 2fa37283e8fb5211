"""Find the Java that Spark will use, and check that it fits."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from aqe_audit.engines import version_key
from aqe_audit.errors import AuditError

_INSTALL = "Install Java 17 and put it on PATH, or point JAVA_HOME at it."
_VERSION = re.compile(r'(?:JAVA_VERSION=|version )"(\d[^"]*)"')
# From which Spark on, the oldest and the newest Java that starts it.
_SUPPORTED = (((4, 2), 17, None), ((4, 0), 17, 22), ((0,), 8, 22))


@dataclass(frozen=True)
class Java:
    path: Path
    version: str

    @property
    def major(self) -> int:
        numbers = version_key(self.version)
        return numbers[1] if numbers[0] == 1 else numbers[0]

    def check_runs(self, spark_version: str) -> None:
        key = version_key(spark_version)
        _, oldest, newest = next(row for row in _SUPPORTED if key >= row[0])
        if not oldest <= self.major <= (newest or self.major):
            raise AuditError(
                f"Spark {spark_version} does not run on Java {self.major} ({self.path}).", _INSTALL
            )


def find_java() -> Java:
    if home := os.environ.get("JAVA_HOME"):
        found = shutil.which("java", path=str(Path(home, "bin")))
        if found is None:
            raise AuditError(f"JAVA_HOME is {home}, which has no bin/java.", _INSTALL)
    elif (found := shutil.which("java")) is None:
        raise AuditError("Java was not found, and Spark needs it.", _INSTALL)
    path = Path(found).resolve()
    version = _VERSION.search(_self_description(path))
    if version is None:
        raise AuditError(f"{path} is not a working Java.", _INSTALL)
    return Java(path, version[1])


def _self_description(java: Path) -> str:
    # Reading the JDK's release file saves starting a JVM.
    release = java.parent.parent / "release"
    try:
        if release.is_file():
            return release.read_text(errors="replace")
        return subprocess.run([java, "-version"], capture_output=True, text=True, timeout=30).stderr
    except (OSError, subprocess.SubprocessError):
        return ""
