"""The state of a session's caches: see it, empty it, fill it, bring it back."""

from __future__ import annotations

from typing import Any, NamedTuple

from .jvm import Jvm, items


class Cache(NamedTuple):
    plan: Any
    builder: Any
    settings: dict[str, str]
    """Those under which it was planned."""


Registered = dict[int, Cache]
"""Oldest first, so that a base comes before what is built on it."""


class Caches:
    def __init__(self, jvm: Jvm) -> None:
        self._jvm = jvm
        self._manager = jvm.session.sharedState().cacheManager()
        self._field: Any = None
        self.registered: Registered = {}

    def refresh(self) -> None:
        present = {}
        for entry in reversed(self._entries()):
            key = (plan := entry.plan()).semanticHash()
            builder = entry.cachedRepresentation().cacheBuilder()
            known = self.registered.get(key)
            present[key] = Cache(plan, builder, known.settings if known else self._jvm.settings())
        self.registered = {**{k: present[k] for k in self.registered if k in present}, **present}

    def empty(self) -> None:
        """Leave every cache registered, at its storage level, as it was before its first use.

        Only a recache restores cold planning. It plans under the current settings and detaches
        the caches built on this one, so each is done in turn under its original settings.
        """
        for cache in self.registered.values():
            with self._jvm.overriding(self._jvm.changes_to(cache.settings)):
                self._manager.recacheByPlan(self._jvm.session, cache.plan)

    def restore(self, earlier: Registered) -> None:
        """Register the caches of an earlier moment, and no others."""
        self.refresh()
        if earlier.keys() == self.registered.keys():
            return
        for key in self.registered.keys() - earlier.keys():
            self._jvm.dataset(self.registered[key].plan).unpersist()
        for plan, builder, settings in (v for k, v in earlier.items() if k not in self.registered):
            with self._jvm.overriding(self._jvm.changes_to(settings)):
                name, level = builder.tableName(), builder.storageLevel()
                self._manager.cacheQuery(self._jvm.session, plan, name, level)
        self.registered = earlier

    def fill(self, execution: Any) -> None:
        for builder in self._builders(execution):
            if not builder.isCachedColumnBuffersLoaded():
                builder.cachedColumnBuffers().count()

    def phase(self, execution: Any) -> str | None:
        """The state of the caches that a query is about to read."""
        loaded = [builder.isCachedColumnBuffersLoaded() for builder in self._builders(execution)]
        if not loaded:
            return None
        return "warm" if all(loaded) else "cold"

    def query_of(self, cache: Cache) -> Any | None:
        """The cache's plan with a filter that the optimizer removes, so that it is computed."""
        path = [cache.plan]
        while below := items(path[-1].children()):
            path.append(below[0])
        # Views and aliases at the top are all the same plan to the cache.
        last = max(depth for depth, node in enumerate(path) if node.sameResult(cache.plan))
        path, below = path[: last + 1], path[last + 1 :]
        if not below:
            return None
        catalyst = "org.apache.spark.sql.catalyst"
        true = self._jvm.module(f"{catalyst}.expressions.Literal").TrueLiteral()
        plan = self._jvm.static(f"{catalyst}.plans.logical.Filter")(true, below[0])
        for node in reversed(path):
            plan = node.withNewChildren(self._jvm.seq([plan, *items(node.children())[1:]]))
        return plan

    def _entries(self) -> list[Any]:
        if self._field is None:
            fields = self._manager.getClass().getDeclaredFields()
            self._field = next(field for field in fields if field.getName().endswith("cachedData"))
            self._field.setAccessible(True)
        return items(self._field.get(self._manager))

    def _builders(self, execution: Any) -> list[Any]:
        leaves = self._jvm.trees.leaves(execution.withCachedData(), "InMemoryRelation")
        return [leaf.cacheBuilder() for leaf in leaves]
