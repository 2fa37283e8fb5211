"""Decide which Java, Spark and engine the options mean, and fetch what is missing."""

import dataclasses
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from aqe_audit.engines import DEFAULT_ENGINE, ENGINES, NO_ENGINE, Engine, engine_from_settings
from aqe_audit.errors import AuditError
from aqe_audit.live.builds.cache import NotCachedError
from aqe_audit.live.builds.jars import EngineJar, read_jar
from aqe_audit.live.builds.java import Java, find_java
from aqe_audit.live.builds.maven import NotPublishedError, Resolver
from aqe_audit.live.builds.properties import given_settings, refuse_remote_driver, user_settings
from aqe_audit.live.builds.spark import Distribution, find_spark
from aqe_audit.live.options import Options, Progress
from aqe_audit.plan import Environment


class NoBuildForPlatformError(AuditError):
    """The engine's published jars don't run on this operating system."""


@dataclass(frozen=True)
class Build:
    options: Options
    python: str
    java: Java
    spark: Distribution
    settings: dict[str, str]
    """The user's own Spark settings."""
    jar: EngineJar | None
    note: str | None = None
    """Why this is not the installed PySpark, if the user did not ask for another."""

    @property
    def engine(self) -> Engine | None:
        return self.jar.engine if self.jar else None

    @property
    def environment(self) -> Environment:
        if self.jar is None:
            return Environment(self.spark.version)
        return Environment(self.spark.version, self.jar.engine.name, self.jar.version)

    def __str__(self) -> str:
        engine = f"{self.jar.engine.title} {self.jar.version or ''}" if self.jar else "no engine"
        return f"Spark {self.spark.version} with {engine.strip()}"


class _NoBuildForSparkError(AuditError):
    """The engine has no build for this Spark, and has one for Spark `newest`."""

    def __init__(self, title: str, line: str, newest: str) -> None:
        self.newest = newest
        super().__init__(
            f"No build of {title} was found for Spark {line}.",
            f"Add --spark {newest} or install pyspark=={newest}.*, "
            "or audit plain Spark with --engine none.",
        )


def resolve(
    options: Options, progress: Progress, python: str = sys.executable, installed_only: bool = False
) -> Build:
    """pip installs the newest PySpark, for which the engine often has no build yet."""
    try:
        return _resolve(options, progress, python)
    except _NoBuildForSparkError as error:
        if installed_only or options.spark or os.environ.get("SPARK_HOME"):
            raise
        note = f"{error.cause} Spark {error.newest} is used instead of the installed PySpark."
        progress(note)
        build = _resolve(replace(options, spark=error.newest), progress, python)
        return dataclasses.replace(build, note=note)


def resolve_on(spark: Distribution | None, options: Options, progress: Progress) -> Build:
    """The build for a command, whose Spark the caller has found. Only --spark chooses another."""
    return _resolve(options, progress, sys.executable, spark, allows_cluster_mode=True)


def _resolve(
    options: Options,
    progress: Progress,
    python: str,
    known: Distribution | None = None,
    allows_cluster_mode: bool = False,
) -> Build:
    refuse_remote_driver(given_settings(options), allows_cluster_mode)
    engine, version = _asked_engine(options.engine)
    if engine is not None and options.jar is None and version is not None:
        _check_platform(engine)
    java = find_java()
    if options.spark is not None and re.fullmatch(r"[\d.]+", options.spark):
        java.check_runs(options.spark)
    spark = find_spark(options.spark, python, options.offline, progress, known)
    java.check_runs(spark.version)
    settings = user_settings(options, spark.home)
    refuse_remote_driver(settings, allows_cluster_mode)
    if (options.engine or "").lower() == NO_ENGINE:
        return Build(options, python, java, spark, settings, None)
    if options.jar:
        jar: EngineJar | None = _given_jar(Path(options.jar), engine)
    else:
        jar = _own_jar(settings, spark, engine, version)
    if jar is None:
        loaded = engine_from_settings(settings)
        engine = engine or (loaded[0] if loaded else DEFAULT_ENGINE)
        resolver = Resolver(java, spark, options, settings.get("spark.jars.ivySettings"), progress)
        jar = _published_jar(engine, version or _version_in_packages(engine, settings), resolver)
    jar.check_fits(spark)
    return Build(options, python, java, spark, settings, jar)


