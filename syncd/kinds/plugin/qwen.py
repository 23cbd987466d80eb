"""A hook in Qwen Code's dialect, which has Claude Code's events but its own tools."""

from syncd.kinds.plugin import hooks
from syncd.kinds.plugin.model import Hook, Json, UntranslatableError
from syncd.kinds.subagent.qwen import TOOLS

_EVENTS = (
    *hooks.TOOL_EVENTS,
    *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "StopFailure", "Notification"),
    *("SubagentStart", "SubagentStop", "PreCompact", "PostCompact"),
)
_LONGEST_TIMEOUT = 999  # Anything more is read as milliseconds.


def translate(hook: Hook, root: str) -> tuple[str, list[Json]]:
    """The event, and the entries under it. Raises UntranslatableError."""
    if hook.event not in _EVENTS:
        raise UntranslatableError("the agent has no such event")
    action = {
        "type": "command",
        "command": hooks.relayed(hook, root, "qwen-code"),
        "shell": "bash",
        "timeout": min(hooks.seconds(hook), _LONGEST_TIMEOUT),
        "async": bool(hook.action.get("async")),
    }
    matcher = hooks.tool_matcher(hook.matcher, TOOLS) if hook.event in hooks.TOOL_EVENTS else hook.matcher
    return hook.event, [{"matcher": matcher, "hooks": [action]}]
