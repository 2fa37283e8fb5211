"""Find the user's `file:line` for each part of an analysed plan."""

from __future__ import annotations

import re
from typing import Any

Site = dict[str, Any]

_FILE_AND_LINE = re.compile(r"(.+):(\d+)")
_DEFINITION = re.compile(
    r"(?P<verb>CREATE|CACHE)\s[\w\s]*?\b(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?"
    r"(?:[^\s.(]+\.)*`?(?P<name>[^\s.(`]+)",
    re.IGNORECASE,
)
_COPY_AN_INPUT = {"Join", "Union", "Except", "Intersect"}


class Lines:
    """Knows no lines. Sites come from Trees.java."""

    def remember(self, sql: str, source: str) -> None:
        """Take note of the statement that is about to run, with its variables substituted."""

    def locate(self, sites: list[Site], texts: list[str]) -> list[Site]:
        """Those whose place is known, as `aqe_audit.plan.Site` takes them."""
        located = []
        for site in sites:
            names = [name.lower() for name in site["names"] if name]
            kind = "cache" if site["kind"] == "view" else site["kind"]
            facts = {
                "names": names,
                "columns": site["columns"],
                "tagged": site.get("tagged", False),
            }
            located += [{"kind": kind, "where": at, **facts} for at in self._places(site, texts)]
        return located

    def _places(self, site: Site, texts: list[str]) -> list[str]:
        return []


class SqlLines(Lines):
    """Spark's parser gives each expression its line within its statement or its view."""

    def __init__(self) -> None:
        self._statements: dict[tuple[str, int], str] = {}
        self._definitions: dict[tuple[str, str], str] = {}

    def remember(self, sql: str, source: str) -> None:
        if place := _FILE_AND_LINE.fullmatch(source):
            # The latest statement is searched first.
            self._statements.pop(key := (place[1], int(place[2])), None)
            self._statements[key] = sql
            if defined := _DEFINITION.match(sql):
                self._definitions[defined["verb"].upper(), defined["name"].lower()] = source

    def _places(self, site: Site, texts: list[str]) -> list[str]:
        """A table is best changed where it is created or cached; failing that, where it is read."""
        verb = {"view": "CACHE", "source": "CREATE"}.get(site["kind"])
        if defined := self._definitions.get((verb or "", (site["names"][0] or "").lower())):
            return [defined]
        for text, line in site["origins"]:
            for (file, first_line), sql in reversed(self._statements.items()):
                if (start := sql.find(texts[text])) >= 0:
                    return [f"{file}:{first_line + sql.count(chr(10), 0, start) + line - 1}"]
        return []


def with_original_marks(sites: list[Site]) -> list[Site]:
    """A self-join or a self-union copies one input, and the copy gets the line of the join."""
    joins = {site["mark"] for site in sites if site["names"][0] in _COPY_AN_INPUT}
    originals = {
        tuple(site["names"]): site["mark"] for site in reversed(sites) if site["mark"] not in joins
    }
    return [
        {**site, "mark": originals.get(tuple(site["names"]), site["mark"])}
        if site["mark"] in joins
        else site
        for site in sites
    ]
