"""File events, from watches that are renewed whenever they may have died, and by polling where none fits."""

import errno
import os
import stat
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer

from syncd.daemon.watch_list import LITTER, FileEvent, Watch
from syncd.util.files import is_within, read_bytes
from syncd.util.problems import Problem

RETRY_SECONDS = 60
_POLL_SECONDS = 2

# Without inotify, as on macOS, a watch always reports the whole tree below it, however little is asked for.
_HAS_INOTIFY = getattr(Observer, "__name__", "") == "InotifyObserver"
_WRITES = (events.FileModifiedEvent, events.FileAttribEvent)
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
    *(events.EventsLostEvent, *_WRITES),
]
_LIMITS = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}

_Looks = set[tuple[str, tuple[int, ...]]]  # Entries' names, each with something that a change would alter.


class _Shape(NamedTuple):
    """What a watch was started with. It is renewed when this changes."""

    device: int
    inode: int
    recursive: bool
    writes: bool


class _Handler(events.FileSystemEventHandler):
    def __init__(self, handle: Callable[[FileEvent], None]) -> None:
        self._handle = handle

    def dispatch(self, event: events.FileSystemEvent) -> None:
        for path in filter(None, (event.src_path, event.dest_path)):
            self._handle(FileEvent(os.fsdecode(path), event.is_directory, isinstance(event, _WRITES)))


class Watcher:
    def __init__(self, changed: Callable[[str, bool], None], own_file: str = "") -> None:
        """`changed` is called, on another thread, with the entry that changed and whether that is urgent.

        Of `own_file`, which the daemon itself keeps writing, only the loss is a change.
        """
        self._own_file = own_file
        self.problems: list[Problem] = []
        self.may_be_outdated = True  # Set by each change that could bear on what to watch.
        self._changed = changed
        self._watch_list: Mapping[str, Watch] = {}
        self._watches: dict[str, tuple[_Shape, Callable[[], None]]] = {}  # Each with what stops it.
        self._doubtful: set[str] = set()
        self._refused: dict[str, BaseException] = {}
        self._retry_at = 0.0
        self._poller = _Poller(self._on_polled_change)
        self._observer = Observer()
        if not _HAS_INOTIFY:
            self._observer.start()

    def follow(self, watch_list: Mapping[str, Watch]) -> bool:
        """Watch these folders. True if a watch is new, so that something may have happened unseen."""
        self._watch_list = watch_list
        shapes = _shapes(watch_list)
        doubtful = {self._doubtful.pop() for _ in range(len(self._doubtful))}
        if time.monotonic() >= self._retry_at:
            doubtful |= self._refused.keys()
            self._retry_at = time.monotonic() + RETRY_SECONDS
        self._refused = {
            folder: error for folder, error in self._refused.items() if folder in shapes.keys() - doubtful
        }
        for folder, (shape, stop) in list(self._watches.items()):
            if folder in doubtful or shape != shapes.get(folder):
                del self._watches[folder]
                self._refused.pop(folder, None)
                stop()
        missing = [folder for folder in shapes if folder not in self._watches and folder not in self._refused]
        missing.sort(key=lambda folder: shapes[folder].recursive)  # At the limit, trees go without.
        for folder in missing:
            self._start(folder, shapes[folder])
        self.problems = [_watch_problem(*refusal) for refusal in list(self._refused.items())[:1]]
        polled = {
            folder: wanted
            for folder, wanted in watch_list.items()
            if folder in self._refused or not _suits_a_watch(wanted)
        }
        return self._poller.follow(polled) or any(folder not in self._refused for folder in missing)

    def stop(self) -> None:
        while self._watches:
            _, (_, stop) = self._watches.popitem()
            stop()
        self._observer.stop()
        self._poller.stop()

    def _on_event(self, folder: str, event: FileEvent) -> None:
        wanted = self._watch_list.get(folder, Watch())
        # By counting, as macOS may spell the folder in another letter case or Unicode form.
        names = event.path.rstrip("/").split("/")[folder.rstrip("/").count("/") + 1 :]
        if not names:
            self._doubtful.add(folder)
        elif not wanted.covers(names, event) or self._is_own_writing(event.path):
            return
        if not names or names[0] in wanted.names or wanted.depth or event.is_directory:
            self.may_be_outdated = True  # It is more than a link in an agent's folder.
        self._changed(os.path.join(folder, *names[:1]), wanted.is_urgent(names, event))

    def _on_polled_change(self, entry: str) -> None:
        if not self._is_own_writing(entry):
            self.may_be_outdated = True
            self._changed(entry, True)

    def _is_own_writing(self, path: str) -> bool:
        return os.path.basename(path) == os.path.basename(self._own_file) and os.path.exists(self._own_file)

    def _start(self, folder: str, shape: _Shape) -> None:
        """Watch a folder. Where its tree is refused, settle for its top."""
        for recursive in (True, False) if shape.recursive and _HAS_INOTIFY else (shape.recursive,):
            try:
                stop = self._watch(folder, shape._replace(recursive=recursive))
            except (FileNotFoundError, NotADirectoryError):
                return
            except (OSError, SystemError, RuntimeError) as error:  # A limit, no stream or no thread.
                self._refused[folder] = error.with_traceback(None)
            else:
                self._watches[folder] = (shape, stop)
                return

    def _watch(self, folder: str, shape: _Shape) -> Callable[[], None]:
        """Start a watch, and give what stops it."""
        handle = partial(self._on_event, folder)
        if _HAS_INOTIFY:
            from syncd.daemon.inotify import InotifyWatch

            return InotifyWatch(folder, handle, recursive=shape.recursive, writes=shape.writes).stop
        # Unless it is asked for the tree, watchdog's FSEvents observer drops events about child folders.
        watch = self._observer.schedule(_Handler(handle), folder, recursive=True, event_filter=_EVENTS)
        return partial(self._observer.unschedule, watch)


