"""Checksums of a result that don't depend on the order of its rows, computed in Spark."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import functions as f
from pyspark.sql import types

from .protocol import Bucket, Checksum, Column, Row

_FLOATS = (types.FloatType, types.DoubleType)
_HASHABLE = (types.NumericType, types.BooleanType, types.BinaryType, types.DateType)
_INSTANTS = (types.TimestampType, types.TimestampNTZType)
_LONGEST_VALUE = 2_000
_WEIGHTS = 1_000_003


class Result:
    """Exact columns are hashed. Floating-point ones are summed up, to be compared loosely."""

    def __init__(self, frame: Any, width: int, negligible: float) -> None:
        """Only the first `width` columns count."""
        self.frame = numbered(frame)
        self._names = frame.columns[:width]
        self._negligible = negligible or sys.float_info.min
        self._columns = [(f.col(each.name), each.dataType) for each in self.frame.schema[:width]]
        self._floats = [c.cast("double") for c, kind in self._columns if isinstance(kind, _FLOATS)]
        self._hashes = [_exact_part(column, kind) for column, kind in self._columns]
        self._row_hash = f.xxhash64(f.lit(0), *self._hashes)

    def checksum(self) -> Checksum:
        hashes = [*self._hashes, *(f.xxhash64(column + 0.0) for column in self._floats)]
        row = self.frame.agg(*map(_short_digest, hashes), *self._sums()).collect()[0]
        digits, columns = iter(row[len(self._hashes) :]), []
        for name, (_, kind), digest in zip(self._names, self._columns, row, strict=False):
            last = next(digits) if isinstance(kind, _FLOATS) else None
            columns.append(Column(name, kind.simpleString(), digest, last))
        return self._checksum(row[len(hashes) :], columns)

    def split(self, bucket: Bucket, columns: Sequence[int], count: int) -> dict[int, Checksum]:
        """A checksum for each of so many parts of the bucket."""
        parts = self._within(bucket).groupBy(self._number(columns, count, len(bucket)))
        return {row[0]: self._checksum(row[1:]) for row in parts.agg(*self._sums()).collect()}

    def rows(self, bucket: Bucket, most: int, having: Mapping[int, str | None]) -> list[Row]:
        """The first distinct rows with these values, in the same order in any session."""
        frame, texts = self._within(bucket), [_text(*each) for each in self._columns]
        for at, value in having.items():
            frame = frame.where(texts[at].eqNullSafe(f.lit(value)))
        floats = f.array(*(f.when(is_finite(c), c).otherwise(0.0) for c in self._floats))
        keys = (self._row_hash.alias("hash"), floats.cast("array<double>").alias("floats"))
        sums = (f.count(f.lit(1)).alias("count"), f.first(f.array(*texts)).alias("values"))
        rows = frame.groupBy(*keys).agg(*sums).orderBy("hash", "floats")
        return [Row(*row) for row in rows.limit(most).collect()]

    def _within(self, bucket: Bucket) -> Any:
        frame = self.frame
        for depth, (columns, count, number) in enumerate(bucket):
            frame = frame.where(self._number(columns, count, depth) == number)
        return frame

    def _number(self, columns: Sequence[int], count: int, depth: int) -> Any:
        return f.pmod(f.xxhash64(f.lit(depth), *(self._hashes[at] for at in columns)), f.lit(count))

    def _sums(self) -> list[Any]:
        # Weighting by the row's hash notices a value that moved to another row.
        weight = 1 + f.pmod(self._row_hash, f.lit(_WEIGHTS)) / _WEIGHTS
        sums = [f.count(f.lit(1)), f.sum(self._row_hash.cast("decimal(38,0)")).cast("string")]
        for column in self._floats:
            value, least = f.when(is_finite(column), column), f.lit(self._negligible)
            # A value that is off by a millionth moves its logarithm by a millionth, whatever
            # its size. The sine keeps one error from making up for another.
            log = f.signum(value) * (f.log(f.abs(value) / 2 + least) - f.log(least))
            sums += [f.sum(log * weight), f.sum(f.sin(log))]
        return sums

    def _checksum(self, sums: Any, columns: Sequence[Column] = ()) -> Checksum:
        rows, digest, *numbers = sums
        numbers = [number or 0.0 for number in numbers]
        kinds = " ".join(kind.simpleString() for _, kind in self._columns)
        logs = [(numbers[at], numbers[at + 1]) for at in range(0, len(numbers), 2)]
        return Checksum(rows, f"{digest} {kinds}", logs, columns)


def numbered(frame: Any) -> Any:
    """Names can be ambiguous."""
    return frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))


def sort_keys(names: Sequence[str], order: Sequence[Any]) -> list[Any]:
    """These columns, each sorted as the SortOrder at its place is."""
    ways = (f"{key.direction().sql()} {key.nullOrdering().sql()}" for key in order)
    methods = (way.lower().replace(" ", "_") for way in ways)
    return [getattr(f.col(name), method)() for name, method in zip(names, methods, strict=False)]


def is_finite(column: Any) -> Any:
    return ~f.isnan(column) & (f.abs(column) != float("inf"))


def _short_digest(hashes: Any) -> Any:
    """Short enough that the sum does not overflow."""
    return f.sum(f.shiftright(hashes, 36))


def _text(column: Any, kind: Any) -> Any:
    text = f.hex(column) if isinstance(kind, types.BinaryType) else column.cast("string")
    return f.substring(text, 1, _LONGEST_VALUE)


def _exact_part(column: Any, kind: Any) -> Any:
    """Of a floating-point number that is only whether it is null, NaN or infinite."""
    if not isinstance(kind, _FLOATS):
        return _hashable(column, kind)
    return f.xxhash64(column.isNull(), f.when(~is_finite(column), column.cast("string")))


def _hashable(column: Any, kind: Any) -> Any:
    """xxhash64 skips nulls and rejects maps, so nulls get flags and maps become sorted lists."""
    if isinstance(kind, types.StructType):
        fields = [_hashable(column[field.name], field.dataType) for field in kind.fields]
        value = f.xxhash64(f.lit(0), *fields)
    elif isinstance(kind, types.ArrayType):
        value = f.transform(column, lambda item: _hashable(item, kind.elementType))
    elif isinstance(kind, types.MapType):
        entry = types.StructType().add("key", kind.keyType).add("value", kind.valueType)
        value = f.array_sort(f.transform(f.map_entries(column), lambda e: _hashable(e, entry)))
    elif isinstance(kind, _FLOATS):
        # Inside a nested value there is nothing to sum over, so the last digits are dropped.
        value = f.format_string("%.6e", column.cast("double") + 0.0)
    elif isinstance(kind, _HASHABLE + _INSTANTS):
        value = column
    else:
        value = column.cast("string")
    return f.xxhash64(column.isNull(), value)
