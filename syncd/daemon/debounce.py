"""When a burst of file events deserves its pass."""

import math
import threading
import time

_AFTER_ONE_CHANGE = 0.01
_AFTER_A_BURST = 0.15  # Someone is copying or deleting a tree; a pass now would get in the way.
_WHEN_NOT_URGENT = 1.0
_AT_THE_LATEST = 2.0


class Debounce:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events = 0
        self._urgent = False
        self._first = self._last = 0.0

    def add(self, *, urgent: bool) -> bool:
        """True if this may bring the pass forward."""
        with self._lock:
            self._last = time.monotonic()
            if not self._events:
                self._first = self._last
            self._events += 1
            sooner = self._events == 1 or (urgent and not self._urgent)
            self._urgent |= urgent
            return sooner

    def clear(self) -> None:
        with self._lock:
            self._events, self._urgent = 0, False

    @property
    def due(self) -> float:
        """On the monotonic clock."""
        with self._lock:
            if not self._events:
                return math.inf
            quiet = self._last + (_AFTER_ONE_CHANGE if self._events <= 2 else _AFTER_A_BURST)
            earliest = self._first + (0 if self._urgent else _WHEN_NOT_URGENT)
            return min(max(quiet, earliest), self._first + _AT_THE_LATEST)
