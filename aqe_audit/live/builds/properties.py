"""Spark settings: the user's own, and merging that keeps every item of a list."""

import os
from collections.abc import Mapping
from pathlib import Path

import javaproperties

from aqe_audit.decoding import read_text
from aqe_audit.errors import AuditError
from aqe_audit.live.options import Options

_SEPARATORS = {
    "spark.plugins": ",",
    "spark.sql.extensions": ",",
    "spark.jars": ",",
    "spark.jars.packages": ",",
    "spark.submit.pyFiles": ",",
    "spark.driver.extraClassPath": os.pathsep,
    "spark.executor.extraClassPath": os.pathsep,
    "spark.driver.extraJavaOptions": " ",
    "spark.executor.extraJavaOptions": " ",
}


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


def user_settings(options: Options, spark_home: Path) -> dict[str, str]:
    """What spark-submit would make of the same flags."""
    defaults = Path(os.environ.get("SPARK_CONF_DIR") or spark_home / "conf", "spark-defaults.conf")
    file = options.properties_file or (defaults if defaults.is_file() else None)
    flags = {
        "spark.master": options.master,
        "spark.jars": ",".join(options.jars),
        "spark.jars.packages": ",".join(options.packages),
        "spark.submit.pyFiles": ",".join(options.py_files),
    }
    given = {**(_read(Path(file)) if file else {}), **options.conf}
    return merge(given, {key: value for key, value in flags.items() if value})


def _read(file: Path) -> dict[str, str]:
    try:
        settings = javaproperties.loads(read_text(file))
    except javaproperties.InvalidUEscapeError as error:
        raise AuditError(f"{file}: {error}.", "Write a backslash as two backslashes.") from error
    # Spark trims each value.
    return {key: value.strip() for key, value in settings.items()}
