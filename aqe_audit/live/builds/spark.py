"""Find the PySpark to run on, or install it into the cache."""

import importlib.util
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from aqe_audit.engines import version_key
from aqe_audit.errors import AuditError
from aqe_audit.live.builds.cache import NotCachedError, cache_folder, fill, new_log
from aqe_audit.live.options import Progress

_CORE_JAR = re.compile(r"spark-core_(2\.\d+)-(.+)\.jar")
_OLDEST = (3, 5)
_WHERE_IS_PYSPARK = (
    "import importlib.util as u; s = u.find_spec('pyspark'); print(s.origin if s else '')"
)


@dataclass(frozen=True)
class Distribution:
    home: Path
    version: str
    scala: str
    python_path: tuple[Path, ...] = ()
    """What Python needs on its path to import this PySpark; nothing if it is installed there."""

    @property
    def line(self) -> str:
        return ".".join(self.version.split(".")[:2])

    def matches(self, wanted: str | None) -> bool:
        return wanted is None or f"{self.version}.".startswith(f"{wanted}.")


def find_spark(
    wanted: str | None,
    python: str,
    offline: bool,
    progress: Progress,
    known: Distribution | None = None,
) -> Distribution:
    """The user's own Spark if it matches, otherwise one from the cache.

    `known` is the user's own, where the caller has found it already.
    """
    if wanted is not None and not re.fullmatch(r"\d+\.\d+(\.\d+)?", wanted):
        raise AuditError(f"{wanted} is not a Spark version.", "Write it as 3.5, 4.1 or 4.1.3.")
    candidates = [known] if known else own_sparks(python)
    spark = next((own for own in candidates if own.matches(wanted)), None)
    if spark is None and wanted is None:
        raise AuditError("PySpark is not installed.", "Pass --spark 4.1 to have it installed.")
    if version_key(wanted or (spark.version if spark else "")) < _OLDEST:
        raise AuditError(
            f"Spark {wanted or (spark and spark.version)} is too old: it has no cache stages.",
            "Pass --spark 3.5 or later.",
        )
    return spark or _from_cache(wanted or "", offline, progress)


def own_sparks(python: str) -> list[Distribution]:
    found = []
    if home := os.environ.get("SPARK_HOME"):
        found.append(describe(Path(home), python_archives(Path(home))))
    if python != sys.executable:
        asked = subprocess.run([python, "-c", _WHERE_IS_PYSPARK], capture_output=True, text=True)
        found.append(describe(Path(asked.stdout.strip()).parent) if asked.stdout.strip() else None)
    if (spec := importlib.util.find_spec("pyspark")) and spec.origin:
        home_path = Path(spec.origin).parent
        found.append(
            describe(home_path, () if python == sys.executable else python_archives(home_path))
        )
    return [spark for spark in found if spark is not None]


def python_archives(home: Path) -> tuple[Path, ...]:
    return tuple(sorted((home / "python" / "lib").glob("*.zip")))


def describe(home: Path, python_path: tuple[Path, ...] = ()) -> Distribution | None:
    for jar in (home / "jars").glob("spark-core_*.jar"):
        if found := _CORE_JAR.fullmatch(jar.name):
            return Distribution(home, found[2], found[1], python_path)
    return None


def _from_cache(wanted: str, offline: bool, progress: Progress) -> Distribution:
    folder = cache_folder() / "pyspark"

    def find() -> Path | None:
        builds = (describe(each / "pyspark") for each in folder.glob("[0-9]*"))
        fitting = [build for build in builds if build and build.matches(wanted)]
        return max(fitting, key=lambda b: version_key(b.version)).home.parent if fitting else None

    def install(staging: Path) -> Path:
        progress(f"Installing PySpark {wanted} into the cache (400 MB, once)")
        return _install(wanted, staging)

    if offline and find() is None:
        raise NotCachedError(f"PySpark {wanted}", f"--spark {wanted}")
    installed = fill(folder, find, install)
    spark = describe(installed / "pyspark", (installed,))
    assert spark is not None
    return spark


def _install(wanted: str, staging: Path) -> Path:
    requirement = f"pyspark=={wanted}" + ".*" * (wanted.count(".") == 1)
    target, log = staging / "target", new_log("pip")
    # A constraint on the user's own PySpark is not meant for this one.
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_CONSTRAINT")}
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-user",
        "--target",
        str(target),
        requirement,
    ]
    with log.open("ab") as output:
        subprocess.run(pip, stdout=output, stderr=output, env=environment, cwd=staging)
    spark = describe(target / "pyspark")
    if spark is None:
        raise AuditError(
            f"Could not install {requirement}.",
            f"Check the version, the network and pip's index settings. The output is in {log}",
        )
    return target.rename(staging / spark.version)
