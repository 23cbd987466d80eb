"""How each agent that has subagents spells one, and which it cannot take."""

from collections.abc import Callable

import yaml
from msgspec import Struct

from syncd.agents.table import CLAUDE, COPILOT
from syncd.content import yamltext
from syncd.content.yamltext import Value
from syncd.kinds.protocol import Generated
from syncd.kinds.subagent import rendering, tools
from syncd.kinds.subagent.model import Subagent
from syncd.kinds.subagent.rendering import RefusedError
from syncd.kinds.subagent.tools import Names
from syncd.util.text import toml_string

# In OpenCode a subagent's permissions override the person's own. To have a tool is not to be let off
# asking, so only looking is allowed outright, with OpenCode's own exception for secrets.
_UNASKED: dict[str, Value] = {
    "read": {"*": "allow", "*.env": "ask", "*.env.*": "ask"},
    "grep": "allow",
    "glob": "allow",
    "skill": "allow",
}
_SHORTEST_NAME, _LONGEST_NAME, _SHORTEST_PROMPT = 2, 50, 10  # In Qwen Code.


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
    if subagent.limit and dialect.mcp_tool:
        served = filter(None, map(tools.MCP_TOOL.fullmatch, subagent.limit.allowed))
        names |= {tool[0]: dialect.mcp_tool.format(*tool.groups()) for tool in served}
    try:
        if agent != CLAUDE:
            rendering.check_guards(subagent)
        data = dialect.write(subagent, names)
    except RefusedError as error:
        return Generated(refusal=str(error))
    left_out = () if agent == CLAUDE else rendering.left_out(subagent, names)
    return Generated(subagent.name + dialect.ending, data, left_out=left_out)


def _claude(subagent: Subagent, names: Names) -> bytes:
    """Claude Code gets every field as its author wrote it."""
    fields: dict[str, Value] = {
        key: list(tools.entries(subagent.fields[key]))
        for key in ("tools", "disallowedTools")
        if key in subagent.fields
    }
    rest = _other_fields(subagent.header, {"name", "description", *fields})
    if "---" in rest:
        raise RefusedError("its frontmatter holds `---`, where the agent would stop reading it")
    return rendering.markdown(subagent, fields, subagent.prompt, rest)


def _other_fields(header: str, written: set[str]) -> str:
    """The rest of the header. It goes through nodes, so that numbers and truths stay what they are."""
    root = yamltext.compose(header)
    pairs = [(key, value) for key, value in (root.value if root else []) if key.value not in written]
    return yamltext.in_block_style(yaml.MappingNode(root.tag, pairs)) if root and pairs else ""


def _codex(subagent: Subagent, names: Names) -> bytes:
    """Codex reads TOML, and has no way to limit tools."""
    if subagent.limit:
        raise RefusedError("its tools are limited, and the agent gives every subagent all tools")
    lines = "\n".join(toml_string(line)[1:-1] for line in subagent.prompt.split("\n"))
    return (
        f"name = {toml_string(subagent.name)}\n"
        f"description = {toml_string(subagent.description)}\n"
        f'developer_instructions = """\n{lines}\n"""\n'
    ).encode()


def _copilot(subagent: Subagent, names: Names) -> bytes:
    """Copilot CLI ignores `disallowedTools`."""
    if subagent.limit:
        rendering.check_joint_editing(subagent.limit)
    return rendering.with_tools(subagent, names, subagent.prompt)


def _gemini(subagent: Subagent, names: Names) -> bytes:
    """Gemini CLI drops a file that has any key or tool that it does not know."""
    if not subagent.name.isascii() or subagent.name.startswith("_"):
        raise RefusedError("the agent takes only ASCII names that do not start with `_`")
    return rendering.with_tools(subagent, names, rendering.without_placeholders(subagent.prompt))


def _opencode(subagent: Subagent, names: Names) -> bytes:
    """Claude Code's `tools` or `color` would stop OpenCode from starting."""
    fields: dict[str, Value] = {"mode": "subagent"}
    if limit := subagent.limit:
        rendering.check_joint_editing(limit)
        granted = {key: _UNASKED.get(key, "ask") for key in rendering.translate(limit, names)}
        fields["permission"] = {"*": "deny", "external_directory": "ask", **granted}  # The last match wins.
    return rendering.markdown(subagent, fields, subagent.prompt)


def _qwen(subagent: Subagent, names: Names) -> bytes:
    """Qwen Code has bounds of its own on a name and on instructions."""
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
    return rendering.with_tools(subagent, names, rendering.without_placeholders(subagent.prompt))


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
