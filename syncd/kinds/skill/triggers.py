"""Every field, file and syntax that makes some agent act or read unasked. docs/powers.md has the evidence."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from syncd.content.files import MCP_JSON, OPENAI_YAML
from syncd.content.power import Power, PowerKind
from syncd.kinds.skill import mcp

# JavaScript's white space, which is not Python's.
SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
# Both agents fill these in first, with nothing where the person typed no argument.
_ARGUMENT = r"\$(?:\d++|(?:ARGUMENTS|[A-Za-z_]\w*+)(?:\[\d++\])?)"

_CODE_SPAN = re.compile(r"`[^`\n]++`")
_CLAUDE_COMMAND = re.compile(rf"(?<![^{SPACE}])!`([^`]++)`")
_CLAUDE_BLOCK = re.compile(r"```!(.*?)```", re.DOTALL)
_OPENCODE_COMMAND = re.compile(r"!(?:\$\d++|\$ARGUMENTS)*+`([^`]++)`")
# A shell runs what follows `-` (zsh) or `and` (fish), and finds no program in these other first words.
_NO_PROGRAM = "macros?|operator|only|before|after|when|without|is|are|means|marks|returns|the|that"
_IDLE_STATEMENT = re.compile(
    rf"(?:(?:-|and|or)(?:[ \t]++|$))*+(?:$|#|(?:[:,]|\d++\.|\*\*[\w:*]*+|{_NO_PROGRAM})(?:[ \t]|$))"
)
_OPENING_SYNTAX_ERROR = re.compile(r"\)|\(\w+\) +[a-z]|\(\w+\) *\|\s+\|")  # The last is a table's row.

_CLAUDE_REFERENCE = re.compile(
    rf"@(?<![^{SPACE}\u3001\u3002\uff01\uff1f]@)(?:\"([^\"]++)\"|([^{SPACE}#]++))", re.ASCII
)
_OPENCODE_REFERENCE = re.compile(rf"@(?<![\w`]@)(?:\.?[^{SPACE}`,.]++|\.)(?:\.[^{SPACE}`,.]++)*+", re.ASCII)
_KNOWN_FOLDER = re.compile(r"^\$\{CLAUDE_(?:SKILL_DIR|PROJECT_DIR|PLUGIN_ROOT)\}(?=/|$)")
# `@/components/button` is how a JavaScript project imports its own files.
_IMPORT_ALIAS = re.compile(r"/(?:$|(?:components|hooks|lib|pages|src|styles|types|utils)(?:/|$))")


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

    def powers(self, data: bytes) -> set[Power]:
        return {Power(self.kind, subject) for subject in self.find(data)}


class PluginEntry(Struct, frozen=True):
    """An entry at the top of a skill that makes a plugin of it."""

    name: str


def claude_commands(prompt: str) -> set[str]:
    """Find what Claude Code runs. Only a one-line code span protects, and no fence or HTML comment does."""
    if "!" not in prompt:  # One character is found many times faster than two.
        return set()
    commands = _CLAUDE_BLOCK.findall(prompt) if "```!" in prompt else []
    if "!`" in prompt:
        commands += _CLAUDE_COMMAND.findall(_CODE_SPAN.sub(_blank_unless_command, prompt))
    return {command.strip() for command in commands} - {""}


def opencode_commands(prompt: str) -> set[str]:
    """Find what OpenCode runs. After `#REF!` in backticks, that is even the prose up to the next one."""
    commands = {command.strip() for command in _OPENCODE_COMMAND.findall(prompt)} if "!" in prompt else ()
    return {command for command in commands if not _starts_no_program(command)}


def claude_references(prompt: str) -> set[str]:
    """Find the `@` paths that Claude Code reads, and that leave the skill and the project."""
    found = [
        match for text in _with_and_without_arguments(prompt) for match in _CLAUDE_REFERENCE.findall(text)
    ]
    return _outside([quoted.strip() or _to_last_word(bare) for quoted, bare in found])


def opencode_references(prompt: str) -> set[str]:
    """Find the `@` paths that OpenCode reads, and that leave the project."""
    texts = _with_and_without_arguments(prompt)
    return _outside([match[1:] for text in texts for match in _OPENCODE_REFERENCE.findall(text)])


def _blank_unless_command(span: re.Match[str]) -> str:
    return span[0] if span.string.endswith(("!", "`"), 0, span.start()) else "` `"


def _starts_no_program(command: str) -> bool:
    if _OPENING_SYNTAX_ERROR.match(command):
        return True
    statements = re.split(r"[\n;&|(){}]", command)
    return not re.search(r"[$<>\\]", command) and all(
        _IDLE_STATEMENT.match(statement.strip()) for statement in statements
    )


def _to_last_word(text: str) -> str:
    found = re.match(r".*\w", text, re.ASCII)
    return found[0] if found else ""


@lru_cache(1)  # Each agent's reading asks in turn.
def _with_and_without_arguments(prompt: str) -> set[str]:
    return {prompt, re.sub(_ARGUMENT, "", prompt)} if "@" in prompt else set()


def _outside(paths: list[str]) -> set[str]:
    return {path.rstrip(")]*:;!?") for path in paths if _leaves(path)}


def _leaves(path: str) -> bool:
    if re.search(r"[\"']", path.partition("#")[0].rpartition("/")[2]):
        return False  # The end of a string in a code sample, not a file's name.
    path = _KNOWN_FOLDER.sub(".", path)
    if path.partition("/")[0] == "~" or path.startswith("${CLAUDE_"):
        return True
    path = posixpath.normpath(path)
    return path.partition("/")[0] == ".." or (path.startswith("/") and not _IMPORT_ALIAS.match(path))


TRIGGERS: dict[str, list[Field | Syntax | Sidecar | PluginEntry]] = {
    "Claude Code": [
        Field("allowed-tools", PowerKind.TOOL),
        Field("hooks", PowerKind.HOOKS),
        Field("agent", PowerKind.SUBAGENT),
        Syntax("! commands", PowerKind.SHELL, claude_commands),
        Syntax("@ paths", PowerKind.REFERENCE, claude_references),
        PluginEntry(".claude-plugin"),
    ],
    "Codex": [Sidecar(OPENAI_YAML, PowerKind.MCP, mcp.in_openai_yaml)],
    "Gemini CLI": [],
    "OpenCode": [
        Syntax("! commands", PowerKind.SHELL, opencode_commands),
        Syntax("@ paths", PowerKind.REFERENCE, opencode_references),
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
