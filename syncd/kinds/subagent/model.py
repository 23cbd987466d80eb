"""A subagent, read from a file in Claude Code's format."""

import json

from msgspec import Struct, structs

from syncd.content import frontmatter
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import skill_name, stem
from syncd.content.needs import PLUGIN_ROOT
from syncd.content.power import Power, PowerKind
from syncd.content.yamltext import Value
from syncd.kinds.skill import mcp
from syncd.kinds.skill.powers import invisible_text
from syncd.kinds.subagent.tools import Limit, read_limit
from syncd.util.jsontext import as_list

_MODES_THAT_ASK = ("", "default", "plan", "dontAsk")


class Subagent(Struct, frozen=True):
    name: str
    description: str
    prompt: str
    limit: Limit | None  # None if it may use every tool.
    fields: dict[str, Value]
    header: str  # The frontmatter, as valid YAML.


def parse(data: bytes, path: str) -> Subagent:
    """Read a subagent, which is named after `path` if it has no name. Raises InvalidSkillError."""
    document = frontmatter.parse(data, "file")
    name = skill_name(document.text("name")) or skill_name(stem(path))
    description, prompt = document.text("description"), document.body.replace("\r\n", "\n").strip()
    for part, text in (("name", name), ("description", description), ("instructions", prompt)):
        if not text:
            raise InvalidSkillError(f"it has no {part}")
    if "<<" in document.fields:  # Parsers disagree on merges, so one could hide a limit or a power.
        raise InvalidSkillError("its frontmatter uses a YAML merge (`<<`)")
    return Subagent(name, description, prompt, read_limit(document.fields), document.fields, document.header)


def with_root(subagent: Subagent, root: str) -> Subagent:
    """Fill in where its plugin's files lie, which agents do only for a subagent inside a plugin."""
    prompt = subagent.prompt.replace(PLUGIN_ROOT, root)
    if prompt != subagent.prompt and not root.startswith("/"):
        prompt += (
            f"\n\n`{root}` starts from the project's root, which `git rev-parse --show-toplevel` prints."
        )
    return structs.replace(subagent, prompt=prompt)


def stand_in(name: str, reason: str) -> Subagent:
    """A subagent with no tools, to hide one that an agent would run without its limits."""
    prompt = f"Reply only that {name} is not available in this agent: {reason}."
    return Subagent(name, "Not available here. Do not use it.", prompt, Limit((), ()), {}, "")


def powers(subagent: Subagent) -> frozenset[Power]:
    """What lets a subagent act without asking. Its `tools` only limit it, so they are no power."""
    found = set()
    if hooks := subagent.fields.get("hooks"):
        found.add(Power(PowerKind.HOOKS, json.dumps(hooks, sort_keys=True, ensure_ascii=False)))
    for entry in as_list(subagent.fields.get("mcpServers")):
        is_named_only = isinstance(entry, str) and ":" not in entry  # One that the person set up.
        if not is_named_only:
            found.update(Power(PowerKind.MCP, server) for server in mcp.in_mapping(entry))
    if (mode := subagent.fields.get("permissionMode", "")) not in _MODES_THAT_ASK:
        found.add(Power(PowerKind.TOOL, f"permissionMode: {mode}"))
    if hidden := invisible_text([f"{subagent.description}\n{subagent.prompt}".encode()]):
        found.add(Power(PowerKind.INVISIBLE, f"{subagent.name}.md", hidden))
    return frozenset(found)