def _asked_engine(asked: str | None) -> tuple[Engine | None, str | None]:
    name, _, version = (asked or "").partition(":")
    if name.lower() in ("", NO_ENGINE):
        return None, None
    runnable = [known for known, engine in ENGINES.items() if engine.launch]
    if name.lower() not in runnable or not re.fullmatch(r"[\w.-]*", version):
        raise AuditError(
            f"Cannot run the engine {asked}.",
            f"Choose one of {', '.join([*runnable, NO_ENGINE])}, with :VERSION if you like.",
        )
    return ENGINES[name.lower()], version or None


def _given_jar(path: Path, engine: Engine | None) -> EngineJar:
    if not path.is_file():
        raise AuditError(f"The jar {path} does not exist.", "Check the path given with --jar.")
    jar = read_jar(path.resolve())
    if jar is None or engine not in (None, jar.engine):
        raise AuditError(
            f"{path} is not a jar of {engine.title if engine else 'a native engine'}.",
            "Pass the engine's bundle jar with --jar, and other jars with --jars.",
        )
    return jar


def _own_jar(
    settings: dict[str, str], spark: Distribution, engine: Engine | None, version: str | None
) -> EngineJar | None:
    """An engine's jar that the user's settings or Spark installation already bring."""
    listed = settings.get("spark.driver.extraClassPath", "").split(os.pathsep)
    listed += settings.get("spark.jars", "").split(",")
    paths = [Path(re.sub(r"^(file|local):(//)?", "", entry)) for entry in listed if entry]
    paths = [jar for p in paths for jar in (p.parent.glob("*.jar") if p.name == "*" else [p])]
    patterns = [known.jar_name for known in ENGINES.values() if known.jar_name]
    installed = (spark.home / "jars").iterdir()
    paths += [jar for jar in installed if any(name.search(jar.name) for name in patterns)]
    jars = filter(None, (read_jar(path.resolve()) for path in paths))
    fitting = (j for j in jars if engine in (None, j.engine) and version in (None, j.version))
    return next(fitting, None)


def _version_in_packages(engine: Engine, settings: dict[str, str]) -> str | None:
    packages = settings.get("spark.jars.packages", "").replace(":", "-")
    found = engine.jar_name.search(packages) if engine.jar_name else None
    return found["version"] if found else None


def _check_platform(engine: Engine) -> None:
    maven = engine.launch.maven if engine.launch else None
    if maven is not None and sys.platform not in maven.platforms:
        raise NoBuildForPlatformError(
            f"{engine.title} publishes no build for this platform ({sys.platform}).",
            "Run on Linux, pass a jar built from source with --jar, or use --engine none.",
        )


def _published_jar(engine: Engine, version: str | None, resolver: Resolver) -> EngineJar:
    maven, spark = engine.launch.maven if engine.launch else None, resolver.spark
    if maven is None:
        raise AuditError(
            f"{engine.title}'s jar was not found, and it is not downloaded for you.",
            "Pass it with --jar PATH.",
        )
    _check_platform(engine)
    artifact = maven.artifact.format(spark=spark.line, scala=spark.scala)
    try:
        pin = f" --engine {engine.name}:{version}" if version else ""
        path = resolver.jar(maven.group, artifact, version, f"--spark {spark.line}{pin}")
    except (NotPublishedError, NotCachedError) as error:
        title = f"{engine.title} {version}" if version else engine.title
        if spark.line not in maven.known_lines:
            raise _NoBuildForSparkError(title, spark.line, maven.known_lines[0]) from error
        if isinstance(error, NotCachedError):
            raise
        if version:
            step = f"Pass --engine {engine.name} for the newest build, or another --spark."
        else:
            step = f"Check the repository, or pass --jar PATH. {error.next_step}"
        raise AuditError(f"No build of {title} was found for Spark {spark.line}.", step) from error
    return _given_jar(path, engine)
