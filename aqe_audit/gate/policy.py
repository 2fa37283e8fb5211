"""What a team has decided should fail its build."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from aqe_audit.errors import AuditError
from aqe_audit.report import RULES, Entry, Finding, Severity

FailOn = Literal["error", "warning", "never"]


class Ignore(Struct, frozen=True, kw_only=True):
    """Matches a finding if all that it names matches. Names may hold `*` and `?`."""

    reason: str
    rule: str | None = None
    query: str | None = None
    operator: str | None = None
    table: str | None = None
    source: str | None = None
    """The statement that an inline comment stands above."""

    def matches(self, entry: Entry, finding: Finding) -> bool:
        operators = [name for op in finding.operators for name in (op.now, op.was, op.family)]
        tables = [cause.relation for cause in finding.causes if cause.relation] or entry.tables
        return (
            self.rule in (None, finding.rule)
            and (self.source is None or (self.source, "query") == (entry.source, entry.kind))
            and _any_matches(self.query, (entry.name, entry.identity))
            and _any_matches(self.operator, (name.partition("(")[0] for name in operators if name))
            and _any_matches(self.table, tables)
        )

    def __str__(self) -> str:
        fields = ("rule", "query", "operator", "table", "source")
        return ", ".join(f"{name} {getattr(self, name)}" for name in fields if getattr(self, name))


class Policy(Struct, frozen=True, kw_only=True):
    fail_on: FailOn = "error"
    min_native: float | None = None
    min_native_time: float | None = None
    allow_incomplete: bool = False
    no_engine: bool = False
    """Plain Spark was asked for, so `unchecked` queries can pass."""
    severity: dict[str, Severity] = {}
    ignores: tuple[Ignore, ...] = ()
    is_explicit: bool = False
    """A flag or the settings file names a gate setting, even if only with its default."""


def _any_matches(pattern: str | None, names: Iterable[str]) -> bool:
    return pattern is None or any(name == pattern or fnmatchcase(name, pattern) for name in names)


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    nearest = get_close_matches(word.lower(), list(known), n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else otherwise


def check_rule(rule: str, where: str) -> None:
    if rule not in RULES:
        hint = suggestion(rule, RULES, "`aqe-audit rules` lists them.")
        raise AuditError(f"{where}: there is no rule {rule}.", hint)
