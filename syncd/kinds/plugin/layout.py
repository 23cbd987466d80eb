"""The `Bundler` for plugins: a stored plugin as each agent is to have it."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.agents.table import CLAUDE
from syncd.content.files import PLUGIN_MANIFEST, parents
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import folded
from syncd.kinds.manifests import HOOKS_JSON, SERVERS_JSON
from syncd.kinds.plugin import hooks, model, servers
from syncd.kinds.plugin.model import (
    Hook,
    Plugin,
    ReadFile,
    UntranslatableError,
    as_json,
)
from syncd.kinds.protocol import Layout
from syncd.util.files import read_bytes
from syncd.util.jsontext import Json
from syncd.util.problems import Problem, skill_problem
from syncd.util.text import some

# In an extension the plugin lies one level down, where the agent finds none of its skills or commands.
_WITHIN = "plugin"


class ExtensionFormat(Struct, frozen=True):
    manifest: str
    translate: Callable[[Hook, str], tuple[str, list[Json]]]
    has_defaults: bool  # Whether it reads `${NAME:-default}`.


EXTENSIONS = {
    "gemini-cli": ExtensionFormat("gemini-extension.json", hooks.for_gemini, has_defaults=True),
    "qwen-code": ExtensionFormat("qwen-extension.json", hooks.for_qwen, has_defaults=False),
}


def lay_out(agent: Agent, path: str, read: ReadFile, skills: Mapping[str, str]) -> Layout:
    """Lay out the copy at `path`. `skills` are the names of those to link, by their folders in the plugin."""
    links = skill_links(skills)
    if agent.id == CLAUDE:
        return Layout(links=links)
    try:
        plugin = model.parse(read)
    except InvalidSkillError as error:
        return Layout(is_needed=False, lacks=(f"anything to run: as you edited it, {error}",))
    if agent.id in EXTENSIONS:
        # Under the folder's name it cannot clash with an extension that the person installed.
        made = as_extension(replace(plugin, name=os.path.basename(path)), agent.id, f"{path}/{_WITHIN}")
        made = replace(made, within=_WITHIN)
    else:
        made = by_hand(plugin, agent.id, path)
    if not (plugin.hooks or plugin.servers):
        made = replace(made, lacks=("everything: it has only parts that Claude Code loads",))
    return replace(made, links=links)


def notes(
    name: str, layouts: Mapping[str, Layout], agents: Collection[Agent], *, in_project: bool
) -> Iterator[Problem]:

    lacking: dict[str, list[str]] = {}
    for agent in (agent for agent in agents if agent.id in layouts):
        for lack in dict.fromkeys(layouts[agent.id].lacks):
            lacking.setdefault(lack, []).append(agent.row.name)
        for command in layouts[agent.id].commands:
            message = f"{agent.row.name} takes an MCP server only by a command of its own."
            yield Problem("by-hand", message, f"Run `{command}`.", "note", name)
    for lack, names in lacking.items():
        message = f"<skill> reaches {', '.join(names)} without {lack}."
        yield skill_problem("plugin-lacks", message, "", "note", name)
    if in_project and CLAUDE in layouts and layouts[CLAUDE].links:
        message = f"Claude Code loads {name}, and so its skills, only where this project is trusted."
        remedy = "Accept its question about trust when you first start it here."
        yield Problem("plugin-lacks", message, remedy, "note", name)
    if without := some([agent.row.name for agent in agents if agent.id not in layouts], 8):
        place = "in a project" if in_project else "that syncd can use"
        remedy = "Gemini CLI and Qwen Code take them from a subscription at home." if in_project else ""
        message = f"In <skill>, the hooks and servers do not reach {without}: there is no place {place}."
        yield skill_problem("plugin-lacks", message, remedy, "note", name)


def as_extension(plugin: Plugin, agent: str, root: str) -> Layout:
    """Register the hooks and servers, and nothing else, of the plugin whose files lie at `root`."""
    dialect = EXTENSIONS[agent]
    events: Json = {}
    files: dict[str, bytes] = {}
    left_out = []
    for hook in plugin.hooks:
        try:
            event, entries = dialect.translate(hook, root)
        except UntranslatableError as error:
            left_out.append(f"its {hook.event} hook: {error}")
            continue
        events.setdefault(event, []).extend(entries)
        if hook.event in hooks.TOOL_EVENTS:
            files[hooks.RELAY] = read_bytes(f"{os.path.dirname(__file__)}/{hooks.RELAY}")
    served, lacks = servers.as_entries(plugin, root, has_defaults=dialect.has_defaults)
    version = str(plugin.manifest.get("version") or "0")
    manifest = {"name": plugin.name, "version": version, "mcpServers": served}
    files |= {dialect.manifest: as_json(manifest), HOOKS_JSON: as_json({"hooks": events})}
    written = files if events or served else {}
    return Layout(written=written, is_needed=bool(written), lacks=tuple(dict.fromkeys(left_out + lacks)))


def by_hand(plugin: Plugin, agent: str, root: str) -> Layout:
    """Have the person add the servers to an agent that loads no plugin from a folder.

    The servers come alone: installing the whole plugin would offer its skills a second time.
    """
    commands, lacks = servers.as_commands(plugin, root, agent)
    if plugin.hooks:
        lacks.insert(0, "its hooks: the agent has no command that adds them alone")
    return Layout(is_needed=bool(commands), lacks=tuple(lacks), commands=tuple(commands.values()))


def skill_links(skills: Mapping[str, str]) -> dict[str, str]:
    """Place each skill directly under `skills`, where Claude Code looks, and where scripts expect it.

    `skills` has their names by their folders in the plugin, and the result has them by their links.
    """
    placed = {f"skills/{name}": name for name in sorted(skills.values())}
    taken = set(map(folded, (PLUGIN_MANIFEST, HOOKS_JSON, SERVERS_JSON, *placed)))
    above_taken = {parent for path in taken for parent in parents(path)}
    for folder, name in sorted(skills.items()):
        path = folded(folder)
        if path and path not in above_taken and taken.isdisjoint([*parents(path), path]):
            if folder.rpartition("/")[0] == "skills":  # Two links there would be two skills.
                del placed[f"skills/{name}"]
                taken.discard(folded(f"skills/{name}"))
            placed[folder] = name
            taken.add(path)
            above_taken.update(parents(path))
    return placed
