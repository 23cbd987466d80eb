"""What the dialects share: the checks that end in a refusal, and Markdown."""

import re
from collections.abc import Mapping

from syncd.content.yamltext import Value, quoted
from syncd.kinds.subagent.model import Subagent
from syncd.kinds.subagent.tools import Limit, Names
from syncd.util.text import some

_PLACEHOLDER = re.compile(r"\$(?=\{\w+\})")
_NOT_CARRIED = ("hooks", "mcpServers", "permissionMode", "skills", "memory", "maxTurns")


class RefusedError(Exception):
    """Why an agent does not get a subagent. The message completes "Codex does not get it: ..."."""


def check_guards(subagent: Subagent) -> None:
    """Refuse a subagent that is kept in bounds by something that only Claude Code has."""
    if "PreToolUse" in str(subagent.fields.get("hooks")):
        raise RefusedError("it has a hook that checks its use of tools, which only Claude Code would run")
    if subagent.fields.get("isolation"):
        raise RefusedError("it is meant to work in a copy of the repository, which only Claude Code makes")


def translate(limit: Limit, names: Names) -> list[str]:
    """The agent's names for the allowed tools. A tool that it lacks, or a pattern, grants nothing."""
    granted = list(dict.fromkeys(names[tool] for tool in limit.allowed if tool in names))
    if limit.allowed and not granted:
        raise RefusedError(f"the agent has none of its tools ({some(limit.allowed)})")
    return granted


def check_joint_editing(limit: Limit) -> None:
    """For an agent that grants Edit and Write as one. Write can make any edit, but not the reverse."""
    if "Edit" in limit.allowed and "Write" not in limit.allowed:
        raise RefusedError("it may use Edit but not Write, and the agent grants only both")
    if "Write" in limit.allowed and limit.denies("Edit"):
        raise RefusedError("it may use Write but not Edit, and the agent grants only both")


def left_out(subagent: Subagent, names: Names) -> tuple[str, ...]:
    tools = [tool for tool in subagent.limit.allowed if tool not in names] if subagent.limit else []
    return (*tools, *(key for key in _NOT_CARRIED if subagent.fields.get(key)))


def without_placeholders(prompt: str) -> str:
    """Escape each `${word}`. Gemini CLI and Qwen Code start no subagent that has one without a value."""
    return _PLACEHOLDER.sub(r"$\\", prompt)


def with_tools(subagent: Subagent, names: Names, prompt: str) -> bytes:
    """Markdown that lists the allowed tools by the agent's `names`, if they are limited."""
    return markdown(
        subagent, {"tools": [*translate(subagent.limit, names)]} if subagent.limit else {}, prompt
    )


def markdown(subagent: Subagent, fields: Mapping[str, Value], prompt: str, more_yaml: str = "") -> bytes:
    pairs = {"name": subagent.name, "description": subagent.description, **fields}
    header = "".join(f"{key}: {_inline(value)}\n" for key, value in pairs.items())
    return f"---\n{header}{more_yaml}---\n\n{prompt}\n".encode()


def _inline(value: Value) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return "{" + ", ".join(f"{quoted(key)}: {_inline(item)}" for key, item in value.items()) + "}"
