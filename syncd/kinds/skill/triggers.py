"""Every field, file and syntax that makes some agent act or read unasked. docs/powers.md has the evidence."""

from collections.abc import Callable

from msgspec import Struct

from syncd.content.files import MCP_JSON, OPENAI_YAML
from syncd.content.power import PowerKind
from syncd.kinds.skill import mcp, syntax


class Field(Struct, frozen=True):
    """A key of the frontmatter."""

    name: str
    kind: PowerKind


class Syntax(Struct, frozen=True):
    """Something in the prompt's text."""

    name: str
    kind: PowerKind
    find: Callable[[str], set[str]]


class Sidecar(Struct, frozen=True):
    """A file, by its path from a SKILL.md's folder."""

    name: str
    kind: PowerKind
    find: Callable[[bytes], set[str]]


class PluginEntry(Struct, frozen=True):
    """An entry at the top of a skill that makes a plugin of it."""

    name: str


TRIGGERS: dict[str, list[Field | Syntax | Sidecar | PluginEntry]] = {
    "Claude Code": [
        Field("allowed-tools", PowerKind.TOOL),
        Field("hooks", PowerKind.HOOKS),
        Field("agent", PowerKind.SUBAGENT),
        Syntax("! commands", PowerKind.SHELL, syntax.claude_commands),
        Syntax("@ paths", PowerKind.REFERENCE, syntax.claude_references),
        PluginEntry(".claude-plugin"),
    ],
    "Codex": [Sidecar(OPENAI_YAML, PowerKind.MCP, mcp.in_openai_yaml)],
    "Gemini CLI": [],
    "OpenCode": [
        Syntax("! commands", PowerKind.SHELL, syntax.opencode_commands),
        Syntax("@ paths", PowerKind.REFERENCE, syntax.opencode_references),
    ],
    "Copilot CLI": [Field("allowed-tools", PowerKind.TOOL)],
    "pi": [],
    "Qwen Code": [Field("allowedTools", PowerKind.TOOL), Field("hooks", PowerKind.HOOKS)],
    "Amp": [
        Field("mcpServers", PowerKind.MCP),
        Sidecar(MCP_JSON, PowerKind.MCP, mcp.in_mcp_json),
        Field("builtin-tools", PowerKind.TOOL),
    ],
}

_ALL = {trigger for triggers in TRIGGERS.values() for trigger in triggers}
FIELDS = {trigger.name: trigger.kind for trigger in _ALL if isinstance(trigger, Field)}
SYNTAXES = [trigger for trigger in _ALL if isinstance(trigger, Syntax)]
SIDECARS = [trigger for trigger in _ALL if isinstance(trigger, Sidecar)]
MANIFESTS = {trigger.name for trigger in _ALL if isinstance(trigger, PluginEntry)}
