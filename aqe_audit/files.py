"""Write a file completely or not at all, and never over an input."""

import os
import re
import shutil
import stat
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from aqe_audit.errors import AuditError

_CHOOSE = "Choose another file to write to."
_LOCK_WAIT_SECONDS = 60


def refuse_overwriting(outputs: Sequence[tuple[str, Path]], inputs: Iterable[str]) -> None:
    """Each output comes with the flag that writes it. Links to one file are the same file."""
    writers: dict[Hashable, str] = {}
    for flag, path in outputs:
        if (file := _identity(path)) in writers:
            raise AuditError(f"{writers[file]} and {flag} would both write {path}.", _CHOOSE)
        writers[file] = flag
    for name in inputs if writers else ():
        if flag := writers.get(_identity(Path(name)), ""):
            raise AuditError(f"{flag} would overwrite {name}, which is an input.", _CHOOSE)


def _identity(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    # Writing to a pipe or a device loses nothing.
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process has it locked. The lock is a file that goes when it ends."""
    from filelock import SoftFileLock, Timeout

    lock = SoftFileLock(f"{path.resolve()}.lock", timeout=_LOCK_WAIT_SECONDS)
    try:
        with lock:
            yield
    except Timeout as error:
        step = f"If no other run is writing it, delete {lock.lock_file}."
        raise AuditError(f"Cannot write {path}: it stays locked.", step) from error
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}.", "Check the path.") from error


def is_stream(path: Path) -> bool:
    """Whether it is added to, and not replaced: a pipe, a device, or a file that is held open."""
    is_descriptor = re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+", str(path))
    return bool(is_descriptor) or (path.exists() and not path.is_file())


def write_atomically(path: Path, text: str | Iterable[str]) -> None:
    data = (piece.encode(errors="replace") for piece in ([text] if isinstance(text, str) else text))
    try:
        if is_stream(path):
            with path.open("ab") as file:
                file.writelines(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}.", "Check the path.") from error


def _replace(path: Path, data: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.writelines(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
