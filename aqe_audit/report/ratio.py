"""How two times compare. Field names are the JSON keys."""

from msgspec import Struct


class Ratio(Struct, frozen=True):
    """Plain Spark's or the earlier time over the new one, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def is_faster(self) -> bool:
        return self.low > 1

    @property
    def is_slower(self) -> bool:
        return self.high < 1

    @property
    def is_conclusive(self) -> bool:
        return self.is_faster or self.is_slower
