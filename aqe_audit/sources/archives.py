"""The files inside a zip, such as the History Server hands out."""

import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from aqe_audit.errors import AuditError
from aqe_audit.sources.faults import DamagedError
from aqe_audit.sources.files import File, LocalFile, is_hidden
from aqe_audit.sources.streams import Chunks, chunks_of

# zipfile lets through whatever a damaged header leads to. RuntimeError means encrypted.
_ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True, kw_only=True)
class ZipMember(File):
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo

    def chunks(self) -> Chunks:
        try:
            with self.archive.open(self.info) as stream:
                yield from chunks_of(stream)
        except _ZIP_FAULTS as error:
            raise DamagedError("its zip data is damaged or encrypted") from error


@contextmanager
def members(file: File, chunks: Chunks) -> Iterator[list[File]]:
    """Open the zip whose bytes are `chunks`, and give its files in order of name."""
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(_seekable(file, chunks, stack)))
        except (*_ZIP_FAULTS, DamagedError) as error:
            raise AuditError(
                f"{file.name} is a zip that is cut short or damaged.", "Download it again."
            ) from error
        yield [
            ZipMember(name=f"{file.name}/{info.filename}", listed=True, archive=archive, info=info)
            for info in sorted(archive.infolist(), key=lambda info: info.filename)
            if not info.filename.endswith("/") and not is_hidden(info.filename)
        ]


def _seekable(file: File, chunks: Chunks, stack: ExitStack) -> Path | IO[bytes]:
    """A zip keeps its index at the end, so a stream is first copied to disk, still packed."""
    if isinstance(file, LocalFile) and file.size and zipfile.is_zipfile(file.name):
        return Path(file.name)
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(chunks)
    return copy
