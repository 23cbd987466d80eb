"""Needs as data, for catalogs and receipts. Every sync imports this, so it holds no patterns."""

from enum import StrEnum

from msgspec import Struct

SKILL_FOLDER = "${CLAUDE_SKILL_DIR}"
PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
PROJECT_ROOT = "$(git rev-parse --show-toplevel)"
SCRIPT_ENDINGS = (
    ".sh",
    ".bash",
    ".zsh",
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".rb",
    ".pl",
    ".php",
    ".ps1",
)


class Start(StrEnum):
    """Where a path starts from."""

    FILE = "file"  # The folder of the file that names it.
    FILE_OR_SKILL = "file-or-skill"  # That, or else the skill's folder, from which agents take such paths.
    SKILL = "skill"
    PLUGIN = "plugin"  # The text begins with the plugin's variable.
    HOOK = "hook"  # The same, in a hook of the frontmatter.
    MAYBE_PLUGIN = "maybe-plugin"  # Any path in a file that names the plugin's root alone.
    BARE = "bare"  # The plugin's root with no variable, as in a `scripts/run.py` that the skill lacks.
    INSTALLED = "installed"  # An agent's skills folder, as in `~/.claude/skills/NAME/bin`.
    QUALIFIED = "qualified"  # No path, but a subagent's or a skill's name, as in `plugin:worker`.
    CALLED = "called"  # The same after a slash, where it is a skill's.


class Reference(Struct, frozen=True, gc=False, order=True, array_like=True):
    start: Start
    text: str  # As written in Markdown. In a script, the path that its code works out.


class Mentions(Struct, frozen=True, omit_defaults=True):
    """What a skill names without a path."""

    commands: tuple[str, ...] = ()  # Each `/name`.
    subagents: tuple[str, ...] = ()  # Files in the repository.
    servers: tuple[str, ...] = ()


class Rewrite(Struct, frozen=True, gc=False, array_like=True):
    offset: int  # In characters of the text before any rewriting.
    old: str  # Empty where whole lines were added.
    new: str


class Reason(StrEnum):
    """Why a need is not met. Each completes "It lacks PATH: ..."."""

    EXCLUDED = "it is excluded"
    INVALID = "that is invalid"
    TOO_LARGE = "it is more than a skill may bring along"
    VERBATIM = "`verbatim` keeps the path to it from being rewritten"
    NOT_BESIDE = "a script names it, and only a plain folder can be installed beside a skill"
    RENAMED = "a script names that skill's folder, which is not installed under that name"
    UNSAFE = "its path is not safe to install, or to put in a command"
    NOT_A_FILE = "it is a submodule, a Git LFS pointer, or a link to no file"
    LFS = "it is a Git LFS pointer, not the file"
    IN_OUTER = "a script names it, and finds it only when run from the folder of the skill that holds both"
    LOCAL = "a local folder's skills are linked as they are, so an agent may not find it"
    DISABLED = "that is switched off"
    HELD = "that waits for `syncd approve`"
    REFUSED = "an agent that gets the skill does not get that subagent"
    TAKEN = "something else is installed under that name"
    LIMITED = "that is switched off for an agent that gets the skill"


class Lack(Struct, frozen=True, gc=False, order=True):
    path: str  # In the repository.
    reason: Reason


class Needs(Struct, frozen=True, omit_defaults=True):
    copies: dict[str, str] = {}  # Where each file that was brought into the skill lies in the repository.
    rewrites: dict[str, tuple[Rewrite, ...]] = {}  # By path in the skill. They follow the rest of adapting.
    skills: dict[str, str] = {}  # The installed name of each skill that a path leads to, by its folder.
    companions: dict[str, str] = {}  # The same, for each plain folder that a script expects beside it.
    lacks: tuple[Lack, ...] = ()
    called: tuple[str, ...] = ()  # The source's other skills that it names as `/name`.
    servers: tuple[str, ...] = ()  # The MCP servers whose tools it names, if its plugin has any.
