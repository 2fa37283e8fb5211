"""The blockers on a terminal: a row for each, and beneath each group of rows what ends them."""

from collections.abc import Hashable, Sequence

from rich.text import Text

from aqe_audit.formats import blockers, phrases, times
from aqe_audit.formats.terminal.page import Page, text_of
from aqe_audit.report import Blocker
from aqe_audit.wording import counted, listed

_GROUPS_SHOWN = 15
_ROWS_SHOWN = 8
_PLACES_SHOWN = 4
_REASON_LENGTH = 300
_INDENT = 4


def show_blockers(
    page: Page, found: Sequence[Blocker], verbose: bool, total_ms: int = 0
) -> set[Hashable]:
    """Returns the keys of those whose remedies it showed."""
    every = blockers.groups(found)
    groups = every[: None if verbose else _GROUPS_SHOWN]
    shown = [group[: None if verbose else _ROWS_SHOWN] for group in groups]
    # What a blocker is called is not cut for the sake of a query's name or a long path.
    for with_name, with_line in ((True, True), (False, True), (False, False)):
        cells = [
            _cells(blocker, "" if at else str(number), total_ms, with_name, with_line)
            for number, rows in enumerate(shown, 1)
            for at, blocker in enumerate(rows)
        ]
        if page.fits(cells):
            break
    lines = page.aligned(cells, shrink=-1)
    page.gap()
    page.line((blockers.HEADING, "bold"))
    for group, rows in zip(groups, shown, strict=True):
        same_places = not with_line and len({blocker.where for blocker in rows}) == 1
        for blocker in rows:
            page.add(next(lines))
            if not same_places or blocker is rows[-1]:
                _show_places(page, blocker.where, with_line, verbose)
            _show_details(page, blocker, verbose)
        if rest := len(group) - len(rows):
            page.prose(f"… and {rest:,} more with the same remedy (-v)", "dim", _INDENT)
        _show_remedies(page, group[0], verbose)
    if rest := sum(map(len, every[len(groups) :])):
        page.prose(f"… and {counted(rest, 'more blocker')} (-v)", "dim", _INDENT)
    remedies = [remedy for blocker in found for remedy in blocker.remedies if remedy.settings]
    if remedies and not any(blockers.tried(remedy) or remedy.note for remedy in remedies):
        page.prose("These settings were not tried. `aqe-audit run --prove` tries them.", "dim")
    return {blocker.key for group in groups for blocker in group}


def _cells(
    blocker: Blocker, number: str, total_ms: int, with_name: bool, with_line: bool
) -> list[Text]:
    spread = blockers.spread(blocker)
    if blocker.queries and not with_name:
        spread = counted(len(blocker.queries), "query")
    return [
        text_of((number.ljust(_INDENT), "dim"), (blockers.title(blocker), "bold")),
        text_of(*blocker.where[:with_line]),
        text_of(times.of(blocker, total_ms) or ""),
        text_of(blockers.held(blocker)),
        text_of((f"in {spread}", "dim")),
    ]


def _show_places(page: Page, where: Sequence[str], first_is_shown: bool, verbose: bool) -> None:
    if places := blockers.places(where[first_is_shown:], 99 if verbose else _PLACES_SHOWN):
        page.prose(f"{'Also at' if first_is_shown else 'At'} {places}.", "", _INDENT)


def _show_details(page: Page, blocker: Blocker, verbose: bool) -> None:
    if verbose and len(blocker.queries) > 1:
        page.prose(f"In {listed(blocker.queries, 30)}.", "dim", _INDENT)
    for said in blockers.explanation(blocker, verbose):
        cut = not verbose and len(said) > _REASON_LENGTH
        page.prose(f"{said[:_REASON_LENGTH]}…" if cut else said, "dim", _INDENT)


def _show_remedies(page: Page, blocker: Blocker, verbose: bool) -> None:
    remedies = blocker.remedies if verbose else blockers.best_remedies(blocker)
    for number, remedy in enumerate(remedies):
        if remedy.settings:
            page.line(" " * _INDENT, "or " * bool(number), (phrases.flags(remedy), "cyan"))
        else:
            page.prose(phrases.flags(remedy), indent=_INDENT)
        page.prose(" ".join(blockers.remarks(remedy)), "dim", _INDENT)
