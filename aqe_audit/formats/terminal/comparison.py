"""`compare` and `matrix` on a terminal."""

from aqe_audit.formats.comparisons import Digest, Item
from aqe_audit.formats.terminal.page import Page
from aqe_audit.formats.terminal.tables import TONES, show_table


def render_digest(page: Page, digest: Digest, verbose: bool) -> None:
    for table in digest.tables:
        show_table(page, table, verbose or digest.command == "matrix")
    page.gap()
    for item in digest.items if verbose else digest.changed:
        _show(page, item)
    page.gap()
    for note in digest.notes:
        page.prose(note, "yellow")
    # Those that stop the gate go to standard error.
    for problem in digest.problems if digest.exit_code != 2 else ():
        page.prose(f"? {problem}", "yellow")
    for sentence in digest.totals:
        page.prose(sentence, "bold")
    if digest.exit_code:
        page.prose(digest.outcome, "bold")


def _show(page: Page, item: Item) -> None:
    if not item.share:
        for text, tone in item.lines:
            page.prose(f"{'✘ ' * (tone == 'bad')}{item.name}: {text}", TONES[tone])
        return
    symbol = ("✘ ", "red") if item.fails else ("✔ ", "green")
    page.line(symbol, (item.name, "bold"), f"   {item.share}")
    for text, tone in item.lines:
        page.prose(text, TONES[tone], indent=4)
    page.gap()
