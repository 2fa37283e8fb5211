"""Tell what a file holds from its first bytes."""

import re
from dataclasses import dataclass
from typing import Literal

from aqe_audit.decoding import decode
from aqe_audit.errors import AuditError
from aqe_audit.sources.faults import DamagedError
from aqe_audit.sources.files import File
from aqe_audit.sources.saved import looks_like_report
from aqe_audit.sources.streams import Chunks, peek

MAX_TEXT_BYTES = 256 * 1024 * 1024

# Enough to get past a first line that lost its start.
_HEAD_BYTES = 256 * 1024
_EVENT = re.compile(rb'[{,] ?"Event" ?: ?"(?:\w+\.)*(?:SparkListener|DBCEvent)')
_INDENTED_EVENT = re.compile(rb'\s*\[?\s*\{\s*\n\s*"Event"\s*:')
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_ARCHIVES = (
    (257, b"ustar", "a tar archive"),
    (0, b"BZh91AY", "compressed with bzip2"),
    (0, b"\xfd7zXZ", "compressed with xz"),
    (0, b"\x04\x22\x4d\x18", "compressed with the lz4 tool, whose framing is not Spark's"),
)
_WHAT_TO_GIVE = "Give a Spark event log, a plan's text, a notebook, a driver log or a saved report."


@dataclass(frozen=True)
class Content:
    """A file that has been opened. `chunks` is all of it, unpacked."""

    kind: Literal["log", "zip", "text"]
    chunks: Chunks


def recognise(file: File) -> Content:
    """Open the file, or raise AuditError if it is plainly nothing that can be audited."""
    head, chunks = peek(file.content(), _HEAD_BYTES)
    if head.startswith(_ZIP):
        return Content("zip", chunks)
    for offset, magic, what in _OTHER_ARCHIVES:
        if head.startswith(magic, offset):
            raise AuditError(f"{file.name} is {what}.", "Unpack it first.")
    if _INDENTED_EVENT.match(head):
        raise AuditError(
            f"{file.name} is an event log that was reformatted over many lines.",
            "Give it as Spark wrote it, one event a line; `jq -c` restores that.",
        )
    if _EVENT.search(head):
        return Content("log", chunks)
    if b"\x00" in head.rstrip(b"\x00") or (head and not head.strip(b"\x00")):
        step = f"{_WHAT_TO_GIVE} If it is one of those, save it as UTF-8."
        raise AuditError(f"{file.name} is neither an event log nor text.", step)
    return Content("text", chunks)


def read_all_text(chunks: Chunks, source: str) -> str:
    """Read a plan text or a report to its end, or raise AuditError. A report must be intact."""
    data = bytearray()
    try:
        for chunk in chunks:
            data += chunk
            if len(data) > MAX_TEXT_BYTES:
                raise AuditError(
                    f"{source} is not an event log, and is over {MAX_TEXT_BYTES >> 20} MB of text.",
                    "Give only the part that holds the plan.",
                )
    except DamagedError as error:
        raise AuditError(
            f"{source} cannot be read past byte {len(data):,}: {error}.", "Copy it again."
        ) from error
    text = decode(bytes(data), source, errors="replace")
    if "\ufffd" in text and looks_like_report(text):
        text = decode(bytes(data), source)
    if not text.strip():
        raise AuditError(f"{source} is empty.", _WHAT_TO_GIVE)
    return text
