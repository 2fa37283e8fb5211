"""Every timing sample of a remedy as a mark on one axis that starts at zero."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from aqe_audit.formats import phrases
from aqe_audit.formats.html.markup import tag
from aqe_audit.report import Timing
from aqe_audit.wording import counted

_LANE_HEIGHT = 40
_AXIS = 2 * _LANE_HEIGHT + 4
_MOST_STEPS = 5


def plot(timing: Timing) -> Markup:
    caption = tag("figcaption", phrases.timing(timing))
    before, after = timing.before_samples, timing.after_samples
    if not before and not after:
        return tag("figure", caption)
    ticks = _ticks(max(*before, *after, timing.before_ms, timing.after_ms))
    described = f"{counted(len(before), 'sample')} without the remedy and {len(after):,} with it"
    # Positions are percentages, so the plot takes any width and its text keeps its size.
    drawing = tag(
        "svg",
        (_tick(tick, ticks[-1]) for tick in ticks),
        tag("g", _lane("without", before, timing.before_ms, ticks[-1], 0), class_="before"),
        tag("g", _lane("with", after, timing.after_ms, ticks[-1], 1), class_="after"),
        height=_AXIS + 18,
        role="img",
        aria_label=described,
    )
    key = tag("p", "Milliseconds. A dot is one run; the bar is the median.", class_="caveat")
    return tag("figure", caption, tag("div", drawing, class_="plot"), key)


def _ticks(longest: float) -> list[int]:
    """Round numbers from zero to `longest` or just beyond."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    step = next((s for s in steps if s * _MOST_STEPS >= longest), 10**12)
    return [0, *(n * step for n in range(1, _MOST_STEPS + 1) if n == 1 or (n - 1) * step < longest)]


def _x(milliseconds: float, end: int) -> str:
    return f"{min(max(milliseconds / end, 0), 1):.2%}"


def _tick(milliseconds: int, end: int) -> Markup:
    x = _x(milliseconds, end)
    label = tag("text", f"{milliseconds:,}", x=x, y=_AXIS + 14)
    return tag("g", tag("line", x1=x, x2=x, y1=0, y2=_AXIS), label, class_="tick")


def _lane(
    name: str, samples: Sequence[float], median: float, end: int, lane: int
) -> Iterator[Markup]:
    middle = lane * _LANE_HEIGHT + _LANE_HEIGHT // 2 + 2
    yield tag("text", name, x=-10, y=middle + 4)
    for index, sample in enumerate(samples):
        # Equal samples would hide each other on one line.
        y = middle + (index % 5 - 2) * 5
        yield tag("circle", tag("title", f"{sample:,.0f} ms"), cx=_x(sample, end), cy=y, r="3.5")
    x = _x(median, end)
    yield tag("line", x1=x, x2=x, y1=middle - 17, y2=middle + 17)
