"""Split one line of a tree into the node's name and the rest."""

import re

from aqe_audit.sources.text.draft import Draft
from aqe_audit.sources.text.names import first_word

_MARKS = re.compile(r"(?:[*^](?:\(\w{1,9}\))? ?|[!']){0,4}+")
_NUMBER = re.compile(r" \((\d{1,9}|unknown|X)\)(?: \(columnarIn=[^()]*+\))?$")
_NAME_SUFFIX = re.compile(r"\(skew=true\)")
_CODEGEN_SUFFIX = re.compile(r" \(\w{1,9}\)")
_COMMAND_SUFFIX = re.compile(r" \w++")
# Source and table, up to the columns. `[native_comet]` and `[numPartitions=1]` are not columns.
_SCAN_SUFFIX = re.compile(r"(?:[^\[]++|\[[a-z][\w=]*+\])*+")
_LONGEST_NAME = 2_000

# Nodes that simple EXPLAIN prints under another name than their own.
_NODE_NAMES = {
    "FileScan": "Scan",
    "FileScanTransformer": "ScanTransformer",
    "FileFileSourceScanExecTransformer": "FileSourceScanExecTransformer",
    "GpuFileGpuScan": "GpuScan",
    "HashAggregateTransformer": "RegularHashAggregateExecTransformer",
    "FlushableHashAggregateTransformer": "FlushableHashAggregateExecTransformer",
}


def without_marks(label: str) -> str:
    """Drop `*(1) `, `^ `, `!` and the like."""
    match = _MARKS.match(label)
    return label[match.end() :] if match else label


def is_numbered(label: str) -> bool:
    """Whether this line is from the tree of a formatted plan."""
    text = without_marks(_without_statistics(label))
    return "#" not in text and "Codegen" not in text and bool(_NUMBER.search(text[-100:]))


def read_label(label: str, line: int, *, numbered: bool = False) -> Draft:
    text, hints = _split_notes(without_marks(label), " [COMET-INFO:")
    text, reasons = _split_notes(text, " [COMET:")
    text = _without_statistics(text)
    number = None
    if numbered and (match := _NUMBER.search(text, max(0, len(text) - 100))):
        text, number = text[: match.start()], match[1]
    word = first_word(text)
    end = _name_end(word, text)
    return Draft(
        name=_NODE_NAMES.get(word, word) + text[len(word) : end].rstrip(),
        detail=text[end:].strip(),
        line=line,
        number=int(number) if number and number.isdecimal() else None,
        reasons=reasons,
        hints=hints,
        generated=label.startswith(("*", "^")),
    )


def _name_end(word: str, text: str) -> int:
    if word.startswith("WholeStageCodegen"):
        suffix = _CODEGEN_SUFFIX
    elif word.endswith("Execute"):
        suffix = _COMMAND_SUFFIX
    elif "Scan" in word and not word.endswith(("InMemoryTableScan", "LocalTableScan")):
        suffix = _SCAN_SUFFIX
    else:
        suffix = _NAME_SUFFIX
    match = suffix.match(text, len(word), _LONGEST_NAME)
    return match.end() if match else len(word)


def _split_notes(text: str, start: str) -> tuple[str, tuple[str, ...]]:
    # Comet joins reasons with commas, and reasons hold commas, so they stay one string.
    text, _, reasons = text.partition(start)
    reasons = reasons.removesuffix("]").strip()
    return text, (reasons,) if reasons else ()


def _without_statistics(text: str) -> str:
    return text.partition(", Statistics(")[0]
