"""The default format. Symbols and words carry the meaning, so it reads without colour."""

from collections.abc import Iterable, Sequence

from aqe_audit.formats import parts as p
from aqe_audit.formats import plan_text
from aqe_audit.formats.document import Result, document
from aqe_audit.formats.terminal.page import Page, aligned

_SCREEN = 50
# Prose is hard to follow on longer lines, however wide the window.
_PROSE_WIDTH, _UNLIMITED = 110, 10_000


def render(
    result: Result,
    *,
    width: int = 100,
    colour: bool = False,
    verbose: bool = False,
    top: int | None = None,
) -> str:
    content, page = document(result, top), Page(width, colour, min(width, _PROSE_WIDTH))
    page.prose(content.answer, bold=True)
    parts = (part for part in content.parts if not (isinstance(part, p.Section) and part.is_error))
    drawing = _Drawing(page, verbose, repeats=verbose)
    drawing.draw(content.opening[1:], 0)
    page.gap()
    drawing.draw(parts, 0)
    # By then the first line has scrolled out of sight.
    if len(page) > _SCREEN:
        page.gap()
        page.prose(content.answer, bold=True)
    return page.render()


def unwrapped(parts: Iterable[p.Part], *, repeats: bool = False) -> str:
    """The same text for a page of a CI server, which wraps it by itself."""
    page = Page(_UNLIMITED, False, _UNLIMITED)
    _Drawing(page, False, repeats).draw(parts, 0)
    return page.render().rstrip()


class _Drawing:
    def __init__(self, page: Page, verbose: bool, repeats: bool) -> None:
        self._page, self._verbose, self._repeats = page, verbose, repeats

    def draw(self, parts: Iterable[p.Part], indent: int) -> None:
        for part in parts:
            self._words(part, indent)
            self._group(part, indent)

    def _words(self, part: p.Part, indent: int) -> None:
        page = self._page
        match part:
            case p.Text():
                page.prose(part, indent)
            case p.Code(lines):
                for line in lines:
                    page.row([p.Text(line, "code")], indent + 2)
            case p.SettingsToCopy():
                page.row([p.Text(part.line, "code")], indent)
            case p.PlanPicture(entry, None):
                page.table(list(plan_text.in_full(entry)), indent)
            case p.PlanPicture(entry, int(finding)):
                page.table(list(plan_text.excerpt(entry, finding)), indent + 2)
            case p.Table(head, rows, most):
                shown = rows[: None if self._verbose else most]
                titles = [p.Text(title, "quiet") for title in head]
                page.table([titles, *shown], indent, whole_end=True)
                if len(shown) < len(rows):
                    page.prose(p.Text(f"-v lists all {len(rows):,}.", "quiet"), indent)

    def _group(self, part: p.Part, indent: int) -> None:
        page = self._page
        match part:
            case p.Item(kind="input"):
                page.prose(p.Text(f"? {part.title}", "warn"), indent)
                self.draw(part.parts, indent + 2)
            case p.Item():
                symbol, tone = p.LOOKS[part.status]
                page.gap()
                page.row([p.Text(f"{symbol} {part.title}", tone), *_cells(part)], indent)
                self.draw(part.parts, indent + 2)
                page.gap()
            case p.Ranking():
                self._ranking(part, indent)
            case p.Section("", parts):
                self.draw(parts, indent)
            case p.Section(title, parts):
                page.gap()
                page.prose(p.Text(title, "strong"))
                self.draw(parts, indent)
                page.gap()
            case p.More(_, parts, lead, heading) if self._verbose:
                page.prose(p.Text(lead), indent)
                self.draw([p.Section(heading, list(parts))], indent)
            case p.More(what, _, lead):
                hint = f" -v lists {what}." * bool(what)
                page.prose(p.Text(lead + hint, "" if lead else "quiet"), indent)
            case p.Detail(parts, repeats) if self._verbose or (repeats and self._repeats):
                self.draw(parts, indent)

    def _ranking(self, ranking: p.Ranking, indent: int) -> None:
        rows = [
            [p.Text(f"{'' if at else number:<3} {part.title}", "strong"), *_cells(part)]
            for number, group in enumerate(ranking.groups, ranking.start)
            for at, part in enumerate(group)
            if isinstance(part, p.Item)
        ]
        lines = iter(aligned(rows))
        for part in (part for group in ranking.groups for part in group):
            if isinstance(part, p.Item):
                self._page.row(next(lines), indent)
            self.draw(part.parts if isinstance(part, p.Item) else [part], indent + 4)


def _cells(item: p.Item) -> Sequence[p.Text]:
    return [p.Text(item.where, "quiet"), *map(p.Text, item.facts)]
