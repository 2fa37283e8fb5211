"""The files and variables that give each Spark application of a command the engine and a log."""

import dataclasses
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import javaproperties

from aqe_audit.engines import version_key
from aqe_audit.live.builds import Build
from aqe_audit.live.builds.properties import conf_folder, given_settings, merge
from aqe_audit.live.builds.python import WORKERS_PYTHON, py_files_path
from aqe_audit.live.command.agent import agent_jars
from aqe_audit.live.session import launch

FOLDER_VARIABLE = "AQE_AUDIT_EXEC"
EXPLAIN_PROVIDERS = "spark.sql.extendedExplainProviders"
_PYTEST_PLUGIN = "aqe_audit_test_times"


def variables_for(build: Build, scratch: Path, *, replaces_spark: bool) -> dict[str, str]:
    """`replaces_spark`: --spark asks for another than the one that the command would find."""
    for name in ("applications", "events", "missed", "tests", "tmp"):
        (scratch / name).mkdir()
    shutil.copytree(agent_jars(build, scratch), scratch, dirs_exist_ok=True)
    scratch.chmod(0o700)
    _write_hook_settings(build, scratch)
    agent = f"-javaagent:{scratch / 'agent.jar'}={scratch}"
    ours = [agent, f"-Djava.io.tmpdir={scratch / 'tmp'}"]
    ours += build.engine.launch.java_options if build.engine and build.engine.launch else ()
    python_path = py_files_path(build.settings, scratch)
    variables = {
        FOLDER_VARIABLE: str(scratch),
        "SPARK_CONF_DIR": str(_conf_folder(build, scratch, agent)),
        "JAVA_TOOL_OPTIONS": _before_own("JAVA_TOOL_OPTIONS", [f'"{o}"' for o in ours], " "),
        "TMPDIR": str(scratch / "tmp"),
    }
    if replaces_spark:
        python_path += map(str, build.spark.python_path or [build.spark.home.parent])
        variables["SPARK_HOME"] = str(build.spark.home)
        variables["PATH"] = _before_own("PATH", [str(build.spark.home / "bin")])
    if python := given_settings(build.options).get(WORKERS_PYTHON):
        variables["PYSPARK_PYTHON"] = python
    variables["PYTHONPATH"] = _before_own("PYTHONPATH", [*python_path, _pytest_plugin(scratch)])
    return variables


def _engine_settings(build: Build, master: str | None = None) -> dict[str, str]:
    if master:
        build = dataclasses.replace(build, settings={"spark.master": master})
    settings = launch.engine_settings(build)
    provider = build.engine and build.engine.explain_provider
    if provider and version_key(build.spark.version) >= (4,):
        settings[EXPLAIN_PROVIDERS] = provider
    return {key: value for key, value in settings.items() if value}


def _conf_folder(build: Build, scratch: Path, agent: str) -> Path:
    """The user's own folder, with another spark-defaults.conf."""
    folder, own = scratch / "conf", conf_folder(build.spark.home)
    folder.mkdir()
    for file in own.iterdir() if own and own.is_dir() else ():
        if file.name != "spark-defaults.conf":
            (folder / file.name).symlink_to(file.absolute())
    # A script may name any master, so the jar is always offered to executors.
    engine = _engine_settings(build, "yarn")
    ours = {"spark.driver.extraJavaOptions": launch.java_options([agent])}
    if build.options.packages:
        ours |= launch.ivy(build, scratch)
    _write(folder / "spark-defaults.conf", merge(ours, engine, build.settings))
    return folder


def _write_hook_settings(build: Build, scratch: Path) -> None:
    """For a JVM that reads no spark-defaults.conf, and so doesn't get the user's either."""
    given = given_settings(build.options)
    _write(scratch / "one-jvm.properties", merge(_engine_settings(build, "local"), given))
    _write(scratch / "executors.properties", merge(_engine_settings(build, "yarn"), given))
    _write(scratch / "loopback.properties", launch.LOCAL_ONLY)
    facts = {"spark": build.spark.line, "scala": build.spark.scala}
    if build.jar and (how := build.jar.engine.launch):
        facts |= {"jar": str(build.jar.path), "entry": f"{how.entry_class.replace('.', '/')}.class"}
        facts |= {"native-check": how.native_check} if how.native_check else {}
        provider = build.jar.engine.explain_provider
        if provider and EXPLAIN_PROVIDERS not in _engine_settings(build):
            facts["explain-provider"] = provider
    _write(scratch / "build.properties", facts)


def _pytest_plugin(scratch: Path) -> str:
    """As an installed package, because PYTEST_PLUGINS fails if the command replaces PYTHONPATH."""
    metadata = scratch / "python" / f"{_PYTEST_PLUGIN}-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {_PYTEST_PLUGIN}\nVersion: 1\n"
    )
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PYTEST_PLUGIN} = {_PYTEST_PLUGIN}\n")
    source = Path(__file__).with_name("pytest_times.py")
    shutil.copyfile(source, metadata.with_name(f"{_PYTEST_PLUGIN}.py"))
    return str(metadata.parent)


def _before_own(variable: str, entries: list[str], separator: str = os.pathsep) -> str:
    return separator.join(filter(None, [*entries, os.environ.get(variable)]))


def _write(file: Path, settings: Mapping[str, str]) -> None:
    file.write_text(javaproperties.dumps(settings), encoding="ascii")
