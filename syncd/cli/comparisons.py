"""The text of `diff`: what matters most to a decision comes first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from syncd.actions.compare import Comparison
from syncd.cli.output import indented, prose, styled
from syncd.cli.patches import commit_line, patch_lines, size_text
from syncd.store.patches import FilePatch, code_first, size_of
from syncd.util.text import count, one_line


def decision_lines(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Show a source's updates as one decision, and each conflict as another."""

    def decision(comparison: Comparison) -> tuple[str, str, bool, str]:
        conflict = comparison.name if comparison.clashes else ""
        return comparison.project, comparison.source, comparison.state == "pending", conflict

    for number, ((project, source, _, conflict), group) in enumerate(
        groupby(sorted(comparisons, key=decision), decision)
    ):
        members = list(group)
        is_held = all(member.state == "held" for member in members)
        what = f"{count(len(members), 'update')} {'on hold' if is_held else 'to come'}"
        title = f"{conflict}: a conflict" if conflict else f"Source {source}: {what}"
        yield from [""] if number else []
        yield styled(one_line(f"== {title}{' in this project' if project else ''}"), "magenta", bold=True)
        yield from _lines_of(members, with_names=not conflict)
        if is_held and not conflict:
            yield from ("", *prose(f"Take it with `syncd approve --source {source}`."))


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    yield from _lines_of([comparison], with_names=False)
    if not comparison.sections:
        yield from prose(f"{comparison.name} is {comparison.state}: no edit and no held update.")
        if comparison.source:
            yield from prose(f"`syncd log {comparison.name} -p` shows what upstream changed.")


def _lines_of(group: Sequence[Comparison], *, with_names: bool) -> Iterator[str]:
    """Show clashes, powers, what runs the code, commits, a diffstat, code, prose, and then the edits."""

    def prefix(comparison: Comparison, separator: str) -> str:
        return comparison.name + separator if with_names else ""

    def listed(lines: Callable[[Comparison], list[str]]) -> list[str]:
        named = (prefix(each, ": ") + line for each in group for line in lines(each))
        return [part for line in named for part in prose(line, "  ")]

    updates = [(prefix(each, "/"), each.update) for each in group if each.update and each.update.files]
    files = code_first(
        replace(file, path=folder + file.path) for folder, update in updates for file in update.files
    )
    commits = sorted(dict.fromkeys(c for each in group for c in reversed(each.commits)), key=lambda c: c.time)
    blocks: list[tuple[str, Iterable[str]]] = [
        (clash.title, list(map(styled, clash.lines))) for each in group for clash in each.clashes
    ]
    blocks += [
        ("New powers", listed(lambda each: each.powers)),
        ("That code runs unasked through", listed(lambda each: each.run_by)),
        ("Commits", [line for commit in commits for line in indented(1, commit_line(commit))]),
        ("Removed", listed(lambda each: [each.update.title] if each.update and each.is_removal else [])),
        ("Files", _diffstat(files)),
    ]
    if updates:
        _, first = updates[0]
        blocks.append((first.title, list(patch_lines("".join(file.text() for file in files)))))
    blocks += [
        (prefix(each, ": ") + edit.title, list(patch_lines(edit.patch)) or ["(nothing to show)"])
        for each in group
        for edit in each.edits
    ]
    for number, (title, lines) in enumerate(block for block in blocks if block[1]):
        yield from [""] if number else []
        yield styled(one_line(title), bold=True)
        yield from lines
    for each in group:
        if each.clashes:
            yield from ("", *prose(f"Settle it with `syncd resolve {each.name}`, or add --mine or --theirs."))


def _diffstat(files: list[FilePatch]) -> list[str]:
    lines = []
    for file in files:
        size = size_of([file])
        lines += prose(file.path, f"  {f'+{size.added}':>6} {f'-{size.removed}':>6}  ")
    return [*lines, f"  {size_text(size_of(files))}"] if len(files) > 1 else lines