def _suits_a_watch(wanted: Watch) -> bool:
    """Whether to watch a folder. A few names are cheaper to poll than to pick from a busy tree's events."""
    return _HAS_INOTIFY or (wanted.every_entry and not wanted.holds_home)


def _shapes(watch_list: Mapping[str, Watch]) -> dict[str, _Shape]:
    trees = [folder for folder, wanted in watch_list.items() if wanted.depth]
    shapes = {}
    for folder, wanted in watch_list.items():
        # Watches of one folder share the last one's mask, so one inside a tree must not ask for less.
        writes = bool(wanted.files) or any(is_within(folder, tree) for tree in trees)
        if _suits_a_watch(wanted) and os.path.isdir(folder):
            with suppress(OSError):
                status = os.stat(folder)
                shapes[folder] = _Shape(status.st_dev, status.st_ino, bool(wanted.depth), writes)
    return shapes


def _watch_problem(folder: str, error: BaseException) -> Problem:
    meanwhile = "Changes there may take a minute to be noticed."
    if not isinstance(error, OSError):
        message = f"Cannot watch {folder}: the system refused. {meanwhile}"
        return Problem("watch", message, "Quit other programs that watch many folders; syncd keeps trying.")
    message = f"Cannot watch {folder}: {error.strerror}. {meanwhile}"
    setting = _LIMITS.get(error.errno or 0)
    if not setting:
        return Problem("watch", message, "Check that folder's permissions.")
    try:
        wanted = max(4 * int(read_bytes(f"/proc/sys/fs/inotify/{setting}")), 1024)
    except (OSError, ValueError):
        return Problem("watch-limit", message, "Raise the limit on open files.")
    remedy = (
        f"Raise the limit with `sudo sysctl fs.inotify.{setting}={wanted}`, and keep it in /etc/sysctl.d/."
    )
    return Problem("watch-limit", message, remedy)


class _Poller:
    """Notices changes by looking, in the folders that no watch reports on."""

    def __init__(self, changed: Callable[[str], None]) -> None:
        """`changed` is called, on another thread, with each entry that changed."""
        self._changed = changed
        self._plan: dict[str, tuple[Watch, _Looks]] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def follow(self, watch_list: Mapping[str, Watch]) -> bool:
        """Poll these folders. True if one is new, so that something may have happened unseen."""
        with self._lock:
            self._plan = {
                folder: plan for folder, plan in self._plan.items() if plan[0] == watch_list.get(folder)
            }
            new = watch_list.keys() - self._plan.keys()
            for folder in new:
                self._plan[folder] = (watch_list[folder], _look(folder, watch_list[folder]))
        if new and not self._thread.is_alive():
            self._thread.start()
        return bool(new)

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            with self._lock:
                for folder, (wanted, before) in self._plan.items():
                    now = _look(folder, wanted)
                    self._plan[folder] = (wanted, now)
                    for name, _ in before ^ now:
                        self._changed(os.path.join(folder, name))


def _look(folder: str, wanted: Watch) -> _Looks:
    looks = {(name, identity(f"{folder}/{name}")) for name in wanted.names | wanted.files}
    if wanted.every_entry:
        with suppress(OSError):
            names = set(os.listdir(folder)) - LITTER
            looks |= {(name, identity(f"{folder}/{name}/SKILL.md")) for name in names}
    return looks


def identity(path: str) -> tuple[int, ...]:
    """Give what changes when a path is replaced, or a file there is written. Empty if it is missing."""
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    if stat.S_ISDIR(status.st_mode):  # Its times change with every file that comes or goes in it.
        return status.st_dev, status.st_ino
    return status.st_dev, status.st_ino, status.st_ctime_ns, status.st_size
