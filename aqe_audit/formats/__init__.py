"""Reports as text. Each format is a module with a `render` function."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aqe_audit.report import Report

FORMATS = ("text", "json", "markdown", "junit", "github", "html")


def report_renderer(name: str) -> "Callable[[Report], str]":
    """A format that only reports have. Imported on use, which keeps start-up short."""
    match name:
        case "markdown":
            from aqe_audit.formats.markdown import render
        case "junit":
            from aqe_audit.formats.junit import render
        case "github":
            from aqe_audit.formats.github import render
        case "html":
            from aqe_audit.formats.html import render
        case _:
            raise ValueError(name)
    return render
