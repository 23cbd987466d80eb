"""The one place where the daemon sleeps, and all that can wake it."""

import os
import selectors
import signal
from contextlib import suppress
from typing import NamedTuple

from syncd.daemon.machine import ClockJumps, NetworkChanges

_CLOCK_POLL_SECONDS = 60  # Only where the kernel does not announce a jump.


class News(NamedTuple):
    clock_jumped: bool
    network_returned: bool


class Waiting:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._bell, self._rope = os.pipe()
        os.set_blocking(self._rope, False)
        self._selector.register(self._bell, selectors.EVENT_READ)
        signal.set_wakeup_fd(self._rope, warn_on_full_buffer=False)
        self._clock = ClockJumps()
        if self._clock.descriptor is not None:
            self._selector.register(self._clock.descriptor, selectors.EVENT_READ)
        self._network: NetworkChanges | None = None

    def wake(self) -> None:
        """Safe from any thread."""
        with suppress(BlockingIOError):
            os.write(self._rope, b"!")

    def listen_to_network(self, wanted: bool) -> None:
        if wanted and not self._network:
            with suppress(OSError):  # Some sandboxes refuse; the back-off then runs its course.
                self._network = NetworkChanges()
                self._selector.register(self._network.socket, selectors.EVENT_READ)
        elif self._network and not wanted:
            self._selector.unregister(self._network.socket)
            self._network.socket.close()
            self._network = None

    def wait(self, seconds: float) -> News:
        if self._clock.descriptor is None:
            seconds = min(seconds, _CLOCK_POLL_SECONDS)
        network_returned = False
        for key, _ in self._selector.select(max(seconds, 0)):
            if key.fd == self._bell:
                os.read(self._bell, 1 << 16)
            elif key.fd == self._clock.descriptor:
                self._clock.rearm()
            elif self._network:
                network_returned = self._network.gained_a_route()
        return News(self._clock.happened(), network_returned)
