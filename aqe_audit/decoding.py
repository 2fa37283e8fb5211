"""Bytes to text: as a byte-order mark says, and otherwise as UTF-8."""

from pathlib import Path

import webencodings

from aqe_audit.errors import AuditError

SAVE_AS_UTF8 = "Save it as UTF-8, in your editor or with `iconv -f ITS_ENCODING -t UTF-8`."
# Old Windows tools end a file with Ctrl-Z; preallocated files end in zeros.
_PADDING = "\x1a\x00"


def decode(data: bytes, source: str, errors: str = "strict") -> str:
    """Return the text with `\\n` line ends, or raise AuditError."""
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors)[0]
    except UnicodeDecodeError as error:
        line = _with_plain_line_ends(error.object[: error.start].decode(error.encoding)).count("\n")
        cause = f"{source}:{line + 1}: this line is not valid {error.encoding.upper()}."
        raise AuditError(cause, SAVE_AS_UTF8) from error
    text = _with_plain_line_ends(text.rstrip(_PADDING))
    if "\x00" in text:
        line = text.count("\n", 0, text.index("\x00"))
        cause = f"{source}:{line + 1}: this is not a text file in UTF-8: it holds a zero byte."
        raise AuditError(cause, SAVE_AS_UTF8)
    return text


def read_text(path: Path, errors: str = "strict") -> str:
    """Read and decode a file, or raise AuditError."""
    try:
        return decode(path.read_bytes(), str(path), errors)
    except OSError as error:
        raise AuditError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
