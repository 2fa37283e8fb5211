"""Task time as a bar: the native part, then each blocker in the colour that it has everywhere."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from aqe_audit.analysis.time.costs import native_and_total
from aqe_audit.formats import times
from aqe_audit.formats.document import blockers
from aqe_audit.formats.html.markup import tag
from aqe_audit.report import Blocker, Entry, Report

_COLOURS = 6
_NAMED = 8


class _Part(NamedTuple):
    look: str
    title: str
    ms: int
    text: str


class Bars:
    def __init__(self, report: Report) -> None:
        self._report = report
        costliest = [blocker for blocker in report.blockers if blocker.time_ms][:_COLOURS]
        self._looks = {blocker.key: f"c{n}" for n, blocker in enumerate(costliest, 1)}
        self._longest = max((entry.time_ms or 0 for entry in report.queries), default=0)

    def swatch(self, blocker: Blocker) -> Markup | None:
        return tag("i", class_=f"swatch {self._look(blocker)}") if blocker.time_ms else None

    def of_report(self) -> Markup | None:
        parts = list(self._parts(*native_and_total(self._report), self._report.blockers))
        legend = (
            tag("li", tag("i", class_=f"swatch {p.look}"), p.title, " ", tag("small", p.text))
            for p in parts
        )
        return tag("div", _bar(parts), tag("ul", legend), class_="time") if parts else None

    def of_entry(self, entry: Entry) -> Markup | None:
        """On one scale for all entries."""
        if not entry.time_ms or entry.native_time_ms is None:
            return None
        found = sorted(entry.blockers, key=lambda blocker: -(blocker.time_ms or 0))
        parts = list(self._parts(entry.native_time_ms, entry.time_ms, found))
        figure = tag("span", times.duration(entry.time_ms))
        return tag("span", figure, _bar(parts, entry.time_ms / self._longest), class_="timed")

    def _parts(self, native: int, total: int, found: Sequence[Blocker]) -> Iterator[_Part]:
        def part(look: str, title: str, ms: int, form: str = "{}") -> Iterator[_Part]:
            if ms > 0:
                figure = f"{times.duration(ms)} ({times.percent(ms / total)})"
                yield _Part(look, title, ms, form.format(figure))

        if total <= 0:
            return
        timed = [(blocker, blocker.time_ms) for blocker in found if blocker.time_ms]
        yield from part("native", "native", native)
        for blocker, ms in timed[:_NAMED]:
            yield from part(self._look(blocker), blockers.title(blocker), ms, _form(blocker))
        yield from part("more", "other blockers", sum(ms for _, ms in timed[_NAMED:]))
        rest = total - native - sum(ms for _, ms in timed)
        # Each blocker's time was rounded down.
        if rest > max(len(timed), total / 200):
            yield from part("rest", "other work on Spark, such as filling and reading caches", rest)

    def _look(self, blocker: Blocker) -> str:
        return self._looks.get(blocker.key, "more")


def _form(blocker: Blocker) -> str:
    """Each part has only its own share of a time that it has with others, so that they add up."""
    if blocker.mostly_start_up:
        return "{}, mostly start-up"
    if blocker.time_at_most_ms:
        return f"a guess of {{}}, up to {times.duration(blocker.time_at_most_ms)}"
    return "about {}" if blocker.time_basis == "shared" else "{}"


def _bar(parts: Sequence[_Part], length: float = 1) -> Markup:
    told = [f"{part.title}: {part.text}" for part in parts]
    pieces = (
        tag("i", class_=part.look, style=f"flex-grow:{part.ms}", title=text)
        for part, text in zip(parts, told, strict=True)
    )
    width = f"width:{length:.1%}"
    return tag("span", pieces, class_="bar", style=width, role="img", aria_label="; ".join(told))
