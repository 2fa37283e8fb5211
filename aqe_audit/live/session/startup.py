"""What shortens the start of a local JVM. None of it affects planning."""

import hashlib
import os
import platform
import re
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from aqe_audit.live.builds import Build
from aqe_audit.live.builds.cache import cache_folder, fill
from aqe_audit.live.session import launch

_MACHINES = {"x86_64": "amd64", "arm64": "aarch64"}
_FIRST_JAVA_WITH_ARCHIVES = 13
_FOLDERS_KEPT = 6
_OWN_COMPILER = r"Tier|-Xint|-Xcomp|CompileThreshold"
# Each option, and the user's own options that it must give way to. With the thresholds raised, the
# optimising compiler passes over Spark's start-up code and still gets to the loops over rows.
_QUICK_START = {
    "-XX:Tier4InvocationThreshold=150000": _OWN_COMPILER,
    "-XX:Tier4MinInvocationThreshold=20000": _OWN_COMPILER,
    "-XX:Tier4CompileThreshold=400000": _OWN_COMPILER,
    "-XX:Tier4BackEdgeThreshold=400000": _OWN_COMPILER,
    "-XX:+UseParallelGC": r"Use\w+GC",
    "-Xms400m": r"-Xms|InitialHeapSize|InitialRAM",
    # Spark's classes would otherwise cause a full collection during the first query.
    "-XX:MetaspaceSize=256m": "MetaspaceSize",
}
_OWN_ARCHIVE = r"-Xshare|SharedArchiveFile|ArchiveClassesAtExit|-javaagent"
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
_OPTION_SETTINGS = ("spark.driver.extraJavaOptions", "spark.driver.defaultJavaOptions")


def wanted(build: Build) -> bool:
    return launch.in_one_jvm(build) and not os.environ.get("AQE_AUDIT_NO_SPEEDUPS")


def speed_ups(build: Build) -> list[str]:
    """The JVM options. Timings are only worth something on the normal compiler and collector."""
    if not wanted(build) or build.options.time:
        return []
    options = dict(_QUICK_START)
    if found := archive(build):
        # A JVM that finds the archive stale runs without it.
        options[f"-XX:SharedArchiveFile={found}"] = _OWN_ARCHIVE
    return _unless_overruled(options, build)


def for_demo(build: Build) -> list[str]:
    """On so few rows the optimising compiler gains nothing.

    Other workloads keep it: without it, one of 20 million rows takes twice as long, and the task
    time of Spark's operators is overstated.
    """
    options = speed_ups(build)
    return options and options + _unless_overruled(
        {"-XX:TieredStopAtLevel=1": _OWN_COMPILER}, build
    )


def training_options(build: Build, dump: Path) -> list[str]:
    options = dict(_QUICK_START)
    if build.java.major >= _FIRST_JAVA_WITH_ARCHIVES:
        options |= dict.fromkeys(
            (f"-XX:ArchiveClassesAtExit={dump}", "-Xlog:cds=off"), _OWN_ARCHIVE
        )
    return _unless_overruled(options, build)


def _unless_overruled(options: dict[str, str], build: Build) -> list[str]:
    own = [os.environ.get(name, "") for name in _OPTION_VARIABLES]
    own += [build.settings.get(key, "") for key in _OPTION_SETTINGS]
    return [option for option, rival in options.items() if not re.search(rival, " ".join(own))]


def library_path(build: Build) -> dict[str, str]:
    """The variable that lets the engine find its unpacked library, after any of the user's."""
    library = _native_library(build) if wanted(build) else None
    if library is None:
        return {}
    folders = (os.environ.get("LD_LIBRARY_PATH"), str(library.parent))
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}


def folder_for(build: Build) -> Path:
    """A folder for this very JDK, Spark and jar. The JVM, too, goes by their times."""
    files = [build.java.path, build.spark.home / "jars", *([build.jar.path] if build.jar else [])]
    facts = [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    class_path = build.settings.get("spark.driver.extraClassPath")
    key = hashlib.sha256(repr((facts, build.java.version, class_path)).encode()).hexdigest()
    return cache_folder() / "startup" / key[:16]


def drop_old_folders() -> None:
    with suppress(OSError):
        folders = sorted((cache_folder() / "startup").iterdir(), key=os.path.getmtime)
        for old in folders[:-_FOLDERS_KEPT]:
            shutil.rmtree(old)


def archive(build: Build) -> Path | None:
    """Only if it is intact: the JVM maps an archive unchecked, and a damaged one can crash it."""
    with suppress(OSError):
        return next((f for f in folder_for(build).glob("*.jsa") if f.stem == _checksum(f)), None)
    return None


def named_by_checksum(file: Path) -> Path:
    return file.rename(file.with_stem(_checksum(file)))


def unpack_native_library(build: Build) -> None:
    """The engine would otherwise inflate it into a temporary file at every start."""
    pattern = build.jar and build.jar.engine.launch and build.jar.engine.launch.native_library
    if build.jar is None or not pattern:
        return
    name = pattern.format(machine=_MACHINES.get(platform.machine(), platform.machine()))
    with zipfile.ZipFile(build.jar.path) as jar:

        def unpack(staging: Path) -> Path:
            folder = staging / f"native-{jar.getinfo(name).CRC:08x}"
            folder.mkdir()
            with jar.open(name) as packed, (folder / Path(name).name).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            return folder

        if name in jar.namelist():
            fill(folder_for(build), lambda: _native_library(build), unpack)


def _native_library(build: Build) -> Path | None:
    with suppress(OSError):
        for library in folder_for(build).glob("native-*/*"):
            if library.parent.name == f"native-{_checksum(library)}":
                return library
    return None


def _checksum(file: Path) -> str:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
