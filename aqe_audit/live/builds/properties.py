"""Spark settings: the user's own, and merging that keeps every item of a list."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import javaproperties

from aqe_audit.decoding import read_text
from aqe_audit.errors import AuditError
from aqe_audit.live.options import Options

_SEPARATORS = {
    "spark.plugins": ",",
    "spark.sql.extensions": ",",
    "spark.sql.extendedExplainProviders": ",",
    "spark.jars": ",",
    "spark.jars.packages": ",",
    "spark.submit.pyFiles": ",",
    "spark.driver.extraClassPath": os.pathsep,
    "spark.executor.extraClassPath": os.pathsep,
    "spark.driver.extraJavaOptions": " ",
    "spark.executor.extraJavaOptions": " ",
}
CONNECT_VARIABLES = {"spark.remote": "SPARK_REMOTE", "spark.api.mode": "SPARK_API_MODE"}


def merge(*layers: Mapping[str, str]) -> dict[str, str]:
    """Later layers win, except that lists are joined."""
    merged: dict[str, str] = {}
    for layer in layers:
        for key, value in layer.items():
            separator = _SEPARATORS.get(key)
            if separator == " ":
                # Of two JVM options the later one counts.
                value = f"{merged.get(key, '')} {value}".strip()
            elif separator:
                items = f"{merged.get(key, '')}{separator}{value}".split(separator)
                value = separator.join(dict.fromkeys(filter(None, map(str.strip, items))))
            merged[key] = value
    return merged


def user_settings(options: Options, spark_home: Path | None) -> dict[str, str]:
    """What spark-submit would make of the same flags."""
    folder = conf_folder(spark_home)
    defaults = folder and folder / "spark-defaults.conf"
    if defaults is None or options.properties_file or not defaults.is_file():
        return given_settings(options)
    return _read(defaults) | given_settings(options)


def given_settings(options: Options) -> dict[str, str]:
    """Without spark-defaults.conf. A flag replaces --conf, and that the file's value."""
    flags = {
        "spark.master": options.master,
        "spark.jars": ",".join(options.jars),
        "spark.jars.packages": ",".join(options.packages),
        "spark.submit.pyFiles": ",".join(options.py_files),
    }
    in_file = _read(Path(options.properties_file)) if options.properties_file else {}
    return in_file | options.conf | {key: value for key, value in flags.items() if value}


def conf_folder(spark_home: Path | None) -> Path | None:
    chosen = os.environ.get("SPARK_CONF_DIR")
    return Path(chosen) if chosen else spark_home and spark_home / "conf"


def asks_for_cluster_mode(settings: Mapping[str, str]) -> str | None:
    """The setting or variable that does."""
    return _asking(settings, "spark.submit.deployMode", "DEPLOY_MODE", "cluster")


def refuse_remote_driver(settings: Mapping[str, str], allows_cluster_mode: bool) -> None:
    if name := _asking(settings, "spark.remote", "SPARK_REMOTE", "sc:.*"):
        # The value is not repeated: a Spark Connect URL can hold a token.
        raise remote_driver_error(f"{name} asks for a remote Spark Connect server")
    if not allows_cluster_mode and (name := asks_for_cluster_mode(settings)):
        raise AuditError(
            f"{name} asks for cluster deploy mode, and this command needs the driver here.",
            "Remove that, or audit the job with `aqe-audit exec -- spark-submit ...`.",
        )


def _asking(settings: Mapping[str, str], key: str, variable: str, pattern: str) -> str | None:
    value = settings.get(key) or os.environ.get(variable, "")
    is_asking = re.fullmatch(pattern, value.strip(), re.IGNORECASE)
    return is_asking and (key if settings.get(key) else variable)


def remote_driver_error(cause: str) -> AuditError:
    return AuditError(
        f"{cause}, where aqe-audit cannot reach the driver.",
        "Remove that to run the driver here. Or run the job as it is, with the engine and "
        "spark.eventLog.enabled=true on its driver, and then use `aqe-audit inspect EVENT_LOG`.",
    )


def _read(file: Path) -> dict[str, str]:
    try:
        settings = javaproperties.loads(read_text(file))
    except javaproperties.InvalidUEscapeError as error:
        raise AuditError(f"{file}: {error}.", "Write a backslash as two backslashes.") from error
    # Spark trims each value.
    return {key: value.strip() for key, value in settings.items()}
