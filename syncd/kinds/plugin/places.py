"""Where each agent takes a plugin. Every command loads this much."""

from syncd.agents.table import CLAUDE, AgentRow

# In a home, and in a project. The last two load nothing from there, but a server has to run from somewhere.
_FOLDERS = {
    CLAUDE: ("~/.claude/skills", ".claude/skills"),
    "gemini-cli": ("~/.gemini/extensions", ""),
    "qwen-code": ("~/.qwen/extensions", ""),
    "codex": ("~/.codex/syncd-plugins", ""),
    "github-copilot": ("~/.copilot/syncd-plugins", ""),
}


def folders(row: AgentRow) -> tuple[str, str]:
    return _FOLDERS.get(row.id, ("", ""))
