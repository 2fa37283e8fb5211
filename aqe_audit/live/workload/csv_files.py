"""Read a table's CSV files to their end, to find the options with which Spark reads them right."""

import bz2
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from statistics import mode
from typing import Any

import webencodings

from aqe_audit.decoding import SAVE_AS_UTF8
from aqe_audit.errors import AuditError
from aqe_audit.live.workload.columns import DECIMAL_POINT, ODD_NUMBER, CsvColumn, locale_of

# Spark tells a file's compression by its name.
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}
_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 100
_ROWS_AT_ONCE = 5_000
_LONGEST_VALUE = 2**31 - 1
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_WORD = re.compile(r"(?i)(?!(true|false|nan|-?inf(inity)?|n/?a|null)$)\D+")
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum):?\s*")
_FIX_THE_HEADER = (
    "Make the first line name every column: remove any title above it, and put quotes around "
    "values that hold the separator."
)


class CsvTable:
    """Raises AuditError if no options make Spark read the files right."""

    def __init__(self, files: Sequence[Path], escape: str = '"') -> None:
        csv.field_size_limit(_LONGEST_VALUE)
        self.options = {"header": "true", "escape": escape}
        self.doubts: dict[str, str] = {}
        """What only the user can settle, by topic. The options hold the likeliest answer."""
        self._file, self._line, self._text = files[0], 0, ""
        self._row_ends: set[str] = set()
        self._choose_dialect()
        self._header = next(self._rows(), [])
        if not self._header:
            raise AuditError(f"{files[0]} is empty.", "Give it a line that names the columns.")
        self._columns = [CsvColumn(name.strip()) for name in self._header]
        for file in files:
            self._file = file
            self._read_values(files[0])
        self.schema = self._schema(files[0])
        """The name and the type of each column."""

    @classmethod
    def read(cls, files: Sequence[Path]) -> "CsvTable":
        """Most programs double a quote inside a value. Spark writes a backslash before it."""
        try:
            return cls(files)
        except AuditError:
            with suppress(AuditError):
                return cls(files, escape="\\")
            raise

    @property
    def _place(self) -> str:
        return f"{self._file}:{self._line}"

    def _lines(self) -> Iterator[str]:
        self._line = 0
        try:
            with _OPENERS.get(self._file.suffix, open)(self._file, "rb") as stream:
                _, marked = webencodings.decode(stream.peek(4)[:4], webencodings.UTF8)
                is_utf8 = marked is webencodings.UTF8
                self._encoding = "utf-8-sig" if is_utf8 else "utf-16"
                for text in io.TextIOWrapper(stream, self._encoding, "surrogateescape", newline=""):
                    self._line, self._text = self._line + 1, text
                    if not text.isascii() or "\0" in text:
                        self._check_bytes(text)
                    yield text
        except (OSError, EOFError, UnicodeError, zlib.error) as error:
            raise AuditError(f"Cannot read {self._file}: {error}.", "Copy it again.") from error

    def _check_bytes(self, text: str) -> None:
        if "\0" in text:
            cause = f"{self._place}: this is not a text file in UTF-8: it holds a zero byte."
            raise AuditError(cause, SAVE_AS_UTF8)
        if _BAD_BYTE.search(text):
            self._doubt("encoding", "windows-1252", f"{self._place}: this line is not valid UTF-8.")

    def _doubt(self, option: str, likeliest: str, why: str) -> None:
        self.options[option] = likeliest
        self.doubts.setdefault(option, why)

    def _choose_dialect(self) -> None:
        """The separator is the one that splits the header as it splits most rows."""
        sample = list(islice(self._lines(), _SAMPLE_LINES))
        widths = {
            each: [len(row) for row in csv.reader(sample, delimiter=each) if row] or [0]
            for each in _SEPARATORS
        }
        fitting = [each for each, rows in widths.items() if rows[0] == mode(rows[::-1]) > 1]
        in_header = [each for each, rows in widths.items() if rows[0] > 1]
        separator = max(
            fitting or in_header or _SEPARATORS, key=lambda each: mode(widths[each][::-1])
        )
        self.options["sep"] = separator
        if len(fitting) > 1:
            both = " or by ".join(map(repr, fitting))
            self._doubt("sep", separator, f"{self._file}: its columns may be separated by {both}.")
        if sample and sample[0].count(separator) == sample[0].count(f"{separator} ") > 0:
            self.options["ignoreLeadingWhiteSpace"] = "true"
        self._first_encoding = self._encoding
        if self._encoding == "utf-16":
            # Spark would otherwise look for line ends in the bytes.
            self.options |= {"encoding": "UTF-16", "multiLine": "true"}

    def _rows(self) -> Iterator[list[str]]:
        escape, last_line = self.options["escape"], 0
        rows = csv.reader(
            self._lines(),
            delimiter=self.options["sep"],
            escapechar=None if escape == '"' else escape,
            doublequote=escape == '"',
            skipinitialspace="ignoreLeadingWhiteSpace" in self.options,
            strict=True,
        )
        try:
            for row in rows:
                if self._line > last_line + 1:
                    self.options["multiLine"] = "true"
                last_line = self._line
                self._row_ends.add(self._text[-2:])
                if row:
                    yield row
        except csv.Error as error:
            raise AuditError(
                f"{self._file}:{last_line + 1}: a quote in this row is not closed properly.",
                'Put quotes around the whole value, and write each quote inside it as "".',
            ) from error

    def _read_values(self, first: Path) -> None:
        rows = self._rows()
        if next(rows, self._header) != self._header or self._encoding != self._first_encoding:
            raise AuditError(
                f"{self._file} does not have the header and the encoding of {first}.",
                "Name only the files of one table, each with the same header.",
            )
        checked = map(self._checked, rows)
        top = last = next(checked, [])
        while batch := list(islice(checked, _ROWS_AT_ONCE)):
            self._add(batch)
            last = batch[-1]
        # A row of units has words, and no value, where the other rows have numbers or dates.
        cells = zip(self._columns, top, strict=False)
        words = [
            value for column, value in cells if value and column.type_in(DECIMAL_POINT).is_typed
        ]
        if words and all(map(_WORD.fullmatch, words)):
            self.doubts.setdefault(
                "rows", f"{self._file}: the row below the header may hold units."
            )
        if _TOTAL.fullmatch(next(filter(None, last), "")):
            self.doubts.setdefault("rows", f"{self._file}: its last row may hold totals.")
        self._add([top])

    def _add(self, rows: Sequence[list[str]]) -> None:
        for column, values in zip(self._columns, zip_longest(*rows, fillvalue=""), strict=False):
            column.add(values)

    def _checked(self, row: list[str]) -> list[str]:
        width = len(self._header)
        if len(row) > width:
            cause = f"{self._place}: this row has {len(row)} values, and the header names {width}."
            raise AuditError(cause, _FIX_THE_HEADER)
        if row == self._header and width > 1:
            raise AuditError(f"{self._place}: this row repeats the header.", "Remove it.")
        if len(row) < width or (width > 1 and not any(row)):
            why = f"this row has values for {sum(map(bool, row))} of the {width} columns"
            self._doubt("mode", "PERMISSIVE", f"{self._place}: {why}, so it may not be data.")
        return row

    def _schema(self, first: Path) -> list[tuple[str, str]]:
        locale = locale_of(self._columns, self.options["sep"])
        types = {column: column.type_in(locale) for column in self._columns}
        names = [column.name for column in self._columns]
        typed = [column for column, kind in types.items() if kind.is_typed]
        if any(each.name for each in typed) and all(types[c].holds({c.name} - {""}) for c in typed):
            self._doubt("header", "false", f"{first}: its first row looks like data, not a header.")
            names = [""] * len(names)
        # pandas leaves the first column unnamed.
        elif any(not column.name and not column.is_empty for column in self._columns[1:]):
            raise AuditError(f"{first}: its first row leaves a column unnamed.", _FIX_THE_HEADER)
        for column in (column for column in typed if types[column].locale):
            why = (
                f"the value {column.punctuated} in {column.name} depends on the locale, or is text"
            )
            self._doubt("locale", locale, f"{first}: {why}.")
        for column in (column for column, kind in types.items() if kind is ODD_NUMBER):
            why = (
                f"Spark cannot read the numbers in {column.name} as they are written, only as text"
            )
            self.doubts.setdefault("numbers", f"{first}: {why}.")
        if "multiLine" in self.options:
            self._choose_line_end(first)
        return list(zip(_as_spark_names_them(names), (t.name for t in types.values()), strict=True))

    def _choose_line_end(self, first: Path) -> None:
        """With multiLine, Spark would take the first line end that it meets, even in quotes."""
        ends = {end[len(end.rstrip("\r\n")) :] for end in self._row_ends} - {""}
        if len(ends) > 1:
            raise AuditError(
                f"{first}: the rows end in both Windows and Unix line ends.", "Use one kind."
            )
        if ends == {"\r\n"}:
            self.options["lineSep"] = "\r\n"


def _as_spark_names_them(names: Sequence[str]) -> list[str]:
    uses = Counter(name.lower() for name in names)
    return [
        name if name and uses[name.lower()] == 1 else f"{name or '_c'}{index}"
        for index, name in enumerate(names)
    ]
