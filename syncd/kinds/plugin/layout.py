"""The `Bundler` for plugins: a stored plugin as each agent is to have it."""

import os
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.agents.table import CLAUDE
from syncd.content.limits import InvalidSkillError
from syncd.kinds.plugin import by_hand, extension, folder, model
from syncd.kinds.plugin.model import ReadFile
from syncd.kinds.protocol import Layout
from syncd.util.problems import Problem
from syncd.util.text import some

# In an extension the plugin lies one level down, where the agent finds none of its skills or commands.
_WITHIN = "plugin"


def lay_out(agent: Agent, path: str, read: ReadFile, skills: Mapping[str, str]) -> Layout:
    """The folder at `path`. `skills` are the names of those to link, by their folders in the plugin."""
    links = folder.links(skills)
    if agent.id == CLAUDE:
        return Layout(links=links)
    try:
        plugin = model.parse(read)
    except InvalidSkillError as error:
        return Layout(is_needed=False, lacks=(f"anything to run: as you edited it, {error}",))
    if agent.id in extension.DIALECTS:
        # Under the folder's name it cannot clash with an extension that the person installed.
        made = extension.render(replace(plugin, name=os.path.basename(path)), agent.id, f"{path}/{_WITHIN}")
        made = replace(made, within=_WITHIN)
    else:
        made = by_hand.instructions(plugin, agent.id, path)
    if not (plugin.hooks or plugin.servers):
        made = replace(made, lacks=("everything: it has only parts that Claude Code loads",))
    return replace(made, links=links)


def notes(
    name: str, layouts: Mapping[str, Layout], agents: Collection[Agent], *, in_project: bool
) -> Iterator[Problem]:
    def note(message: str, remedy: str = "") -> Problem:
        return Problem("plugin-lacks", message, remedy, "note", name)

    lacking: dict[str, list[str]] = {}
    for agent in (agent for agent in agents if agent.id in layouts):
        for lack in dict.fromkeys(layouts[agent.id].lacks):
            lacking.setdefault(lack, []).append(agent.row.name)
        for command in layouts[agent.id].commands:
            message = f"{agent.row.name} takes an MCP server only by a command of its own."
            yield Problem("by-hand", message, f"Run `{command}`.", "note", name)
    for lack, names in lacking.items():
        yield note(f"{name} reaches {', '.join(names)} without {lack}.")
    if in_project and CLAUDE in layouts and layouts[CLAUDE].links:
        message = f"Claude Code loads {name}, and so its skills, only where this project is trusted."
        yield note(message, "Accept its question about trust when you first start it here.")
    if without := some([agent.row.name for agent in agents if agent.id not in layouts], 8):
        place = "in a project" if in_project else "that syncd can use"
        remedy = "Gemini CLI and Qwen Code take them from a subscription at home." if in_project else ""
        yield note(
            f"In {name}, the hooks and servers do not reach {without}: there is no place {place}.", remedy
        )
