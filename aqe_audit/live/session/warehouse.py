"""The temporary warehouse of SQL files and the pytest fixture. No lasting catalog may use it.

A metastore can be named in more places than can be searched, so any Hive catalog counts as lasting.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from aqe_audit.errors import AuditError
from aqe_audit.live.worker.protocol import ParsedNode

_WAREHOUSE = "spark.sql.warehouse.dir"
_IMPLEMENTATION = "spark.sql.catalogImplementation"
_PLUGIN = "spark.sql.catalog."
# Delta and Hudi keep their tables in the session's own catalog, and JDBC stores no files.
_WITHOUT_OWN_LOCATIONS = (".DeltaCatalog", ".HoodieCatalog", ".JDBCTableCatalog")
_CREATING = r"(Create|Replace)(Namespace|View|Table\w*)|CompoundBody|\w*ExecuteImmediate\w*|Call\w*"


def temporary(settings: Mapping[str, str], scratch: Path, is_local: bool) -> dict[str, str]:
    """The setting for a warehouse that ends with the run, unless the user's settings forbid one."""
    has_own = Path("metastore_db").exists() or any(k.endswith("warehouse.dir") for k in settings)
    if has_own or _lasting_catalog(settings):
        return {}
    # A path without a scheme is on Hadoop's default file system, which a cluster's executors share.
    return {_WAREHOUSE: f"{'file:' if is_local else ''}{scratch / 'warehouse'}"}


def misuse(settings: Mapping[str, str], scratch: Path) -> AuditError | None:
    """The error for a lasting catalog that was named too late for `temporary` to see it."""
    key = _lasting_catalog(settings)
    if key is None or scratch.name not in settings.get(_WAREHOUSE, ""):
        return None
    return AuditError(
        f"The catalog of {key} outlasts the run, and could store tables in aqe-audit's temporary "
        "warehouse, which is deleted.",
        f"Give {key} with --conf, or name a warehouse with --conf {_WAREHOUSE}=FOLDER.",
    )


def may_create(statement: Sequence[ParsedNode]) -> bool:
    """Whether a catalog may choose a location while the statement runs."""
    return any(re.fullmatch(_CREATING, node.name) for node in statement)


def tables(scratch: Path) -> list[str]:
    warehouse = scratch / "warehouse"
    folders = [*warehouse.glob("*/"), *warehouse.glob("*.db/*/")]
    names = (str(each.relative_to(warehouse)) for each in folders if each.suffix != ".db")
    return sorted(name.replace(".db/", ".") for name in names)


def _lasting_catalog(settings: Mapping[str, str]) -> str | None:
    """The setting that names a catalog which outlasts the run and may use Spark's warehouse."""
    if settings.get(_IMPLEMENTATION, "").strip() == "hive":
        return _IMPLEMENTATION
    for key, value in settings.items():
        is_catalog = key.startswith(_PLUGIN) and "." not in key.removeprefix(_PLUGIN)
        has_own_warehouse = f"{key}.warehouse" in settings
        if is_catalog and not (has_own_warehouse or value.strip().endswith(_WITHOUT_OWN_LOCATIONS)):
            return key
    return None
