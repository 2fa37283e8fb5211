"""Logical plans that the parent can run again by number: a job's queries, and those of caches."""

from __future__ import annotations

import json
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import statements
from .caches import Caches, Registered
from .jvm import Jvm, class_name, items


class Kept(NamedTuple):
    plan: Any
    settings: dict[str, str] | None = None
    caches: Registered | None = None
    """To bring back before it runs, as are the settings. None leaves them as they are."""
    started_ms: int = 0


class KeptPlans:
    """A query that the listener heard has the id of its execution. Other numbers are negative."""

    def __init__(self, jvm: Jvm, caches: Caches) -> None:
        self._jvm = jvm
        self._caches = caches
        self._heard: Any = None
        self._numbers: dict[Hashable, int] = {}
        self._kept: dict[int, Kept] = {}
        self._written_ms: dict[str, int] = {}

    def adopt(self, listener: Any, *, in_users_session: bool = False) -> None:
        """Keep each query, or the one beneath each write. A user's session is never changed."""
        self._heard = listener.executions().kept()
        for ids, _, plan, on_caches, settings, caches, started_ms in self._heard.all():
            if in_users_session:
                plan = on_caches
            if statements.holds_a_command(self._jvm, plan):
                if table := statements.written_table(plan):
                    self._written_ms[table] = started_ms
                plan = statements.query_of(plan)
            elif class_name(plan) == "DeserializeToObject":
                # `.rdd` ends in JVM objects, which have no checksum. The rows beneath them have.
                plan = plan.child()
            kept = Kept(plan)
            if not in_users_session:
                self._caches.refresh(items(caches), then := json.loads(settings))
                kept = Kept(plan, then, self._caches.registered, started_ms)
            if plan is not None:
                self._kept.update(dict.fromkeys(json.loads(ids), kept))

    def keep(self, key: Hashable, kept: Kept) -> int:
        # A session that was started again must not give a number to another plan.
        number = self._numbers.setdefault(key, -time.monotonic_ns())
        self._kept[number] = kept
        return number

    def why_not_kept(self, execution_id: int) -> str | None:
        if execution_id in self._kept:
            return None
        return str(self._heard.whyNot(execution_id) or "it has no query that can run alone")

    def distinct(self, execution_ids: list[int]) -> list[int]:
        """The first execution of each plan, and the first of those whose plans were not kept."""
        firsts: dict[int, int] = {}
        for number in execution_ids:
            firsts.setdefault(id(self._kept.get(number)), number)
        return list(firsts.values())

    def share(self, other: KeptPlans) -> None:
        """Run the plans that another session of this JVM has kept."""
        self._kept = other._kept

    def keep_caches(self, reader: int | None) -> list[int]:
        """Keep the query of each cache that a kept query met, or that is registered now."""
        then = Kept(None) if reader is None else self._kept[reader]
        return [
            self.keep(key, then._replace(plan=plan, settings=cache.settings))
            for key, cache in (then.caches or self._caches.registered).items()
            if (plan := self._caches.query_of(cache))
        ]

    @contextmanager
    def as_it_was(self, number: int) -> Iterator[Any]:
        kept = self._find(number)
        if kept.caches is not None:
            self._caches.restore(kept.caches)
        with self._jvm.overriding(self._jvm.changes_to(kept.settings) if kept.settings else {}):
            yield kept.plan

    def changed_input(self, number: int) -> str | None:
        """A table or a folder that it read, and that has been written to or deleted since."""
        kept = self._find(number)
        for leaf in self._jvm.trees.leaves(kept.plan, None):
            table = class_name(leaf) == "DataSourceV2Relation" and leaf.table().name()
            if self._written_ms.get(table or "", 0) >= kept.started_ms:
                return str(table)
            for path in self._folders(leaf):
                if self._changed(path, kept.started_ms):
                    return str(path.toString())
        return None

    def _find(self, number: int) -> Kept:
        if number not in self._kept:
            raise LookupError("its plan was lost when Spark crashed")
        return self._kept[number]

    def _folders(self, leaf: Any) -> list[Any]:
        if class_name(leaf) == "HiveTableRelation":
            return [self._jvm.static("org.apache.hadoop.fs.Path")(leaf.tableMeta().location())]
        reads_files = class_name(leaf) == "LogicalRelation" and (
            class_name(leaf.relation()) == "HadoopFsRelation"
        )
        return items(leaf.relation().location().rootPaths()) if reads_files else []

    def _changed(self, path: Any, since_ms: int) -> bool:
        files = path.getFileSystem(self._jvm.state.newHadoopConf())
        return not files.exists(path) or self._jvm.trees.lastModified(files, path) >= since_ms
