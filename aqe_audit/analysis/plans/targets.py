"""What a query reads and writes, as a person would name it: a table, or else a folder."""

import re

from aqe_audit.analysis.plans.outline import Outline
from aqe_audit.analysis.plans.relations import cached_plan, leaves, short_name, table_name
from aqe_audit.plan import Family

_DETAIL_READ = 4_000
_TABLE_WRITTEN = re.compile(r"\btable=([^\s,)]+)|(?:^|, )((?:`[^`]+`\.)+`[^`]+`)")
_PATH = r"(?:\w+:)?/[^,\]\n]*"
_PATH_WRITTEN = re.compile(rf"(?:^|\bpath=|Arguments: )({_PATH})")
_PATH_READ = re.compile(rf"(?:\(\d+ paths\)|Index) ?\[({_PATH})")
# Partitions, dates and parts of a table say nothing of what the table is.
_NO_NAME = re.compile(r".*=.*|[\W\d_T]*|part-.*|\w+:")


def written(plan: Outline, by_its_command: str | None = None) -> str | None:
    above = (s for s in plan.main.steps if s.consumer is None and s.family == Family.COMMAND)
    for command in above:
        detail = command.node.detail[:_DETAIL_READ]
        if table := _TABLE_WRITTEN.search(detail):
            return _table_or_folder(table[1] or table[2])
        if path := _PATH_WRITTEN.search(detail):
            return _folder(path[1])
    return by_its_command and _table_or_folder(by_its_command)


def read(plan: Outline) -> tuple[str, ...]:
    """With what its caches hold, so that a query is still known once a table is cached."""
    names: set[str | None] = set()
    pending, seen = leaves(plan.steps), set()
    for leaf in pending:
        path = _PATH_READ.search(leaf.node.detail, 0, _DETAIL_READ)
        names.add(table_name(leaf) or (path and _folder(path[1])))
        inner = cached_plan(leaf, plan.engine) if leaf.family == Family.CACHE else None
        if inner is not None and inner not in seen:
            seen.add(inner)
            pending += leaves(Outline(inner, plan.engine).steps)
    return tuple(sorted(filter(None, names)))


def _table_or_folder(name: str) -> str | None:
    return _folder(name) if "/" in name else short_name(name)


def _folder(path: str) -> str | None:
    """Only its own name: the folders above it differ from one machine to the next."""
    if path.endswith("..."):
        return None
    parts = path.strip().split("/")
    return next((part for part in reversed(parts) if not _NO_NAME.fullmatch(part)), None)
