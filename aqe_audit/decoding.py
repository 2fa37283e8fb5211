"""Bytes to text, for files as editors and shells save them."""

from pathlib import Path

from aqe_audit.errors import AuditError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "utf-32-le", "utf-32-be", "ascii", "cp1252")
# Old Windows tools end a file with Ctrl-Z; preallocated files end in zeros.
_PADDING = "\x1a\x00"


def decode(data: bytes, source: str) -> str:
    """Return the text with `\\n` line ends, from Unicode or Windows-1252."""
    import chardet  # Slow to load, and event logs don't need it.

    length = len(data.rstrip(_PADDING.encode()))
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=max(length, 1))
    text = data.decode(found["encoding"] or "utf-8", errors="replace").rstrip(_PADDING)
    if "\x00" in text:
        raise AuditError(f"{source} is not a text file.", "Check the path.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Read and decode a file, or raise AuditError."""
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise AuditError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
