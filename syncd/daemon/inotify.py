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
        self._handle, self._recursive = handle, recursive
        self._mask = Mask(_ENTRIES | _ITSELF | (_WRITES if writes else 0))
        self._inotify = InotifyFD.get_instance()
        self._lock = threading.Lock()
        self._top = _Folder(self, path)
        with self._lock:
            try:
                self._add(self._top)
            except OSError:
                self._remove(self._top)
                raise

    def stop(self) -> None:
        with self._lock:
            self._remove(self._top)

    def on_event(self, folder: "_Folder", event: InotifyEvent) -> None:
        name, is_write = os.fsdecode(event.name), not event.mask & _ENTRIES
        if not name:
            if event.is_delete_self:
                self.on_events_lost(folder)
        elif not (is_write and event.is_directory):
            if event.is_directory and self._recursive and name not in LITTER:
                self._renew(folder, name)
            self._handle(FileEvent(os.path.join(folder.path, name), event.is_directory, is_write))

    def on_events_lost(self, folder: "_Folder") -> None:
        if folder is self._top:  # For any other, the folder above tells.
            self._handle(FileEvent(self._top.path))

    def _renew(self, parent: "_Folder", name: str) -> None:
        """Watch what has this name now. An event does not say: an exchange ends with a move away."""
        with self._lock:
            if parent.descriptor is None:
                return
            if former := parent.children.pop(name, None):
                self._remove(former)
            folder = _Folder(self, os.path.join(parent.path, name))
            try:
                self._add(folder)
            except OSError:  # Starting the whole watch again brings the error to light.
                self.on_events_lost(self._top)
            if folder.descriptor is not None:
                parent.children[name] = folder

    def _add(self, top: "_Folder") -> None:
        ahead = [top]
        while ahead:
            folder = ahead.pop()
            try:
                if not os.access(folder.path, os.R_OK):  # watchdog would take a refusal for a watch.
                    continue
                path, key = os.fsencode(folder.path), CallbackId(id(folder))
                folder.descriptor = self._inotify.add_callback(path, self._mask, folder, key)
                for entry in entries(folder.path) if self._recursive else ():
                    if entry.name not in LITTER and entry.is_dir(follow_symlinks=False):
                        folder.children[entry.name] = _Folder(self, entry.path)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EMFILE) or folder is self._top:
                    raise
            ahead += folder.children.values()

    def _remove(self, top: "_Folder") -> None:
        ahead = [top]
        while ahead:
            folder = ahead.pop()
            if folder.descriptor is not None:
                self._inotify.remove_callbacks([(folder.descriptor, CallbackId(id(folder)))])
            ahead += folder.children.values()
            folder.descriptor, folder.children = None, {}


class _Folder:
    """One watched folder, as watchdog's `WatchCallback`."""

    def __init__(self, watch: InotifyWatch, path: str) -> None:
        self.path = path
        self.descriptor: WatchDescriptor | None = None
        self.children: dict[str, _Folder] = {}
        self._watch = watch

    def on_event(self, event: InotifyEvent) -> None:
        self._watch.on_event(self, event)

    def on_events_lost(self) -> None:
        self._watch.on_events_lost(self)

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        """The event of its deletion clears up."""

    def on_queue_overflow(self) -> None:
        """`on_events_lost` follows."""
