"""Run a query without some caches, or on copies of them. The originals stay."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .caches import Caches, builder_of, key_of, serializing_with
from .jvm import Jvm
from .protocol import CacheCopies
from .statements import side_effect


class OtherCaches:
    def __init__(self, jvm: Jvm, caches: Caches) -> None:
        self._jvm = jvm
        self._caches = caches
        self._copies: dict[tuple[int, CacheCopies], Any] = {}

    @contextmanager
    def instead(self, without: frozenset[int], other: CacheCopies | None) -> Iterator[None]:
        if not (without or other):
            yield
            return
        entries = self._copied(other) if other else self._caches.entries()
        with self._caches.showing([each for each in entries if key_of(each) not in without]):
            yield

    def read_by(self, execution: Any) -> list[int]:
        """The keys of the caches that it reads, except those that hold random values."""
        read = set(map(self._identity, self._caches.builders(execution)))
        return [
            key_of(entry)
            for entry in self._caches.entries()
            if self._identity(builder_of(entry)) in read and entry.plan().deterministic()
        ]

    def time_fill(self, key: int, other: CacheCopies | None) -> float:
        """It fills a further copy that is not stored, so that the stored rows stay as they are."""
        entries = self._copied(other) if other else self._caches.entries()
        at = [key_of(entry) for entry in entries].index(key)
        original = builder_of(self._caches.entries()[at])
        if other and original.sizeInBytesStats().value() > self._free_memory():
            raise MemoryError("there is no room for a copy of each cache in storage memory")
        copy = self._copy(entries[at], entries[at + 1 :], other)
        started = time.perf_counter()
        batches = builder_of(copy).cachedColumnBuffers()
        batches.unpersist(False)
        batches.count()
        return (time.perf_counter() - started) * 1000

    def _copied(self, other: CacheCopies) -> list[Any]:
        """A cache that was refreshed has a new builder, and so gets a new copy."""
        shown: list[Any] = []
        present = set()
        for entry in reversed(self._caches.entries()):
            builder = builder_of(entry)
            present.add(identity := self._identity(builder))
            # A copy of random values would hold other rows, and one that may write would do so.
            if entry.plan().deterministic() and not side_effect(self._jvm, entry.plan()):
                if (identity, other) not in self._copies:
                    self._copies[identity, other] = self._copy(entry, shown, other)
                entry = self._copies[identity, other]
            shown.insert(0, entry)
        for stale in [key for key in self._copies if key[0] not in present]:
            builder_of(self._copies.pop(stale)).clearCache(False)
        return shown

    def _copy(self, entry: Any, older: list[Any], other: CacheCopies | None) -> Any:
        """Planned as the original was, and not yet filled."""
        cache = self._caches.registered[key_of(entry)]
        if other is not None:
            cache = cache._replace(settings={**cache.settings, **dict(other.settings)})
        with self._caches.showing(older), serializing_with(self._jvm, other and other.serializer):
            self._caches.register(cache)
            return self._caches.entries()[0]

    def _identity(self, builder: Any) -> int:
        return int(self._jvm.static("java.lang.System").identityHashCode(builder))

    def _free_memory(self) -> int:
        executors = self._jvm.context.statusTracker().getExecutorInfos()
        return sum(e.totalOnHeapStorageMemory() - e.usedOnHeapStorageMemory() for e in executors)
