"""The worker's connection to its parent: one JSON value a line, each way."""

from __future__ import annotations

import json
import os
import queue
import shutil
import signal
import sys
import threading
from typing import Any

# JSON nests twice as deep as a plan.
_RECURSION_LIMIT = 10_000


class Channel:
    """Takes over standard input and output. What is printed goes to standard error."""

    def __init__(self) -> None:
        sys.setrecursionlimit(_RECURSION_LIMIT)
        self._incoming = os.fdopen(os.dup(0), encoding="utf-8")
        self._outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self._requests: queue.Queue[dict[str, Any]] = queue.Queue()
        self.setup: dict[str, Any] = json.loads(self._incoming.readline())
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self) -> dict[str, Any]:
        return self._requests.get()

    def send(self, message: dict[str, Any]) -> None:
        with self._lock:
            self._outgoing.write(json.dumps(message) + "\n")
            self._outgoing.flush()

    def _listen(self) -> None:
        for line in self._incoming:
            self._requests.put(json.loads(line))
        # The parent was killed, so nobody else will stop the JVM.
        shutil.rmtree(self.setup["scratch"], ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
