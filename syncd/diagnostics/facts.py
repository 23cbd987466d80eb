"""What an agent makes of a SKILL.md, or of a command's or subagent's file, and what to say about it."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncd.content import frontmatter, limits, naming, yamltext
from syncd.content.files import OPENAI_YAML, SKILL_MD
from syncd.content.frontmatter import Document
from syncd.content.limits import InvalidSkillError
from syncd.kinds.skill import adapt
from syncd.util.files import read_bytes
from syncd.util.problems import Problem, skill_problem
from syncd.util.text import some

Flaw = Literal[
    "unreadable",
    "not-utf8",
    "no-frontmatter",
    "bom",
    "unquoted-colon",
    "bad-yaml",
    "no-name",
    "no-description",
    "non-ascii-name",
    "spaced-name",
    "long-name",
    "long-description",
    "reserved-folder",
    "linked-file",
]

# Each flaw's cause, to follow "as", and its remedy.
FLAWS: dict[Flaw, tuple[str, str]] = {
    "unreadable": ("its SKILL.md cannot be read", "Check the file's permissions and size."),
    "not-utf8": ("its SKILL.md is not UTF-8", "Save it as UTF-8."),
    "no-frontmatter": (
        "its SKILL.md does not start with frontmatter",
        "Begin the file with `name` and `description` between two `---` lines.",
    ),
    "bom": ("its SKILL.md starts with a byte order mark", "Save it as UTF-8 without the mark."),
    "unquoted-colon": ("a value with a colon is not quoted", "Put the value in double quotes."),
    "bad-yaml": ("its frontmatter is not valid YAML", "Correct the YAML."),
    "no-name": ("it has no `name`", "Add `name` to the frontmatter."),
    "no-description": ("it has no `description`", "Add `description` to the frontmatter."),
    "non-ascii-name": ("its name is not ASCII", "Give it an ASCII name."),
    "spaced-name": ("its name has a space", "Join the words of its name with `-`."),
    "long-name": (f"its name is longer than {naming.LONGEST} characters", "Shorten the name."),
    "long-description": (
        f"its description is longer than {adapt.LONGEST_DESCRIPTION:,} characters",
        "Shorten the description, and move the detail to the body.",
    ),
    "reserved-folder": ("its folder is called `synced`", "Give it another name."),
    "linked-file": ("its SKILL.md is a link", "Link the whole folder instead."),
}

HumanFlag = Literal["frontmatter", "openai.yaml"]


class Facts(Struct, frozen=True):
    """What a Markdown file's frontmatter says, and what is wrong with it."""

    name: str = ""
    description: str = ""
    when_to_use: str = ""
    first_line: str = ""  # Of the body, where there is no description to show.
    keys: tuple[str, ...] = ()
    flaws: tuple[Flaw, ...] = ()
    human_flags: tuple[HumanFlag, ...] = ()  # Where it says that only a person may start it.

    @property
    def summary(self) -> str:
        """What Claude Code tells the model about it."""
        return " - ".join(filter(None, (self.description or self.first_line, self.when_to_use)))


def read_facts(path: str) -> Facts:
    """Read a skill's folder, or a Markdown file."""
    if not os.path.isdir(path):
        return facts_of(read_small(path))
    markdown = f"{path}/{SKILL_MD}"
    facts = facts_of(read_small(markdown), read_small(f"{path}/{OPENAI_YAML}"))
    return replace(facts, flaws=(*facts.flaws, "linked-file")) if os.path.islink(markdown) else facts


def read_small(path: str) -> bytes | None:
    """Read a regular file, or give None. Opening a pipe would wait for ever."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return read_bytes(
                path, limits.SKILL_MD_BYTES + 1 if status.st_size > limits.SKILL_MD_BYTES else -1
            )
    return None


def facts_of(markdown: bytes | None, openai_yaml: bytes | None = None) -> Facts:
    """Read from a skill's files what decides whether and how agents load it."""
    if markdown is None:
        return Facts(flaws=("unreadable",))
    decodable = markdown.decode(errors="replace").encode()
    try:
        document = frontmatter.parse(decodable)
        flaws = _header_flaws(document)
        flags: dict[HumanFlag, bool] = {
            "frontmatter": adapt.is_human_only(document, None),
            "openai.yaml": adapt.forbids_implicit_use(openai_yaml),
        }
    except InvalidSkillError:
        return Facts(flaws=("unreadable" if decodable.strip() else "no-frontmatter",))
    description = document.text("description")
    return Facts(
        name=document.text("name"),
        description=description,
        when_to_use=document.text("when_to_use"),
        first_line="" if description else document.body.strip().partition("\n")[0].strip("# \r"),
        keys=tuple(document.fields),
        flaws=(*flaws, "not-utf8") if decodable != markdown else flaws,
        human_flags=tuple(flag for flag, is_set in flags.items() if is_set),
    )


def _header_flaws(document: Document) -> tuple[Flaw, ...]:
    if document.written is None or not document.source.removeprefix(frontmatter.BOM).startswith("---"):
        return ("no-frontmatter",)
    name, description = document.text("name"), document.text("description")
    mended = document.header != document.written
    colons = mended and _has_only_unquoted_colons(document.written)
    found: dict[Flaw, bool] = {
        "bom": document.source.startswith(frontmatter.BOM),
        "unquoted-colon": colons,
        "bad-yaml": mended and not colons,
        "no-name": not name,
        "no-description": not description,
        "non-ascii-name": not name.isascii(),
        "spaced-name": " " in name,
        "long-name": len(name) > naming.LONGEST,
        "long-description": len(description) > adapt.LONGEST_DESCRIPTION,
    }
    return tuple(flaw for flaw, is_present in found.items() if is_present)


def _has_only_unquoted_colons(header: str) -> bool:
    entries = (entry for key, entry in frontmatter.split(header).items() if key)
    values = [frontmatter.written_value(entry) for entry in entries if yamltext.read_mapping(entry) is None]
    return bool(values) and all(": " in value and value[0] not in "[{\"'" for value in values)


def dropped_warning(name: str, path: str, flaw: Flaw, agents: list[str], more_remedy: str = "") -> Problem:
    cause, remedy = FLAWS[flaw]
    message = f"{name} ({path}) is dropped by {some(agents, 7)}, as {cause}."
    return Problem("dropped", message, f"{remedy} {more_remedy}".strip(), skill=name)


def frontmatter_remarks(name: str, facts: Facts, longest: int) -> Iterator[Problem]:
    """Point out a description that gets cut off, and fields that not every agent knows."""
    if (length := len(facts.description) + len(facts.when_to_use)) > longest:
        what = "`description` and `when_to_use` take" if facts.when_to_use else "`description` takes"
        message = f"In <skill>, {what} {length:,} characters, and Claude Code cuts off at {longest:,}."
        remedy = "Shorten it, and say first when to use the skill."
        yield skill_problem("long-description", message, remedy, "warning", name)
    if extra := [key for key in facts.keys if key not in frontmatter.PORTABLE_FIELDS]:
        message = f"<skill> has fields that not every agent knows: {some(extra, 10)}."
        remedy = (
            "An agent ignores what it does not know. Keep those that you need; `metadata` can hold the rest."
        )
        yield skill_problem("extra-fields", message, remedy, "note", name)
