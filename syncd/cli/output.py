"""One result, shown as JSON or as text: problems, tables and prose that fit the terminal."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest

import click
import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from syncd.util.files import is_within
from syncd.util.problems import THE_SKILL, Problem, Template, as_decisions
from syncd.util.text import count, one_line, printable, redact, some

_GAP = 2  # Between the columns of a table.
_NARROWEST = 12  # No column is cut to less.
# By a problem's level, or a skill's state.
COLOURS = {
    **dict.fromkeys(("error", "invalid", "broken"), "red"),
    **dict.fromkeys(("decision", "conflict", "held"), "magenta"),
    **dict.fromkeys(("note", "edited"), "cyan"),
    "warning": "yellow",
}
_MOST_OF_A_CODE = 5
_FEWEST_ALIKE = 3
_MOST_NAMES = 10
_WIDEST_PROBLEM = 110
_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_LEAST_FOR_PROSE = 45
_PHRASE = r"( *)((?:`[^`]*`|\w\([^()]*\)|[^ ])+)"  # A word, a `command line` or a `Tool(with pattern)`.
_ALWAYS_SHOWN = ("powers-accepted", "committed")  # In full, and under --quiet too.
_PROBLEM_FIELDS = ("code", "message", "remedy", "level", "skill", "source")


class Styled(str):
    """A line that is safe to print as it is. Every other line is escaped on its way out."""


class Result(Struct, frozen=True):
    """What a command has to show."""

    data: dict[str, object]  # For --json, which adds the problems.
    text: Callable[[], Iterable[str]]  # Called only when text is wanted.
    problems: list[Problem] = []
    is_answer: bool = False  # The text is what was asked for, so --quiet leaves it.
    is_config_broken: bool = False
    elsewhere: list[Problem] = []  # Those of the problems that it did not cause. Its text only counts them.

    @property
    def exit_status(self) -> int:
        if self.is_config_broken:
            return 2
        levels = {problem.level for problem in self.problems}
        if "error" in levels:
            return 1
        return 3 if "decision" in levels else 0


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> Styled:
    plain = printable(text)
    return Styled(plain if os.environ.get("NO_COLOR") else click.style(plain, fg=colour, bold=bold or None))


def show(result: Result, *, as_json: bool, quiet: bool, verbose: bool) -> None:
    """Print a result: its text, and then its problems, the gravest last."""
    if as_json:
        _print_json(result.data, result.problems)
        return
    if result.is_answer or not quiet:
        _print(result.text())
    elsewhere = set() if verbose else set(result.elsewhere)
    for level in ("note", "warning", "decision", "error"):
        problems = [problem for problem in result.problems if problem.level == level]
        if quiet and level in ("note", "warning"):
            problems = [problem for problem in problems if problem.code in _ALWAYS_SHOWN]
        problems = [problem for problem in problems if problem not in elsewhere]
        _print(problem_lines(problems, verbose=verbose), err=level in ("warning", "error"))
    levels = Counter(problem.level for problem in as_decisions(list(elsewhere)))
    if levels["decision"] or (levels["warning"] and not quiet):
        tally = " and ".join(
            count(levels[level], level) for level in ("decision", "warning") if levels[level]
        )
        _print([f"`syncd status` shows {tally} about other skills."])


def show_failure(problems: list[Problem], as_json: bool) -> None:
    if as_json:
        _print_json({"changes": []}, problems)
    _print(problem_lines(problems, verbose=True), err=True)


def problem_lines(problems: list[Problem], *, verbose: bool) -> Iterator[str]:
    """Show problems grouped by code. A remedy that several share is said once."""
    by_code: dict[str, list[Problem]] = {}
    distinct = list({(problem.message, problem.remedy): problem for problem in problems}.values())
    for problem in distinct if verbose else as_decisions(distinct):
        by_code.setdefault(problem.code, []).append(problem)
    for code, group in by_code.items():
        alike = [[problem] for problem in group] if verbose else _alike(group)
        in_full = verbose or code in _ALWAYS_SHOWN
        shown = [_as_one(problems, in_full) for problems in (alike if in_full else alike[:_MOST_OF_A_CODE])]
        for problem, following in zip_longest(shown, shown[1:]):
            label = "needs you:" if problem.level == "decision" else f"{problem.level}:"
            message = _paragraph(problem.message, f"{label} ").removeprefix(label)
            yield Styled(styled(label, COLOURS[problem.level], bold=True) + message)
            if problem.remedy and (following is None or following.remedy != problem.remedy):
                yield _paragraph(problem.remedy, "  ")
        if left := sum(map(len, alike[len(shown) :])):
            yield f"  And {left:,} more like that; --verbose shows them."


def _paragraph(text: str, lead: str) -> str:
    """Lay out a problem's message or remedy, with its secrets hidden."""
    width = terminal_width()
    return "\n".join(fill(one_line(tilde(redact(text))), width and min(width, _WIDEST_PROBLEM), lead, "  "))


