"""One session's side of a comparison: a query, and what can be asked about its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from aqe_audit.live.session.query import Query
from aqe_audit.live.session.replies import Checksum
from aqe_audit.live.session.session import Session

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

_LONGEST_NAME = 60

Bucket = Sequence[tuple[Sequence[int], int, int]]
"""Rows, narrowed down in steps: the columns that are hashed, how many parts, and which part."""


class StablePart(Struct, frozen=True):
    """What of a query depends neither on chance, nor on the clock, nor on the order of rows."""

    columns: list[str]
    floats: list[bool]
    """For each column, whether it holds floating-point numbers."""
    has_float_sums: bool = False
    left_out: str | None = None
    """What the rest of the query depends on, if there is a rest."""


class Row(Struct, frozen=True):
    hash: int
    """Of its exact columns."""
    floats: list[float]
    count: int
    values: list[str | None]


@dataclass(frozen=True)
class Side:
    session: Session
    query: Query

    def milliseconds(self) -> float:
        return self.session.milliseconds(self.query)

    def files_read(self) -> str | None:
        """A digest of its input files. None if there is no query beneath the write."""
        return self.session.ask("comparing.files_read", str | None, self.query)

    def uses_chance_or_clock(self) -> bool:
        return self.session.ask("comparing.uses_chance_or_clock", bool, self.query)

    def stable_part(self) -> StablePart:
        part = self.session.ask("comparing.stable_part", StablePart, self.query)
        # Spark names a column after its expression, literals and all.
        names = [self.session.secrets.hide(name)[:_LONGEST_NAME] for name in part.columns]
        return replace(part, columns=names)

    def stable_checksum(self) -> Checksum:
        return self._of_stable_part("checksum", Checksum, by_column=True)

    def split(self, bucket: Bucket, columns: Sequence[int], count: int) -> dict[int, Checksum]:
        arguments = {"bucket": bucket, "columns": columns, "count": count}
        return self._of_stable_part("split", dict[int, Checksum], **arguments)

    def rows(self, bucket: Bucket, most: int) -> list[Row]:
        return self._of_stable_part("rows", list[Row], bucket=bucket, most=most)

    def _of_stable_part(self, method: str, shape: "TypeForm[T]", **arguments: Any) -> T:
        request = "comparing.of_stable_part"
        return self.session.ask(request, shape, self.query, method=method, **arguments)
