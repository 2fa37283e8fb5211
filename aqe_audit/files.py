"""Write a file completely or not at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from aqe_audit.errors import AuditError


def write_atomically(path: Path, text: str) -> None:
    data = text.encode(errors="replace")
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be replaced.
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}.", "Check the path.") from error


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
