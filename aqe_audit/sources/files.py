"""A file, wherever it is kept; and those on this machine."""

import os
import re
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from aqe_audit.sources.compression import unpacked
from aqe_audit.sources.faults import RefusedError
from aqe_audit.sources.streams import Chunks, as_utf8, chunks_of

_FILE_SCHEME = re.compile(r"file:(?://(?:localhost(?=/))?|(?=/))", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class File(ABC):
    name: str
    """How messages and reports call it: a path, or a URL without credentials."""
    size: int | None = None
    """None for a stream, which only this process can read, and only once."""
    modified: float | None = None
    """Seconds since the epoch, where its place tells."""
    listed: bool = False
    """Found in a folder, rather than asked for by name."""

    @abstractmethod
    def chunks(self) -> Chunks:
        """Its bytes as stored. Reading may raise RefusedError or DamagedError."""

    def content(self) -> Chunks:
        """Its bytes, unpacked and in UTF-8."""
        return as_utf8(unpacked(self.chunks()))


@dataclass(frozen=True, kw_only=True)
class LocalFile(File):
    def chunks(self) -> Chunks:
        try:
            with Path(self.name).open("rb", buffering=0) as stream:
                yield from chunks_of(stream)
        except OSError as error:
            raise _unreadable(self.name, error) from error


@dataclass(frozen=True, kw_only=True)
class StandardInput(File):
    name: str = "<stdin>"

    def chunks(self) -> Chunks:
        if sys.stdin is None:
            raise RefusedError("Standard input is closed.", "Pipe a log or a plan into it.")
        try:
            yield from chunks_of(sys.stdin.buffer)
        except OSError as error:
            raise _unreadable(self.name, error) from error


def is_hidden(relative_path: str) -> bool:
    """Whether a file found in a folder is a dot-file, or lies in a dot-folder."""
    return any(part.startswith(".") and part != "." for part in relative_path.split("/"))


def without_scheme(path: str) -> str:
    """Spark prints `file:/tmp/a b` for a path, and `file:///tmp/a%20b` for a URI."""
    scheme = _FILE_SCHEME.match(path)
    if scheme is None:
        return path
    plain = path[scheme.end() :]
    return plain if os.path.lexists(plain) else unquote(plain).replace("\0", "%00")


def local_files(path: str) -> list[File]:
    """The file at the path or `file:` URL, or every file beneath the folder, in order of name."""
    path = without_scheme(path)
    if not path:
        # An unset shell variable, which Path would take for the current folder.
        raise RefusedError("One of the paths is empty.", "Check the command line.")
    try:
        status = Path(path).stat()
    except OSError as error:
        raise _unreadable(path, error) from error
    if stat.S_ISDIR(status.st_mode):
        return list(_walk(Path(path), {(status.st_dev, status.st_ino)}))
    if not stat.S_ISREG(status.st_mode):
        return [LocalFile(name=path)]
    return [LocalFile(name=path, size=status.st_size, modified=status.st_mtime)]


def _walk(folder: Path, visited: set[tuple[int, int]]) -> Iterator[File]:
    # What cannot be looked at is handed on as a file: reading it then reports why, and the rest
    # of the folder is not lost.
    try:
        children = sorted(child for child in folder.iterdir() if not is_hidden(child.name))
    except OSError:
        yield LocalFile(name=str(folder), size=0, listed=True)
        return
    for child in children:
        try:
            status = child.stat()
        except OSError:
            yield LocalFile(name=str(child), size=0, listed=True)
            continue
        if stat.S_ISREG(status.st_mode):
            yield LocalFile(
                name=str(child), size=status.st_size, modified=status.st_mtime, listed=True
            )
        elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in visited:
            visited.add((status.st_dev, status.st_ino))
            yield from _walk(child, visited)


def _unreadable(name: str, error: OSError) -> RefusedError:
    next_step = (
        "Check its permissions." if isinstance(error, PermissionError) else "Check the path."
    )
    return RefusedError(f"Cannot read {name}: {error.strerror or error}.", next_step)
