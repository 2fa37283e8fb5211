"""The text that a Jupyter or Databricks notebook's cells show."""

import html
import re
from typing import Any, NamedTuple

import msgspec

from aqe_audit.errors import AuditError

_START = re.compile(
    r'\s*\{\s*"(?:cells"\s*:\s*\[|nbformat|metadata".*(?:"cells|nbformat|kernelspec|language_info))',
    re.DOTALL,
)
_LINE_BREAK = re.compile(r"<br\s*/?>|</(?:div|tr|p|pre)>")
_TAG = re.compile(r"</?[a-z][^<>]*>")
_PLAN = re.compile(r"\+- |Plan ==")

Lines = str | list[str]


class Cell(NamedTuple):
    number: int
    """Its place in the notebook, from 1."""
    text: str


class _Output(msgspec.Struct):
    name: str = ""
    text: Lines = ""
    data: dict[str, Any] = {}
    evalue: str = ""


class _Cell(msgspec.Struct):
    cell_type: str = ""
    source: Lines = ""
    outputs: list[_Output] = []


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def starts_like_notebook(start: str) -> bool:
    return bool(_START.match(start))


def read_cells(text: str, source: str) -> tuple[list[Cell], list[Cell]]:
    """What code cells printed, and what the other cells hold."""
    try:
        cells = list(enumerate(msgspec.json.decode(text, type=_Notebook).cells, 1))
    except (msgspec.DecodeError, RecursionError) as error:
        raise AuditError(
            f"{source} is not a complete notebook: {error}.", "Save it again as .ipynb."
        ) from error
    printed = [Cell(number, _shown(cell.outputs)) for number, cell in cells]
    written = [Cell(n, _joined(cell.source)) for n, cell in cells if cell.cell_type != "code"]
    return [c for c in printed if c.text.strip()], [c for c in written if c.text.strip()]


def _shown(outputs: list[_Output]) -> str:
    # Jupyter cuts a stream into outputs anywhere, and puts the other stream's between them.
    streams = dict.fromkeys((output.name for output in outputs), "")
    for output in outputs:
        streams[output.name] += _joined(output.text)
    values = (output.evalue or _displayed(output.data) for output in outputs)
    parts = (*streams.values(), *values)
    return "".join(part.removesuffix("\n") + "\n" for part in parts if part)


def _displayed(data: dict[str, Any]) -> str:
    """One value comes in several forms, of which only one is read."""
    plain = _joined(data.get("text/plain"))
    if _PLAN.search(plain):
        return plain
    markup = _joined(data.get("text/html"))
    return (
        html.unescape(_TAG.sub("", _LINE_BREAK.sub("\n", markup))) if _PLAN.search(markup) else ""
    )


def _joined(lines: object) -> str:
    return "".join(map(str, lines)) if isinstance(lines, list) else str(lines or "")
