"""How each agent that has subagents spells one, and which it cannot take."""

import re
from collections.abc import Callable, Mapping

import yaml
from msgspec import Struct

from syncd.agents.table import CLAUDE, COPILOT
from syncd.content import yamltext
from syncd.content.yamltext import Value, quoted
from syncd.kinds.protocol import Generated
from syncd.kinds.subagent import tools
from syncd.kinds.subagent.model import Subagent
from syncd.kinds.subagent.tools import Limit, Names
from syncd.util.text import some, toml_string

# In OpenCode a subagent's permissions override the person's own. To have a tool is not to be let off
# asking, so only looking is allowed outright, with OpenCode's own exception for secrets.
_UNASKED: dict[str, Value] = {
    "read": {"*": "allow", "*.env": "ask", "*.env.*": "ask"},
    "grep": "allow",
    "glob": "allow",
    "skill": "allow",
}
_SHORTEST_NAME, _LONGEST_NAME, _SHORTEST_PROMPT = 2, 50, 10  # In Qwen Code.
_PLACEHOLDER = re.compile(r"\$(?=\{\w+\})")
_NOT_CARRIED = ("hooks", "mcpServers", "permissionMode", "skills", "memory", "maxTurns")


class RefusedError(Exception):
    """Why an agent does not get a subagent. The message completes "Codex does not get it: ..."."""


class Dialect(Struct, frozen=True):
    write: Callable[[Subagent, Names], bytes]  # Raises RefusedError.
    reserved: str  # The names that the agent keeps for itself, parted by spaces.
    tools: Names = {}
    mcp_tool: str = ""  # How it spells a server and its tool, if a subagent can be given one.
    ending: str = ".md"


def render(subagent: Subagent, agent: str) -> Generated:
    """The file for an agent's folder of subagents, or why the agent gets none."""
    dialect = DIALECTS[agent]
    if subagent.name in dialect.reserved.split():
        return Generated(refusal=f"the name `{subagent.name}` is one of the agent's own")
    names = dict(dialect.tools)
    allowed = subagent.limit.allowed if subagent.limit else ()
    if dialect.mcp_tool:
        served = filter(None, map(tools.MCP_TOOL.fullmatch, allowed))
        names |= {tool[0]: dialect.mcp_tool.format(*tool.groups()) for tool in served}
    try:
        if agent != CLAUDE:
            _check_guards(subagent)
        data = dialect.write(subagent, names)
    except RefusedError as error:
        return Generated(refusal=str(error))
    left_out = [tool for tool in allowed if tool not in names]
    left_out += [key for key in _NOT_CARRIED if subagent.fields.get(key)]
    return Generated(
        subagent.name + dialect.ending, data, left_out=() if agent == CLAUDE else tuple(left_out)
    )


def _claude(subagent: Subagent, names: Names) -> bytes:
    """Write it for Claude Code, with every field as its author wrote it."""
    fields: dict[str, Value] = {
        key: list(tools.entries(subagent.fields[key]))
        for key in ("tools", "disallowedTools")
        if key in subagent.fields
    }
    rest = _other_fields(subagent.header, {"name", "description", *fields})
    if "---" in rest:
        raise RefusedError("its frontmatter holds `---`, where the agent would stop reading it")
    return _markdown(subagent, fields, subagent.prompt, rest)


def _other_fields(header: str, written: set[str]) -> str:
    """The rest of the header. It goes through nodes, so that numbers and truths stay what they are."""
    root = yamltext.compose(header)
    pairs = [(key, value) for key, value in (root.value if root else []) if key.value not in written]
    return yamltext.in_block_style(yaml.MappingNode(root.tag, pairs)) if root and pairs else ""


def _codex(subagent: Subagent, names: Names) -> bytes:
    """Write it for Codex, which reads TOML and has no way to limit tools."""
    if subagent.limit:
        raise RefusedError("its tools are limited, and the agent gives every subagent all tools")
    lines = "\n".join(toml_string(line)[1:-1] for line in subagent.prompt.split("\n"))
    return (
        f"name = {toml_string(subagent.name)}\n"
        f"description = {toml_string(subagent.description)}\n"
        f'developer_instructions = """\n{lines}\n"""\n'
    ).encode()


def _copilot(subagent: Subagent, names: Names) -> bytes:
    """Write it for Copilot CLI, which ignores `disallowedTools`."""
    if subagent.limit:
        _check_joint_editing(subagent.limit)
    return _with_tools(subagent, names, subagent.prompt)


def _gemini(subagent: Subagent, names: Names) -> bytes:
    """Write it for Gemini CLI, which drops a file that has any key or tool that it does not know."""
    if not subagent.name.isascii() or subagent.name.startswith("_"):
        raise RefusedError("the agent takes only ASCII names that do not start with `_`")
    return _with_tools(subagent, names, _without_placeholders(subagent.prompt))


