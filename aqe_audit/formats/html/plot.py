"""Every timed run as a dot on one axis that starts at zero, with the interval of their ratio."""

from markupsafe import Markup

from aqe_audit.formats.html.markup import tag
from aqe_audit.formats.phrases import speed
from aqe_audit.report import Timing


def plot(timing: Timing) -> Markup | None:
    ratio = timing.ratio
    # The interval is drawn as the times that it allows beside the typical one without the change.
    ends = (
        [timing.before_ms / ratio.high, timing.before_ms / ratio.low] if ratio and ratio.low else []
    )
    longest = max([*timing.before_samples, *timing.after_samples], default=0)
    if longest <= 0:
        return None

    def position(ms: float) -> float:
        return min(max(ms / longest, 0), 1)

    def dot(sample: float) -> Markup:
        return tag("i", title=f"{sample:,.0f} ms", style=f"left:{position(sample):.2%}")

    lanes = {
        "without": [*map(dot, timing.before_samples)],
        "with": [*map(dot, timing.after_samples)],
    }
    key = f"A dot is one run, on a line from 0 to {longest:,.0f} ms."
    if ends:
        style = f"left:{position(ends[0]):.2%};right:{1 - position(ends[1]):.2%}"
        lanes["with"].insert(0, tag("b", style=style))
        key += f" The band is the 95% interval: {speed(ratio)}."
    rows = ((tag("dt", name), tag("dd", marks)) for name, marks in lanes.items())
    return tag("figure", tag("dl", rows, class_="plot"), tag("p", key, class_="quiet"))
