"""Time a query two ways, so that drift and noise don't pass for a gain."""

import statistics
from collections.abc import Callable, Sequence

from aqe_audit.report import Timing

WARM_UPS = 3
ROUNDS = 6
"""Each round is before, after, after, before."""

# With twelve samples a side, chance alone orders nine pairs in ten one way less than once in
# a thousand times (Mann-Whitney). A steady difference of a few percent still isn't worth a claim.
_ORDERED_PAIRS = 0.9
_LEAST_DIFFERENCE = 0.1


def measure(before: Callable[[], float], after: Callable[[], float]) -> Timing:
    """Each function runs the query once and returns its milliseconds."""
    for _ in range(WARM_UPS):
        before()
        after()
    befores: list[float] = []
    afters: list[float] = []
    for _ in range(ROUNDS):
        befores.append(before())
        afters += [after(), after()]
        befores.append(before())
    return summarise(befores, afters)


def summarise(befores: Sequence[float], afters: Sequence[float]) -> Timing:
    before, after = statistics.median(befores), statistics.median(afters)
    pairs = [(b > a) - (b < a) for b in befores for a in afters]
    ordered = max(pairs.count(1), pairs.count(-1)) / len(pairs)
    apart = abs(before - after) >= _LEAST_DIFFERENCE * max(before, after)
    return Timing(
        before_ms=round(before, 1),
        after_ms=round(after, 1),
        conclusive=ordered >= _ORDERED_PAIRS and apart,
        before_samples=tuple(round(sample, 1) for sample in befores),
        after_samples=tuple(round(sample, 1) for sample in afters),
    )
