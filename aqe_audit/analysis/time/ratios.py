"""The one rule for "faster": a ratio of times with a 95% interval.

Noise multiplies a time, so the statistics are those of the logarithms: Welch's t-test for two
series of samples, and the same carried through a sum for a workload.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, variance

from aqe_audit.report.ratio import Ratio

# The noise constants are standard deviations of the logarithm of a time, so 0.05 is about 5%.
SESSIONS = 0.05
"""Between two identical sessions, on top of the noise within each: they compile other code."""
APPLICATIONS = 0.25
"""Between two runs of one application, where there is only one of each to go by."""
_OF_ONE_SAMPLE = 0.25
# A few samples can agree by chance.
_LEAST_NOISE = 0.03

_MOST_SAMPLES, _SAMPLES_OF_A_LONG_QUERY, _LONG_MS = 8, 4, 750
_CLEAR_FACTOR, _NARROW_FACTOR = 1.25, 1.35
_NORMAL_QUANTILE = 1.96
_T_QUANTILES = {1: 12.71, 2: 4.3, 3: 3.18}

Series = tuple[Sequence[float], int]
"""The samples of one piece of work, and how often the workload does it."""


def typical(samples: Sequence[float]) -> float:
    return geometric_mean([max(sample, 0.1) for sample in samples])


def total(work: Iterable[Series]) -> float:
    return sum(typical(samples) * count for samples, count in work)


def of_samples(before: Sequence[float], after: Sequence[float], shared_noise: float = 0) -> Ratio:
    return of_sums([(before, 1)], [(after, 1)], shared_noise)


def of_sums(before: Sequence[Series], after: Sequence[Series], shared_noise: float = 0) -> Ratio:
    """`shared_noise` moves all the samples of a side together, so more of them don't reduce it.

    A series that stands on both sides, as the same object, is the same measurement. Its error then
    moves both sums, and mostly cancels out.
    """
    sums = total(before), total(after)
    weights, samples_of = defaultdict[int, float](float), {}
    for work, scale in ((before, 1 / sums[0]), (after, -1 / sums[1])):
        for samples, count in work:
            weights[id(samples)] += scale * typical(samples) * count
            samples_of[id(samples)] = samples
    errors = [
        (w**2 * _variance_of_mean(samples_of[n]), len(samples_of[n])) for n, w in weights.items()
    ]
    spread = shared_noise**2 + sum(error for error, _ in errors)
    # This is Satterthwaite's estimate. Noise that is assumed, and not measured, adds nothing to it.
    doubt = sum(error**2 / (count - 1) for error, count in errors if count > 1)
    margin = math.exp(t_quantile(spread**2 / doubt if doubt else math.inf) * math.sqrt(spread))
    value = sums[0] / sums[1]
    return Ratio(round(value, 3), round(value / margin, 3), round(value * margin, 3))


def needs_more_samples(ones: Sequence[float], others: Sequence[float]) -> bool:
    """It does not stop as soon as the interval leaves out 1, which would favour false claims."""
    is_long = max(typical(ones), typical(others)) >= _LONG_MS
    if len(others) >= (_SAMPLES_OF_A_LONG_QUERY if is_long else _MOST_SAMPLES):
        return False
    ratio = of_samples(ones, others)
    is_clear = ratio.low > _CLEAR_FACTOR or ratio.high < 1 / _CLEAR_FACTOR
    # Two samples that agree by chance would make the interval look narrow.
    is_narrow = len(others) > 2 and ratio.high < _NARROW_FACTOR * ratio.low
    return not (is_clear or is_narrow)


def more_samples(before: Sequence[float], after: Sequence[float], gain: float) -> int:
    """About how many more, of both sides together, would show a gain or rule out one of `gain`."""
    if min(len(before), len(after)) == 1:
        # One sample says nothing of the noise.
        return max(_MOST_SAMPLES - len(before) - len(after), 1)
    value = typical(before) / typical(after)
    distance = math.log(max(value, gain / value))
    spread = math.sqrt(sum(len(each) * _variance_of_mean(each) for each in (before, after)))
    a_side = max(len(before), len(after)) + 1
    while t_quantile(2 * a_side - 2) * spread / math.sqrt(a_side) > distance:
        a_side += 1
    return 2 * a_side - len(before) - len(after)


def t_quantile(degrees_of_freedom: float) -> float:
    """Student's, at 97.5%. From four degrees of freedom on, Fisher's series is exact enough."""
    # Satterthwaite's estimate of a whole number can fall a rounding error short of it.
    if (nudged := degrees_of_freedom + 1e-9) < len(_T_QUANTILES) + 1:
        return _T_QUANTILES[max(int(nudged), 1)]
    return _NORMAL_QUANTILE + sum(
        term / degrees_of_freedom**power for power, term in enumerate((2.372, 2.823, 2.556), 1)
    )


def _variance_of_mean(samples: Sequence[float]) -> float:
    if len(samples) == 1:
        return _OF_ONE_SAMPLE**2
    logarithms = [math.log(max(sample, 0.1)) for sample in samples]
    return max(variance(logarithms), _LEAST_NOISE**2) / len(samples)
