"""Reports as text. Each format is a module with a `render` function."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aqe_audit.report import Report
    from aqe_audit.report.comparison import Comparison, Matrix

FORMATS = ("text", "json", "markdown", "junit", "github", "html")


def report_renderer(name: str) -> "Callable[[Report | Comparison | Matrix], str]":
    """Markdown, JUnit, GitHub or HTML. Imported on use, which keeps start-up short."""
    from aqe_audit.formats.comparisons import digest
    from aqe_audit.report import Report

    module = import_module(f"{__name__}.{name}")
    return lambda result: (
        module.render(result)
        if isinstance(result, Report)
        else module.render_digest(digest(result))
    )
