"""The one rule for "faster", on simulated times."""

import random

import pytest

from aqe_audit.analysis.time import ratios
from aqe_audit.analysis.time.against_spark import from_samples, total
from aqe_audit.formats.phrases import speed
from aqe_audit.report.ratio import Ratio


def sampled(noise, factor):
    """Two more samples a side, for as long as a real measurement would take them."""
    before, after = (), ()
    while not before or ratios.needs_more_samples(before, after):
        before += tuple(100 * factor * noise.lognormvariate(0, 0.15) for _ in range(2))
        after += tuple(100 * noise.lognormvariate(0, 0.15) for _ in range(2))
    return before, after


@pytest.mark.parametrize("factor", [1, 1.5, 3])
def test_the_interval_holds_the_true_ratio_though_sampling_stops_early(factor):
    noise = random.Random(0)
    found = [ratios.of_samples(*sampled(noise, factor)) for _ in range(2000)]
    assert sum(each.low <= factor <= each.high for each in found) >= 0.93 * len(found)
    gains = sum(each.is_faster for each in found) / len(found)
    assert gains <= 0.03 if factor == 1 else gains >= 0.95


def test_a_workload_shows_a_difference_that_is_too_small_for_its_queries():
    noise = random.Random(0)

    def gains(factor):
        workloads = (
            [(from_samples(*sampled(noise, factor)), 1) for _ in range(22)] for _ in range(100)
        )
        return sum(total(each, "", {}).ratio.is_faster for each in workloads)

    assert (gains(1) <= 1, gains(1.25) >= 95) == (True, True)


def test_a_sample_that_both_sides_share_is_no_noise():
    fill, spark, converted = [6663.0], [5900.0, 6170.0], [2400.0, 2510.0]
    assert ratios.of_sums([(fill, 1), (spark, 1)], [(fill, 1), (converted, 1)]).is_faster
    assert not ratios.of_sums([(fill, 1), (spark, 1)], [([*fill], 1), (converted, 1)]).is_faster


@pytest.mark.parametrize(("degrees", "quantile"), [(1, 12.71), (2.5, 4.3), (4, 2.776), (10, 2.228)])
def test_students_quantiles(degrees, quantile):
    assert ratios.t_quantile(degrees) == pytest.approx(quantile, abs=0.01)


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (Ratio(1.42, 1.21, 1.66), "1.4× as fast (1.2× to 1.7×)"),
        (Ratio(0.5, 0.4, 0.97), "2.0× as slow (1.03× to 2.5×)"),
        (Ratio(1.1, 0.9, 1.3), "between 0.9× and 1.3× as fast"),
    ],
)
def test_a_single_figure_is_given_only_if_the_interval_leaves_out_one(ratio, text):
    assert speed(ratio) == text


def test_degrees_of_freedom_a_rounding_error_below_four_count_as_four():
    assert ratios.t_quantile(4 - 1e-15) == pytest.approx(2.776, abs=0.01)