def _alike(problems: list[Problem]) -> list[list[Problem]]:
    """Gather the problems that share a template, where there are several. Each other one stands alone."""
    groups: dict[Template | Problem, list[Problem]] = {}
    for problem in problems:
        groups.setdefault(problem if problem.template is UNSET else problem.template, []).append(problem)
    alike = []
    for group in groups.values():
        alike += [group] if len(group) >= _FEWEST_ALIKE else [[problem] for problem in group]
    return alike


def _as_one(problems: list[Problem], in_full: bool) -> Problem:
    """Word the problems of one template as a single one, which names their skills."""
    first = problems[0]
    if len(problems) == 1 or first.template is UNSET:
        return first
    message = first.template.message.replace(THE_SKILL, f"each of {len(problems):,}", 1)
    names = some((problem.skill for problem in problems), len(problems) if in_full else _MOST_NAMES)
    message = f"{message[0].upper()}{message[1:]} They are: {names}."
    return replace(first, message=message, remedy=first.template.remedy.replace(THE_SKILL, "SKILL"))


def terminal_width() -> int | None:
    """Give the terminal's width, or None when the output is piped."""
    return (os.get_terminal_size(1).columns or 80) if os.isatty(1) else None


def tilde(text: str) -> str:
    """Shorten the paths in the home folder to start with `~`."""
    home = os.path.expanduser("~")
    return text if home == "/" else _abbreviated(text, home, "~")


def _relative_paths(text: str) -> str:
    """Shorten paths below the current folder to start with `.`, unless the home is below it too."""
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        return text
    return text if is_within(os.path.realpath(os.path.expanduser("~")), cwd) else _abbreviated(text, cwd, ".")


def _abbreviated(text: str, folder: str, short: str) -> str:
    return re.sub(rf"(?<![^\s(]){re.escape(folder)}(?=/)", short, text)


def prose(text: str, lead: str = "") -> list[str]:
    """Break a sentence to fit the terminal. Further lines start a little after the `lead`."""
    return fill(one_line(text), terminal_width(), lead, " " * (len(lead) + 2))


def indented(depth: int, text: str, label: str = "") -> list[str]:
    """Indent a line of prose, and shorten its paths. Where it wraps, further lines start after any label."""
    lead = "  " * depth + one_line(label)
    hanging = " " * len(lead) if label else f"{lead}  "
    return fill(one_line(tilde(_relative_paths(text))), terminal_width(), lead, hanging)


def fill(line: str, width: int | None, lead: str, hanging: str) -> list[str]:
    """Break a line between words, so that names stay whole. A path too long for a line breaks at a `/`.

    The first line starts with `lead`, and the others with `hanging`. With no `width`, nothing is broken.
    """
    if width is None:
        return [lead + line]
    lines, is_fresh = [lead], True
    for gap, piece in _pieces(line, width - len(hanging)):
        gap = "" if is_fresh else gap
        if len(lines[-1] + gap + piece) > width and (not is_fresh or len(lead) > len(hanging)):
            lines.append(hanging + piece)
        else:
            lines[-1] += gap + piece
        is_fresh = False
    return lines


