"""Watches on Linux. watchdog's observer cannot leave out part of a tree, so this uses the layer below it."""

import errno
import os
import threading
from collections.abc import Callable

from watchdog.observers.inotify_c import (
    CallbackId,
    InotifyConstants,
    InotifyEvent,
    InotifyFD,
    Mask,
    WatchDescriptor,
)

from syncd.daemon.watch_list import LITTER, FileEvent
from syncd.util.files import entries

# The kernel is asked for these only, so reading a file wakes no one, and writing one seldom does.
_ENTRIES = InotifyConstants.IN_CREATE | InotifyConstants.IN_DELETE | InotifyConstants.IN_MOVE
_ITSELF = InotifyConstants.IN_DELETE_SELF | InotifyConstants.IN_DONT_FOLLOW | InotifyConstants.IN_ONLYDIR
_WRITES = InotifyConstants.IN_MODIFY | InotifyConstants.IN_ATTRIB


class InotifyWatch:
    """Reports on a folder and, if `recursive`, on those below it that are not litter.

    `handle` is called on another thread.
    """

    def __init__(
        self, path: str, handle: Callable[[FileEvent], None], *, recursive: bool, writes: bool
    ) -> None:
        self.handle, self.recursive = handle, recursive
        self.mask = Mask(_ENTRIES | _ITSELF | (_WRITES if writes else 0))
        self.inotify = InotifyFD.get_instance()
        self.lock = threading.Lock()
        self.top = _Folder(self, path)
        with self.lock:
            try:
                self.top.start()
            except OSError:
                self.top.stop()
                raise

    def stop(self) -> None:
        with self.lock:
            self.top.stop()


class _Folder:
    """One watched folder, as watchdog's `WatchCallback`."""

    def __init__(self, watch: InotifyWatch, path: str) -> None:
        self.watch, self.path = watch, path
        self.descriptor: WatchDescriptor | None = None
        self.children: dict[str, _Folder] = {}

    def start(self) -> None:
        """Watch this folder and any below it. Call with the lock held."""
        watch, ahead = self.watch, [self]
        while ahead:
            folder = ahead.pop()
            try:
                if not os.access(folder.path, os.R_OK):  # watchdog would take a refusal for a watch.
                    continue
                path, key = os.fsencode(folder.path), CallbackId(id(folder))
                folder.descriptor = watch.inotify.add_callback(path, watch.mask, folder, key)
                for entry in entries(folder.path) if watch.recursive else ():
                    if entry.name not in LITTER and entry.is_dir(follow_symlinks=False):
                        folder.children[entry.name] = _Folder(watch, entry.path)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EMFILE) or folder is watch.top:
                    raise
            ahead += folder.children.values()

    def stop(self) -> None:
        ahead = [self]
        while ahead:
            folder = ahead.pop()
            if folder.descriptor is not None:
                self.watch.inotify.remove_callbacks([(folder.descriptor, CallbackId(id(folder)))])
            ahead += folder.children.values()
            folder.descriptor, folder.children = None, {}

    def on_event(self, event: InotifyEvent) -> None:
        name, is_write = os.fsdecode(event.name), not event.mask & _ENTRIES
        if not name:
            if event.is_delete_self:
                self.on_events_lost()
        elif not (is_write and event.is_directory):
            if event.is_directory and self.watch.recursive and name not in LITTER:
                self._renew(name)
            self.watch.handle(FileEvent(os.path.join(self.path, name), event.is_directory, is_write))

    def on_events_lost(self) -> None:
        if self is self.watch.top:  # For any other, the folder above tells.
            self.watch.handle(FileEvent(self.path))

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        """Do nothing, as the event of its deletion clears up."""

    def on_queue_overflow(self) -> None:
        """Do nothing, as `on_events_lost` follows."""

    def _renew(self, name: str) -> None:
        """Watch what has this name now. An event does not say: an exchange ends with a move away."""
        with self.watch.lock:
            if self.descriptor is None:
                return
            if former := self.children.pop(name, None):
                former.stop()
            child = _Folder(self.watch, os.path.join(self.path, name))
            try:
                child.start()
            except OSError:  # Starting the whole watch again brings the error to light.
                self.watch.top.on_events_lost()
            if child.descriptor is not None:
                self.children[name] = child
