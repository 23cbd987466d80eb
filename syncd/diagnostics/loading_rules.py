"""How agents load skills: which folders they search from the current one, and which skills they drop."""

import os
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from syncd.agents.detect import Agent
from syncd.agents.table import CLAUDE
from syncd.config.paths import Paths
from syncd.diagnostics.facts import Facts, Flaw, HumanFlag
from syncd.git.checkout import find_checkout, tracked_files
from syncd.util.problems import SyncdError

# nested: a project's, below the current folder.
Origin = Literal["enterprise", "personal", "project", "nested", "plugin"]
_CLAUDE_SKILLS = ".claude/skills"


class LoadingRules(Struct, frozen=True):
    """How one agent loads skills. The defaults stand for an agent that nobody measured."""

    drops: tuple[Flaw, ...] = ()
    human_flag: HumanFlag | None = None  # The one that it honours.
    goes_by_folder: bool = False  # A skill's name is its folder's, whatever the frontmatter says.
    depth: Literal["flat", "groups", "inside-skills"] = "flat"  # How far it searches a skills folder.
    lists_dotted: bool = False
    waits_for_paths: bool = False  # A skill with `paths` appears once a matching file is touched.
    store_first: bool = False  # The store beats its own folder.
    project_order: tuple[str, ...] = ()  # Strongest first. Of two folders of one kind, the nearer wins.
    cwd_only: tuple[str, ...] = ()  # Project folders that it does not look for in parents.
    stops_at_home: bool = False  # When it climbs outside a git checkout.
    project_commands: bool = False  # It takes the files directly in `.claude/commands` for skills.

    def reasons_to_drop(self, facts: Facts, folder_name: str) -> list[Flaw]:
        flaws = list(facts.flaws)
        if folder_name == "synced":
            flaws.append("reserved-folder")
        return [flaw for flaw in flaws if flaw in self.drops or flaw == "unreadable"]


MEASURED = {
    CLAUDE: LoadingRules(
        drops=("reserved-folder",),
        human_flag="frontmatter",
        goes_by_folder=True,
        lists_dotted=True,
        waits_for_paths=True,
        stops_at_home=True,
    ),
    "codex": LoadingRules(
        drops=("no-frontmatter", "no-description", "bom", "long-name", "not-utf8", "linked-file"),
        human_flag="openai.yaml",
        depth="inside-skills",
    ),
    "gemini-cli": LoadingRules(drops=("no-frontmatter", "no-name", "no-description"), store_first=True),
    "github-copilot": LoadingRules(
        drops=(
            "no-frontmatter",
            "unquoted-colon",
            "bad-yaml",
            "non-ascii-name",
            "long-name",
            "long-description",
        ),
        human_flag="frontmatter",
        depth="groups",
        project_order=(".github/skills", ".agents/skills", ".claude/skills"),
        stops_at_home=True,
        project_commands=True,
    ),
    "opencode": LoadingRules(
        drops=("no-frontmatter", "no-name", "no-description", "bad-yaml"),
        depth="inside-skills",
        lists_dotted=True,
    ),
    "pi": LoadingRules(
        drops=("no-frontmatter", "no-description", "unquoted-colon", "bad-yaml", "bom"),
        human_flag="frontmatter",
        depth="groups",
        project_order=(".pi/skills", ".agents/skills"),
        cwd_only=(".pi/skills",),
    ),
    "qwen-code": LoadingRules(
        drops=("no-frontmatter", "no-name", "no-description", "spaced-name"),
        human_flag="frontmatter",
        lists_dotted=True,
        waits_for_paths=True,
        project_order=(".qwen/skills", ".agents/skills"),
    ),
}


def loading_rules_of(agent_id: str) -> LoadingRules:
    return MEASURED.get(agent_id) or LoadingRules()


class StartFolder(Struct, frozen=True):
    """The current folder, in which an agent would be started."""

    paths: Paths
    cwd: str  # A real path.
    root: str  # Of the git checkout; empty outside one.

    @property
    def upwards(self) -> list[str]:
        """The current folder and its parents, as far as the checkout's root."""
        folders = [self.cwd]
        while folders[-1] not in (self.root, "/"):
            folders.append(os.path.dirname(folders[-1]))
        return folders

    def project_folders(self, agent: Agent) -> list[str]:
        """List the project's skills folders that an agent reads, strongest first."""
        subfolders = loading_rules_of(agent.id).project_order or agent.row.project.split()
        return [folder for subfolder in subfolders for folder in self.climb(agent, subfolder)]

    def climb(self, agent: Agent, subfolder: str) -> list[str]:
        """Find each `subfolder`, such as `.claude/skills`, that an agent sees going up. Nearest first."""
        rules, climbs = loading_rules_of(agent.id), agent.row.climbs
        if climbs == "never" or subfolder in rules.cwd_only or (climbs != "always" and not self.root):
            bases = [self.cwd]
        elif climbs:
            bases = self.upwards
        else:
            bases = list(dict.fromkeys((self.cwd, self.root)))
        home = os.path.realpath(self.paths.home)
        if rules.stops_at_home and home in bases:
            bases = bases[: bases.index(home)]
            if not subfolder.startswith(".claude/"):  # The home's `.claude` is personal, not a project's.
                bases.append(home)
        return [path for base in bases if os.path.isdir(path := os.path.join(base, subfolder))]

    def nested_folders(self) -> list[str]:
        """Find Claude Code's skills folders below the current one. Git knows where to look."""
        files = []
        if self.root:
            with suppress(SyncdError):
                patterns = (f"*/{_CLAUDE_SKILLS}", f"*/{_CLAUDE_SKILLS}/*")
                files = tracked_files(self.cwd, *patterns, untracked_too=True)
        bases = {path.partition(f"/{_CLAUDE_SKILLS}")[0] for path in files}
        return [os.path.join(self.cwd, base, _CLAUDE_SKILLS) for base in sorted(bases)]


def find_start_folder(paths: Paths) -> StartFolder:
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        cwd = os.path.realpath(paths.home)
    checkout = find_checkout(cwd)
    return StartFolder(paths, cwd, checkout.root if checkout else "")
