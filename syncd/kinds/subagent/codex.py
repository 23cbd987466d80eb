"""Codex's dialect: TOML, with no way to limit tools."""

from syncd.kinds.subagent import rendering
from syncd.kinds.subagent.model import Subagent
from syncd.kinds.subagent.rendering import RefusedError, Rendered
from syncd.util.text import toml_string

BUILT_IN = ("default", "explorer", "worker")


def render(subagent: Subagent) -> Rendered:
    rendering.check_name(subagent, BUILT_IN)
    rendering.check_guards(subagent)
    if subagent.limit:
        raise RefusedError("its tools are limited, and the agent gives every subagent all tools")
    text = (
        f"name = {toml_string(subagent.name)}\n"
        f"description = {toml_string(subagent.description)}\n"
        f'developer_instructions = """\n{_lines(subagent.prompt)}\n"""\n'
    )
    return Rendered(f"{subagent.name}.toml", text.encode(), rendering.left_out(subagent))


def _lines(text: str) -> str:
    return "\n".join(toml_string(line)[1:-1] for line in text.split("\n"))
