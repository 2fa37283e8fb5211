"""A table on a terminal."""

from aqe_audit.formats.tables import Table, Tone
from aqe_audit.formats.terminal.page import Page, text_of

TONES: dict[Tone, str] = {"": "", "good": "green", "warn": "yellow", "bad": "red", "quiet": "dim"}
_ROWS_SHOWN = 30


def show_table(page: Page, table: Table, verbose: bool) -> None:
    shown = table.rows[: None if verbose else _ROWS_SHOWN]
    head = [text_of((text, "bold")) for text in table.head]
    page.gap()
    page.table([head, *([text_of((text, TONES[tone])) for text, tone in row] for row in shown)])
    if rest := len(table.rows) - len(shown):
        page.line((f"  … and {rest:,} more (-v)", "dim"))
    for note in table.notes:
        page.prose(note, "dim")
    page.gap()
