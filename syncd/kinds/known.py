"""The kinds that syncd has. The pass takes only the lists at the end, and names none of them."""

from syncd.agents.table import CLAUDE
from syncd.content.files import OPENAI_YAML, PLUGIN_MANIFEST, SKILL_MD, SUBAGENT_MD
from syncd.kinds.protocol import Bundler, Bundling, Generated, Handler, Kind

# Where each agent takes a plugin, in a home and in a project.
# The last two load nothing from there, but a server has to run from somewhere.
_PLUGIN_FOLDERS = {
    CLAUDE: ("~/.claude/skills", ".claude/skills"),
    "gemini-cli": ("~/.gemini/extensions", ""),
    "qwen-code": ("~/.qwen/extensions", ""),
    "codex": ("~/.codex/syncd-plugins", ""),
    "github-copilot": ("~/.copilot/syncd-plugins", ""),
}


def _skill_handler() -> Handler:
    from syncd.kinds.skill import handler  # It brings in the YAML parser.

    return handler.SkillHandler()


def _paths_out_of_skill(folder: str) -> set[str]:
    from syncd.kinds.skill.needs import on_disk  # Its patterns are slow to compile.

    return on_disk.paths_out_of(folder)


def _plugin_handler() -> Handler:
    from syncd.kinds.plugin import handler

    return handler.PluginHandler()


def _subagent_handler() -> Handler:
    from syncd.kinds.subagent import handler

    return handler.SubagentHandler()


def _plugin_bundler() -> Bundler:
    from syncd.kinds.plugin import layout

    return layout


def _subagent_file(agent_id: str, name: str, marker: bytes, folder: str) -> Generated:
    from syncd.kinds.subagent import handler

    return handler.generate(agent_id, name, marker, folder)


SKILLS = Kind(
    "skill",
    SKILL_MD,
    _skill_handler,
    (SKILL_MD, OPENAI_YAML),
    (".agents/skills", ".claude/skills"),
    paths_out_of=_paths_out_of_skill,
)
PLUGINS = Kind(
    "plugin",
    PLUGIN_MANIFEST,
    _plugin_handler,
    parts=("hooks", "mcp"),
    agent_paths=lambda row: _PLUGIN_FOLDERS.get(row.id, ("", "")),
    bundling=Bundling(_plugin_bundler, CLAUDE, "skills"),
)
SUBAGENTS = Kind(
    "subagent",
    SUBAGENT_MD,
    _subagent_handler,
    parts=("subagents",),
    comes_unasked=True,
    agent_paths=lambda row: (row.subagents, row.project_subagents),
    generate=_subagent_file,
)
OTHER_KINDS: tuple[Kind, ...] = (PLUGINS, SUBAGENTS)  # Each has a site only where it is in use.
KINDS = (SKILLS, *OTHER_KINDS)
BUNDLE_KINDS = {kind: kind.bundling for kind in KINDS if kind.bundling}
