"""Find the operators that Spark's adaptive execution drops from a native engine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aqe_audit.api import assert_native, audit, explain, watch
    from aqe_audit.errors import AuditError
    from aqe_audit.report import Report

__version__ = "0.1.0"
__all__ = ["AuditError", "Report", "assert_native", "audit", "explain", "watch"]

_HOMES = dict.fromkeys(__all__, "api") | {"AuditError": "errors", "Report": "report"}


def __getattr__(name: str) -> Any:
    """Import on first use: the command line and the pytest plugin pass through here too."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
