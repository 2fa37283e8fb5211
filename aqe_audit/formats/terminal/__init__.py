"""The default format. Symbols and words carry the meaning, so it reads without colour."""

from aqe_audit.formats.terminal.page import Page
from aqe_audit.formats.terminal.report import render_report
from aqe_audit.report import Report
from aqe_audit.report.comparison import Comparison, Matrix


def render(
    result: Report | Comparison | Matrix,
    *,
    width: int = 100,
    colour: bool = False,
    verbose: bool = False,
    top: int | None = None,
) -> str:
    page = Page(width, colour)
    if isinstance(result, Report):
        render_report(page, result, verbose, top)
    else:
        # Imported on use, which keeps the start of `inspect` short.
        from aqe_audit.formats.comparisons import digest
        from aqe_audit.formats.terminal.comparison import render_digest

        render_digest(page, digest(result, verbose), verbose)
    return page.render()
