"""The tools that a subagent may use, as an allow-list in Claude Code's names."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec import Struct

from syncd.content.limits import InvalidSkillError
from syncd.content.yamltext import Value

Names = dict[str, str]  # An agent's own name for each of Claude Code's tools that it has.
# Each tool, then its name in Copilot CLI, Gemini CLI, OpenCode and Qwen Code.
_COUNTERPARTS = {
    "Read": ("Read", "read_file", "read", "read_file"),
    "Grep": ("Grep", "grep_search", "grep", "grep_search"),
    "Glob": ("Glob", "glob", "glob", "glob"),
    "LS": ("", "list_directory", "", ""),
    "Edit": ("Edit", "replace", "edit", "edit"),
    "Write": ("Edit", "write_file", "edit", "write_file"),
    "Bash": ("Bash", "run_shell_command", "bash", "run_shell_command"),
    "WebFetch": ("web_fetch", "web_fetch", "webfetch", "web_fetch"),
    "WebSearch": ("web_search", "google_web_search", "websearch", ""),
    "Skill": ("Skill", "activate_skill", "skill", "skill"),
}
COPILOT, GEMINI, OPENCODE, QWEN = (
    {tool: row[column] for tool, row in _COUNTERPARTS.items() if row[column]} for column in range(4)
)
# The tools that other agents have a counterpart for.
COMMON = ("Read", "Grep", "Glob", "Edit", "Write", "Bash", "WebFetch", "WebSearch", "Skill")
# A server and its tool. Only Claude Code puts the name of a plugin before that of its server.
MCP_TOOL = re.compile(r"mcp__(?:plugin_[A-Za-z0-9-]+_)?([A-Za-z0-9-]+)__([A-Za-z0-9][A-Za-z0-9_-]*)")

_ENTRY = re.compile(r"""[^\s,()\[\]"']++(?: *+\((?:[^()]|\([^()]*+\))*+\)?)?""")
_DENIED_WHEN_PLANNING = ("Edit", "Write", "Bash")


class Limit(Struct, frozen=True):
    allowed: tuple[str, ...]  # With nothing in it that `denied` touches.
    denied: tuple[str, ...]

    def denies(self, tool: str) -> bool:
        """Whether any use of a tool is denied: `Bash(rm:*)` counts against all of Bash."""
        name = _bare(tool)
        return any(
            fnmatchcase(name, rule) or name.startswith(f"{rule}__") for rule in map(_bare, self.denied)
        )


def read_limit(fields: Mapping[str, Value]) -> Limit | None:
    """Join `tools`, `disallowedTools` and plan mode into one limit. None if they limit nothing."""
    allowed = entries(fields.get("tools", "*"))
    denied = entries(fields.get("disallowedTools", ""))
    if fields.get("permissionMode") == "plan":
        denied += _DENIED_WHEN_PLANNING
    if "*" in allowed and not denied:
        return None
    asked = Limit(COMMON if "*" in allowed else allowed, denied)
    return Limit(tuple(tool for tool in asked.allowed if not asked.denies(tool)), denied)


def entries(value: Value) -> tuple[str, ...]:
    """The tools in a list, or in text that parts them with commas or spaces."""
    if isinstance(value, dict):
        raise InvalidSkillError("its tools are a mapping, instead of a list of names")
    if isinstance(value, str):
        return tuple(dict.fromkeys(_ENTRY.findall(value)))
    return tuple(dict.fromkeys(tool for item in value for tool in entries(item)))


def _bare(tool: str) -> str:
    return tool.partition("(")[0].strip().lower()
