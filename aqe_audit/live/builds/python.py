"""Find the Python that the user's job runs in."""

import os
import shutil
import sys
from pathlib import Path

from aqe_audit.errors import AuditError

_TOOL_RECEIPTS = ("uv-receipt.toml", "pipx_metadata.json")


def users_python() -> str:
    """The Python that the user would run the job with."""
    chosen = os.environ.get("PYSPARK_DRIVER_PYTHON") or os.environ.get("PYSPARK_PYTHON")
    if not chosen and (active := os.environ.get("VIRTUAL_ENV")):
        chosen = shutil.which("python", path=str(Path(active, "bin")))
    if not chosen and any(Path(sys.prefix, name).exists() for name in _TOOL_RECEIPTS):
        chosen = "python3"
    found = shutil.which(chosen or sys.executable)
    if found is None:
        raise AuditError(f"The job's Python, {chosen}, was not found.", "Set PYSPARK_PYTHON.")
    same = Path(found).parent.parent == Path(sys.prefix) and Path(found).samefile(sys.executable)
    return sys.executable if same else found
