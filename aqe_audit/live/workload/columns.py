"""The type of a CSV column: the first that keeps every one of its values as it is written.

Spark's own inference makes 7 of `007`, 15 of `1,5`, 1.0 of `1d` and today's date of `12:30`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

DECIMAL_POINT, DECIMAL_COMMA = "en-US", "de-DE"


@dataclass(frozen=True)
class ColumnType:
    name: str
    pattern: str
    check: Callable[[str], object] | None = None
    """It returns a false value or raises ValueError for a value that is out of range."""
    locale: str | None = None
    """What Spark must be told in order to read these numbers."""

    @property
    def is_typed(self) -> bool:
        return self.name != "STRING"

    def holds(self, values: set[str], forms: set[str] | None = None) -> bool:
        if not all(map(re.compile(self.pattern, re.ASCII).fullmatch, forms or values)):
            return False
        try:
            return self.check is None or all(map(self.check, values))
        except ValueError:
            return False


def _fits_in(bits: int) -> Callable[[str], bool]:
    return lambda value: len(value) < 10 or -(2 ** (bits - 1)) <= int(value) < 2 ** (bits - 1)


def _in_locale(locale: str, group: str, point: str) -> Iterable[ColumnType]:
    whole = rf"-?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{group}]\d{{3}}){{1,4}})"
    for precision, scale in ((18, 2), (38, 18)):
        pattern = rf"{whole}([{point}]\d{{1,{scale}}})?"
        yield ColumnType(f"DECIMAL({precision}, {scale})", pattern, locale=locale)


_AS_ONES = str.maketrans("23456789", "1" * 8)
_INTEGER = r"-?(0|[1-9]\d{0,37})"
_DOUBLE = (
    r" *(-?(0|[1-9]\d{0,14})|[-+]?((0|[1-9]\d{0,14})\.\d*|\.\d+)([eE][-+]?\d{1,3})?"
    r"|-?\d[eE][-+]\d{1,3}|NaN|-?Infinity) *|-?Inf"
)
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?(Z|[-+]\d\d(:?\d\d)?)?)?"
_STRING = ColumnType("STRING", r"(?s).*")
# Spark cannot read `(7.50)`, `7.50-` or `1 234,5` as a number, and a sum would leave them out.
ODD_NUMBER = ColumnType(
    "STRING",
    r"(?u:[-−(]?(0|(?!0)\d{1,15}|(?!0)\d{1,3}([\s'’.,]\d{3}){1,4})([.,．]\d+)?[-)]?)",
)
_TYPES = (
    ColumnType("INT", _INTEGER, _fits_in(32)),
    ColumnType("BIGINT", _INTEGER, _fits_in(64)),
    ColumnType("DECIMAL(38, 0)", _INTEGER),
    ColumnType("DOUBLE", _DOUBLE),
    ColumnType("BOOLEAN", r"(?i)true|false"),
    ColumnType("DATE", _DATE, datetime.fromisoformat),
    ColumnType("TIMESTAMP", f"{_DATE}({_TIME})?", datetime.fromisoformat),
    *_in_locale(DECIMAL_POINT, group=",", point="."),
    *_in_locale(DECIMAL_COMMA, group=".", point=","),
    ODD_NUMBER,
)


class CsvColumn:
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_empty = True
        self.punctuated: str | None = None
        """One of its values that has a comma or a point."""
        self._possible = list(_TYPES)

    def add(self, values: Iterable[str]) -> None:
        if self._possible and (distinct := set(values) - {""}):
            self.is_empty = False
            # The patterns only tell zero from other digits, so few forms stand for many values.
            forms = set("\0".join(distinct).translate(_AS_ONES).split("\0"))
            self._possible = [each for each in self._possible if each.holds(distinct, forms)]
            punctuated = (value for value in distinct if "," in value or "." in value)
            self.punctuated = self.punctuated or min(punctuated, default=None)

    def type_in(self, locale: str) -> ColumnType:
        """The locale decides whether `1.234` has a decimal point or a point between thousands."""
        possible = [each for each in self._possible if each.locale in (None, locale)]
        if locale == DECIMAL_COMMA and self.punctuated:
            possible.sort(key=lambda each: each.locale is None)
        return possible[0] if possible and not self.is_empty else _STRING


def locale_of(columns: Sequence[CsvColumn], separator: str) -> str:
    """Spreadsheets separate with semicolons in the countries that write a decimal comma."""
    with_comma = {each for each in columns if each.type_in(DECIMAL_COMMA).locale}
    with_point = {
        each for each in columns if each.punctuated and each.type_in(DECIMAL_POINT).is_typed
    }
    is_likely = separator == ";" and with_comma and with_point <= with_comma
    return DECIMAL_COMMA if with_comma - with_point or is_likely else DECIMAL_POINT
