"""Running git so that it cannot prompt, hang or outlive the one who asked."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from syncd.config.address import PROTOCOLS
from syncd.git.errors import GitError, OutputTooLargeError, SilenceError, retry_time
from syncd.util import activity
from syncd.util.problems import SyncdError

_NOT_INHERITED = frozenset(
    # A git hook exports these, and they would point our commands at the hook's repository.
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_CONFIG GIT_DEFAULT_HASH GIT_DIR GIT_GRAFT_FILE "  # noqa: SIM905
    "GIT_IMPLICIT_WORK_TREE GIT_INDEX_FILE GIT_NAMESPACE GIT_OBJECT_DIRECTORY GIT_PREFIX "
    "GIT_QUARANTINE_PATH GIT_REPLACE_REF_BASE GIT_SHALLOW_FILE GIT_WORK_TREE "
    # These change what a path means, or what git prints.
    "GIT_GLOB_PATHSPECS GIT_ICASE_PATHSPECS GIT_LITERAL_PATHSPECS GIT_NOGLOB_PATHSPECS GIT_ATTR_SOURCE "
    "GIT_DIFF_OPTS GIT_EXTERNAL_DIFF GIT_CURL_VERBOSE GIT_TRACE".split()
)
_IN_ENGLISH = {"LANGUAGE": "C", "LC_ALL": "C"}  # Git's complaints are told apart by their words.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS),
}
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_STDERR_KEPT = 16_000
_TICK = 0.2

Chores = Sequence[Callable[[], None]]  # Each may be done any number of times, and on any thread.
Process = subprocess.Popen[bytes]
_running: set[Process] = set()
_starting = threading.RLock()  # So that a stop misses no git that another thread has just started.
_stopped = threading.Event()


class Stopped(BaseException):
    """Raised on every thread that uses git after `stop_all`. No failure, so nothing retries or records it."""


def run(
    git_dir: str | None,
    *arguments: str,
    stdin: bytes = b"",
    settings: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    idle_timeout: float | None = None,
    max_bytes: int | None = None,
    ok: Collection[int] = (0,),
) -> bytes:
    """Run git and return its output. `idle_timeout` is how many seconds it may stay silent."""
    with started(git_dir, *arguments, settings=settings, env=env) as process:
        output, errors, _ = _converse(process, stdin, _IdleTimer(idle_timeout), max_bytes)
        if process.wait() not in ok:
            raise GitError(errors.decode(errors="replace"), process.returncode)
        return output


def run_with_host(
    git_dir: str | None,
    *arguments: str,
    stdin: bytes = b"",
    settings: Sequence[str],
    idle_timeout: float,
    received: Callable[[], int],
    max_bytes: int | None = None,
    meanwhile: Chores = (),
) -> bytes:
    """Run a command that talks to a host, and do chores for as long as it runs.

    While the count from `received` changes, the host is not silent.
    """
    reader, writer = os.pipe()
    # Only git's trace shows a host's HTTP headers. It may hold secrets, so it stays out of stderr.
    tracing = {"GIT_TRACE_CURL": f"/dev/fd/{writer}", "GIT_TRACE_CURL_NO_DATA": "1"}
    try:
        with started(git_dir, *arguments, settings=settings, env=tracing, pass_fds=[writer]) as process:
            for chore in meanwhile:
                if process.poll() is None:
                    chore()
            output, errors, trace = _converse(
                process, stdin, _IdleTimer(idle_timeout, received), max_bytes, reader
            )
            if process.wait():
                raise GitError(errors.decode(errors="replace"), process.returncode, retry_time(trace))
            return output
    finally:
        os.close(reader)
        os.close(writer)


@contextmanager
def started(
    git_dir: str | None,
    *arguments: str,
    settings: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> Iterator[Process]:
    """Start git in a bare repository, or with None in no repository, and end it on the way out."""
    place = [f"--git-dir={git_dir}"] if git_dir else []
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    with _starting:
        check_not_stopped()
        try:
            process = subprocess.Popen(
                ["git", *place, *options, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd="/",
                env=_inherited() | _IN_ENGLISH | _NO_PROMPTS | dict(env or {}),
                pass_fds=pass_fds,
                start_new_session=True,  # No terminal to prompt on, and one group to end.
            )
        except FileNotFoundError:
            raise SyncdError("no-git", "git was not found on PATH.", "Install git 2.31 or newer.") from None
        _running.add(process)
    try:
        yield process
    finally:
        _end(process)
        _running.discard(process)
        with suppress(BrokenPipeError), process:
            pass
        check_not_stopped()


def lines(words: Iterable[str]) -> bytes:
    """A list as git reads it."""
    return "".join(f"{word}\n" for word in words).encode()


def stop_all() -> None:
    """End every git that this process started, with its helpers, and any that it starts later."""
    with _starting:
        _stopped.set()
        for process in list(_running):
            _end(process)


def check_not_stopped() -> None:
    if _stopped.is_set():
        raise Stopped


def _end(process: Process) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _inherited() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _NOT_INHERITED and not name.startswith("GIT_TRACE_")
    }


class _IdleTimer:
    """Tells a git that is stuck from one that is slow."""

    def __init__(self, idle_timeout: float | None, received: Callable[[], int] = lambda: 0) -> None:
        self._idle_timeout = idle_timeout
        self._received = received
        self._count = 0
        self._heard = self._counted = time.monotonic()

    def check(self, *, spoke: bool) -> None:
        now = time.monotonic()
        if spoke:
            self._heard = now
        if now - self._counted > _TICK:
            before, self._count, self._counted = self._count, self._received(), now
            if self._count != before:
                self._heard = now
        if self._idle_timeout and now - self._heard > self._idle_timeout:
            raise SilenceError(self._idle_timeout)


def _converse(
    process: Process, stdin: bytes, timer: _IdleTimer, max_bytes: int | None, trace_pipe: int | None = None
) -> tuple[bytes, bytes, bytes]:
    """Feed git, and collect its output, its errors and its trace."""
    assert process.stdin and process.stdout and process.stderr
    output, errors, trace, unsent = bytearray(), bytearray(), bytearray(), memoryview(stdin)
    with selectors.PollSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        if trace_pipe is not None:
            selector.register(trace_pipe, selectors.EVENT_READ, trace)
        while selector.get_map().keys() - {trace_pipe}:
            ready = selector.select(_TICK)
            # An SSH master or a credential cache may keep a pipe open long after git has gone.
            if not ready and process.poll() is not None and not selector.select(0):
                break
            timer.check(spoke=any(key.data is not trace for key, _ in ready))
            for key, _ in ready:
                if key.data is None:
                    unsent = _feed(key.fd, unsent)
                    if not unsent:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fd)
            del errors[:-_STDERR_KEPT], trace[:-_STDERR_KEPT]
            activity.note_git_progress(errors)
            if max_bytes and len(output) > max_bytes:
                raise OutputTooLargeError(max_bytes)
    return bytes(output), bytes(errors), bytes(trace)


def _feed(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent[:512]) :]  # POSIX promises room for this much.
    except BrokenPipeError:
        return unsent[:0]
