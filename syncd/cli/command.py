"""What every command shares: options, signals, progress, and how its result becomes output and a status."""

import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import cycle
from types import FrameType
from typing import Any, TypeVar

import click
from msgspec import Struct
from msgspec.structs import replace

from syncd.cli.output import Result, show, show_failure
from syncd.cli.root_user import checked_paths, explain_roots_files
from syncd.config.paths import Paths
from syncd.util import activity
from syncd.util.problems import Problem, SyncdError, problem_of
from syncd.util.text import one_line

F = TypeVar("F", bound=Callable[..., Any])
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_CLEAR = "\r\x1b[K"


class Call(Struct, frozen=True):
    """The paths and common options that a command runs with."""

    paths: Paths
    as_json: bool
    quiet: bool
    verbose: bool


def common_options(function: F) -> F:
    """Add the options of every command. They may stand before its name or after it."""

    def keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
        if value:
            context.meta[f"syncd.{parameter.name}"] = value

    option = functools.partial(click.option, expose_value=False, callback=keep)
    for add in (
        option(
            "--config", type=click.Path(), metavar="FILE", help="Use this config file (or set SYNCD_CONFIG)."
        ),
        option("-v", "--verbose", is_flag=True, help="Show every change and every problem."),
        option("-q", "--quiet", is_flag=True, help="Show only failures, decisions and accepted powers."),
        option("--json", is_flag=True, help="Print one JSON object."),
    ):
        function = add(function)
    return function


def current_call() -> Call:
    meta = click.get_current_context().meta
    flags = (bool(meta.get(f"syncd.{name}")) for name in ("json", "quiet", "verbose"))
    return Call(checked_paths(meta.get("syncd.config")), *flags)


def examples_text(*examples: str) -> str | None:
    return "\b\nExamples:\n" + "\n".join(f"  syncd {example}" for example in examples) if examples else None


def command(
    name: str, *examples: str, busy: bool = False
) -> Callable[[Callable[..., Result]], click.Command]:
    """Make a command of a function that takes a `Call` and its own parameters. `busy` ones fetch."""

    def decorate(function: Callable[..., Result]) -> click.Command:
        @functools.wraps(function)
        def callback(**parameters: Any) -> int:
            call = current_call()
            try:
                with interruptible(), _busy(call) if busy else nullcontext():
                    result = function(call, **parameters)
            except (SyncdError, OSError) as error:
                show_failure(_in_context(call.paths, [problem_of(error, "finish")]), call.as_json)
                return error.exit_status if isinstance(error, SyncdError) else 1
            result = replace(result, problems=_in_context(call.paths, result.problems))
            show(result, as_json=call.as_json, quiet=call.quiet, verbose=call.verbose)
            return result.exit_status

        return common_options(click.command(name, epilog=examples_text(*examples))(callback))

    return decorate


@contextmanager
def _busy(call: Call) -> Iterator[None]:
    """Show progress, and let the pass install files that the fetch has just read."""
    from syncd.git.blobs import remembering

    with progress(not call.quiet), remembering():
        yield


def _in_context(paths: Paths, problems: list[Problem]) -> list[Problem]:
    """Add what may lie behind the problems: a project whose files cannot be used, or files of root's."""
    from syncd.projects.project import current_project

    project = current_project(paths)
    fault = project.fault() if project else None
    if fault and fault not in problems:
        problems = [*problems, replace(fault, level="warning")]
    return explain_roots_files(paths, problems)


@contextmanager
def interruptible() -> Iterator[None]:
    """End on a signal that is not ignored, and stop git, which runs in a session that no signal reaches."""
    from syncd.git.runner import stop_all

    received: list[int] = []

    def interrupt(number: int, _: FrameType | None) -> None:
        received.append(number)
        stop_all()
        raise KeyboardInterrupt

    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:  # Whatever the interruption has turned into: an import may wrap it in another error.
            raise SystemExit(128 + received[0])


@contextmanager
def progress(wanted: bool) -> Iterator[None]:
    """Show what long work is doing in one line, on a terminal only."""
    if not (wanted and sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"):
        yield
        return
    done = threading.Event()
    painter = threading.Thread(target=_paint, args=(done,), daemon=True)
    painter.start()
    try:
        yield
    finally:
        done.set()
        painter.join()


def _paint(done: threading.Event) -> None:
    if done.wait(0.4):
        return
    for frame in cycle("|/-\\"):
        line = f"{frame} {one_line(activity.current() or 'Working')}"
        sys.stderr.write(_CLEAR + line[: (os.get_terminal_size(2).columns or 80) - 1])
        sys.stderr.flush()
        if done.wait(0.12):
            break
    sys.stderr.write(_CLEAR)
