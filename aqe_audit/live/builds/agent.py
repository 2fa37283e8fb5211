"""Compile our Java once for each Spark, with the compiler that Spark itself ships.

The user therefore needs no JDK, and the package holds no binary.
"""

import hashlib
import os
import subprocess
import zipfile
from pathlib import Path

from aqe_audit.errors import AuditError
from aqe_audit.live.builds import Build
from aqe_audit.live.builds.cache import UnwritableCacheError, cache_folder, fill

_SOURCES = sorted((Path(__file__).parents[1] / "java").rglob("*.java"))
_JANINO = "org.codehaus.commons.compiler.samples.CompilerDemo"
_MANIFEST = "Manifest-Version: 1.0\nPremain-Class: aqeaudit.agent.Agent\n"


def agent_jars(build: Build, scratch: Path) -> Path:
    """A folder with agent.jar, for the JVM's own class loader, and hook.jar, for Spark's."""
    folder = _folder(build)
    try:
        return fill(
            folder.parent,
            lambda: folder if hook_jar(build) else None,
            lambda staging: _compile(build, staging / folder.name),
        )
    except UnwritableCacheError:
        return _compile(build, scratch / folder.name)


def hook_jar(build: Build) -> Path | None:
    """If it has been compiled. A session that lacks it compiles the classes as it needs them."""
    jar = _folder(build) / "hook.jar"
    return jar if jar.is_file() else None


def _folder(build: Build) -> Path:
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in _SOURCES)).hexdigest()[:12]
    name = f"{build.spark.version}_{build.spark.scala}-java{build.java.major}-{sources}"
    return cache_folder() / "agent" / name


def _compile(build: Build, target: Path) -> Path:
    classes = target.with_name("classes")
    classes.mkdir()
    jars = sorted(map(str, (build.spark.home / "jars").glob("*.jar")))
    command: list[str | Path] = [build.java.path, "-XX:TieredStopAtLevel=1"]
    command += ["-cp", build.spark.home / "jars" / "*", _JANINO]
    command += ["-classpath", os.pathsep.join(jars), "-d", classes, *_SOURCES]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise AuditError(
            f"The Java agent did not compile against {build.spark.home}: "
            f"{(done.stderr + done.stdout).strip()[:600]}",
            "Please report this. Meanwhile, run the command with spark.eventLog.enabled=true, "
            "and use `aqe-audit inspect`.",
        )
    target.mkdir()
    for package in ("agent", "hook"):
        with zipfile.ZipFile(target / f"{package}.jar", "w") as jar:
            if package == "agent":
                jar.writestr("META-INF/MANIFEST.MF", _MANIFEST)
            for file in (classes / "aqeaudit" / package).iterdir():
                jar.write(file, file.relative_to(classes))
    return target
