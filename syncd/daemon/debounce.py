"""When file events deserve their pass."""

import math
import threading
import time
from dataclasses import dataclass

_AFTER_ONE_CHANGE = 0.01
_AFTER_A_BURST = 0.15  # Someone is copying or deleting a tree; a pass now would get in the way.
_WHEN_NOT_URGENT = 1.0
_AT_THE_LATEST = 2.0

# A skill that keeps writing to its own folder, as to a log, is restless. It waits until it comes to rest.
_RESTLESS_AFTER = 4  # Seconds that saw a write, with no rest between them.
_REST_SECONDS = 10
_RESTLESS_AT_THE_LATEST = 60


@dataclass
class _Writing:
    """The writes to one entry since it last rested."""

    last: float
    busy_seconds: int = 1
    put_off_since: float | None = None

    @property
    def due(self) -> float:
        if self.put_off_since is None:
            return math.inf
        return min(self.last + _REST_SECONDS, self.put_off_since + _RESTLESS_AT_THE_LATEST)


class Debounce:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events = 0
        self._urgent = False
        self._first = self._last = 0.0
        self._writing: dict[str, _Writing] = {}

    def add(self, entry: str, *, urgent: bool) -> bool:
        """Note a change in or to an entry of a watched folder. True if this may bring the pass forward."""
        with self._lock:
            now = time.monotonic()
            if not urgent and (writing := self._note_write(entry, now)).busy_seconds >= _RESTLESS_AFTER:
                if writing.put_off_since is not None:
                    return False
                writing.put_off_since = now
                return True
            self._last = now
            if not self._events:
                self._first = now
            self._events += 1
            sooner = self._events == 1 or (urgent and not self._urgent)
            self._urgent |= urgent
            return sooner

    def clear(self) -> bool:
        """Begin afresh, as a pass is about to see all that happened. True if any of it was urgent."""
        with self._lock:
            was_urgent, self._events, self._urgent = self._urgent, 0, False
            self._writing = {
                entry: _Writing(writing.last, writing.busy_seconds)
                for entry, writing in self._writing.items()
                if time.monotonic() < writing.last + _REST_SECONDS
            }
            return was_urgent

    @property
    def due(self) -> float:
        """When the next pass is due, on the monotonic clock."""
        with self._lock:
            put_off = min((writing.due for writing in self._writing.values()), default=math.inf)
            if not self._events:
                return put_off
            quiet = self._last + (_AFTER_ONE_CHANGE if self._events <= 2 else _AFTER_A_BURST)
            earliest = self._first + (0 if self._urgent else _WHEN_NOT_URGENT)
            return min(max(quiet, earliest), self._first + _AT_THE_LATEST, put_off)

    def _note_write(self, entry: str, now: float) -> _Writing:
        writing = self._writing.get(entry)
        if writing is None or now >= writing.last + _REST_SECONDS:
            writing = self._writing[entry] = _Writing(now)
        elif int(now) != int(writing.last):
            writing.busy_seconds += 1
        writing.last = now
        return writing
