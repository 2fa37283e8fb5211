"""Tell a file that aqe-audit wrote from one that holds the user's data or work."""

import hashlib
import re
from pathlib import Path

TEXT_ENDING = "\nWritten by aqe-audit.\n"
_CHECKSUM = "# aqe-audit replaces this file only while it is unchanged. Checksum: "
# A mark stands this near to the start or the end, and a data file may be huge.
_BYTES_READ = 1 << 16
_MARKS = {
    "json": r'\A\{\s*"schema": ?\d+,\s*"passed":',
    "markdown": r"\A## [❌✅⚠➖]\S? aqe-audit\b",
    "junit": r'\A<\?xml .*\n<testsuites name="aqe-audit"',
    "github": r"\A::(error|notice) title=aqe-audit\b",
    "html": r"\A<!DOCTYPE html>\n.*<title>aqe-audit: ",
    "text": rf"\A(.+\n){{1,4}}.+ · [\d,]+ quer(y|ies)\n|{re.escape(TEXT_ENDING)}\Z",
}


def is_report(text: str) -> bool:
    return any(re.search(mark, text) for mark in _MARKS.values())


def signed(settings: str) -> str:
    """Users add to a settings file, so it ends with a checksum that shows any change."""
    return f"{settings}{_CHECKSUM}{hashlib.sha256(settings.encode()).hexdigest()[:12]}\n"


def may_replace(path: Path) -> bool:
    """Whether it is empty, a report, or a settings file that is still as aqe-audit wrote it."""
    with path.open("rb") as file:
        start = file.read(_BYTES_READ)
        file.seek(max(len(start), path.stat().st_size - _BYTES_READ))
        text = (start + file.read()).decode(errors="replace")
    return not text.strip() or is_report(text) or text == signed(text.rpartition(_CHECKSUM)[0])
