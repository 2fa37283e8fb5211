"""The blockers: a table for each group that the same remedies end."""

from collections.abc import Sequence

from markupsafe import Markup

from aqe_audit.formats import blockers, phrases
from aqe_audit.formats.html.bars import Bars
from aqe_audit.formats.html.markup import Content, bullets, tag
from aqe_audit.formats.html.plot import plot
from aqe_audit.report import Blocker, Remedy
from aqe_audit.wording import listed

_GROUPS_OPEN = 12


def blocker_section(found: Sequence[Blocker], bars: Bars) -> Markup:
    content = tag("div", blocker_list(found, bars), class_="panel")
    return tag("section", tag("h2", blockers.HEADING), content, id="blockers")


def blocker_list(found: Sequence[Blocker], bars: Bars) -> Markup:
    items = [_group(group, bars) for group in blockers.groups(found)]
    rest = items[_GROUPS_OPEN:]
    more = tag("summary", f"{len(rest):,} more"), tag("ol", rest, start=_GROUPS_OPEN + 1)
    content = tag("ol", items[:_GROUPS_OPEN]), tag("details", more) if rest else None
    return tag("div", content, class_="blockers")


def _group(group: Sequence[Blocker], bars: Bars) -> Markup:
    rows = (_blocker(blocker, bars) for blocker in group)
    return tag("li", rows, bullets(map(_remedy, group[0].remedies), "fixes"))


def _blocker(blocker: Blocker, bars: Bars) -> Markup:
    row = tag(
        "p",
        tag("b", bars.swatch(blocker), blockers.title(blocker)),
        [tag("code", place) for place in blocker.where],
        tag("span", blockers.cost(blocker), class_="cost"),
        tag("small", f"in {listed(blocker.queries or blocker.logged_at, 4)}"),
        class_="row",
    )
    said = " ".join(blockers.explanation(blocker, in_full=True))
    return tag("div", row, tag("p", said, class_="caveat") if said else None, class_="blocker")


def _remedy(remedy: Remedy) -> Content:
    remarks = " ".join(blockers.remarks(remedy))
    return (
        tag("code" if remedy.settings else "span", phrases.flags(remedy)),
        tag("p", remarks, class_="caveat") if remarks else None,
        plot(remedy.timing) if remedy.timing else None,
    )