def _opencode(subagent: Subagent, names: Names) -> bytes:
    """Write it for OpenCode, which Claude Code's `tools` or `color` would stop from starting."""
    fields: dict[str, Value] = {"mode": "subagent"}
    if limit := subagent.limit:
        _check_joint_editing(limit)
        granted = {key: _UNASKED.get(key, "ask") for key in _translate(limit, names)}
        fields["permission"] = {"*": "deny", "external_directory": "ask", **granted}  # The last match wins.
    return _markdown(subagent, fields, subagent.prompt)


def _qwen(subagent: Subagent, names: Names) -> bytes:
    """Write it for Qwen Code, which has bounds of its own on a name and on instructions."""
    name = subagent.name
    is_plain = name == name.strip("_") and name.replace("-", "").replace("_", "").isalnum()
    if not is_plain or not _SHORTEST_NAME <= len(name) <= _LONGEST_NAME:
        raise RefusedError(
            f"the agent takes only names of {_SHORTEST_NAME} to {_LONGEST_NAME} letters and digits"
        )
    if len(subagent.prompt) < _SHORTEST_PROMPT:
        raise RefusedError(f"the agent needs instructions of at least {_SHORTEST_PROMPT} characters")
    if subagent.limit and not subagent.limit.allowed:
        raise RefusedError("it may use no tool, and the agent takes an empty list for all tools")
    return _with_tools(subagent, names, _without_placeholders(subagent.prompt))


def _check_guards(subagent: Subagent) -> None:
    """Refuse a subagent that is kept in bounds by something that only Claude Code has."""
    if "PreToolUse" in str(subagent.fields.get("hooks")):
        raise RefusedError("it has a hook that checks its use of tools, which only Claude Code would run")
    if subagent.fields.get("isolation"):
        raise RefusedError("it is meant to work in a copy of the repository, which only Claude Code makes")


def _translate(limit: Limit, names: Names) -> list[str]:
    """The agent's names for the allowed tools. A tool that it lacks, or a pattern, grants nothing."""
    granted = list(dict.fromkeys(names[tool] for tool in limit.allowed if tool in names))
    if limit.allowed and not granted:
        raise RefusedError(f"the agent has none of its tools ({some(limit.allowed)})")
    return granted


def _check_joint_editing(limit: Limit) -> None:
    """Refuse a limit that parts Edit and Write. Write can make any edit, but not the reverse."""
    if "Edit" in limit.allowed and "Write" not in limit.allowed:
        raise RefusedError("it may use Edit but not Write, and the agent grants only both")
    if "Write" in limit.allowed and limit.denies("Edit"):
        raise RefusedError("it may use Write but not Edit, and the agent grants only both")


def _without_placeholders(prompt: str) -> str:
    """Escape each `${word}`. Gemini CLI and Qwen Code start no subagent that has one without a value."""
    return _PLACEHOLDER.sub(r"$\\", prompt)


def _with_tools(subagent: Subagent, names: Names, prompt: str) -> bytes:
    """Markdown that lists the allowed tools by the agent's `names`, if they are limited."""
    return _markdown(
        subagent, {"tools": [*_translate(subagent.limit, names)]} if subagent.limit else {}, prompt
    )


def _markdown(subagent: Subagent, fields: Mapping[str, Value], prompt: str, more_yaml: str = "") -> bytes:
    pairs = {"name": subagent.name, "description": subagent.description, **fields}
    header = "".join(f"{key}: {_inline(value)}\n" for key, value in pairs.items())
    return f"---\n{header}{more_yaml}---\n\n{prompt}\n".encode()


def _inline(value: Value) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return "{" + ", ".join(f"{quoted(key)}: {_inline(item)}" for key, item in value.items()) + "}"


# By the agent's id in the agent table.
DIALECTS = {
    CLAUDE: Dialect(_claude, "claude claude-code-guide explore fork general-purpose plan statusline-setup"),
    "codex": Dialect(_codex, "default explorer worker", ending=".toml"),
    "gemini-cli": Dialect(
        _gemini, "browser_agent cli_help codebase_investigator generalist", tools.GEMINI, "mcp_{}_{}"
    ),
    COPILOT: Dialect(
        _copilot,
        "code-review explore general-purpose research rubber-duck security-review task",
        tools.COPILOT,
        ending=".agent.md",
    ),
    "opencode": Dialect(
        _opencode, "build compaction explore general plan scout summary title", tools.OPENCODE
    ),
    "qwen-code": Dialect(
        _qwen,
        "claude-code codex explore fork general-purpose review-agent statusline-setup "
        "config default main model self system tool user",
        tools.QWEN,
        "mcp__{}__{}",
    ),
}