def _pieces(line: str, room: int) -> Iterator[tuple[str, str]]:
    """Give each run of text that stays on one line, with the spaces before it."""
    for gap, phrase in re.findall(_PHRASE, line):
        if len(phrase) <= room:
            yield gap, phrase
            continue
        for spaces, word in re.findall(r"( *)([^ ]+)", gap + phrase):
            # People copy commands and addresses, which a terminal's own wrapping keeps in one piece.
            stays_whole = len(word) <= room or "`" in phrase or "://" in word
            first, *rest = [word] if stays_whole else re.split(r"(?<=[^/]/)(?=.)", word)
            yield from ((spaces, first), *(("", part) for part in rest))


def _print(lines: Iterable[str], *, err: bool = False) -> None:
    if safe := [line if isinstance(line, Styled) else printable(line) for line in lines]:
        click.echo("\n".join(safe), err=err)


def _print_json(data: dict[str, object], problems: list[Problem]) -> None:
    hidden = [
        replace(problem, message=redact(problem.message), remedy=redact(problem.remedy))
        for problem in problems
    ]
    import json  # Late, so that a fetch starts sooner.

    click.echo(json.dumps(data | {"problems": hidden}, default=_plain))


def _plain(value: object) -> object:
    """Turn a value into what JSON can hold, with every documented field even where it has its default."""
    if isinstance(value, Problem):
        return {field: getattr(value, field) for field in _PROBLEM_FIELDS}
    return asdict(value) if isinstance(value, Struct) else msgspec.to_builtins(value)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, squeeze: int | None = None
) -> Iterator[str]:
    """Lay out a table. On a narrow terminal, the column numbered `squeeze` is cut short."""
    from prettytable import PrettyTable

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths, room = _column_widths(headings, cells), terminal_width()
    excess = sum(widths) + _GAP * (len(widths) - 1) - room if room else 0
    if squeeze is not None and excess > 0:
        for row in cells:
            row[squeeze] = clipped(row[squeeze], max(widths[squeeze] - excess, _NARROWEST))
    grid = PrettyTable(header=False, border=False)
    grid.left_padding_width, grid.right_padding_width = 0, _GAP
    grid.add_rows([list(headings), *cells])
    grid.align = "l"
    heading, *lines = (line.rstrip() for line in grid.get_string().split("\n"))
    yield styled(heading, bold=True)
    yield from lines


def described(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lay out a table that ends in prose. Where that has too little room, it gets a line of its own."""
    room, last = terminal_width(), len(headings) - 1
    taken = sum(width + _GAP for width in _column_widths(headings, rows)[:last])
    if room is None or room - taken >= _LEAST_FOR_PROSE:
        yield from table(headings, rows, squeeze=last)
        return
    heading, *lines = table(headings[:last], [row[:last] for row in rows], squeeze=last - 1)
    yield heading
    for line, row in zip(lines, rows, strict=True):
        yield from (line, f"  {clipped(one_line(row[last]), room - 2)}")


def _column_widths(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(width_of, column)) for column in zip(headings, *rows, strict=True)]


def width_of(text: str) -> int:
    """Count the places that text takes on a terminal: two for a wide letter, and none for an accent."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Late, as few names need it.

    return cell_len(text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def relative_time(moment: float | None) -> str:
    if moment is None:
        return "never"
    seconds = moment - time.time()
    unit = next((unit for unit, size in _SECONDS.items() if abs(seconds) >= 1.5 * size), "s")
    amount = f"{round(abs(seconds) / _SECONDS[unit])} {unit}"
    return f"in {amount}" if seconds > 0 else f"{amount} ago"


def clock_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
