"""A hook in Gemini CLI's dialect."""

import shlex

from syncd.kinds.plugin import hooks
from syncd.kinds.plugin.model import Hook, Json, UntranslatableError
from syncd.kinds.subagent.gemini import TOOLS

_EVENTS = {
    "SessionStart": "SessionStart",
    "SessionEnd": "SessionEnd",
    "UserPromptSubmit": "BeforeAgent",
    "Stop": "AfterAgent",
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "PreCompact": "PreCompress",
}
_TRIGGERS = {
    "SessionStart": ("startup", "resume", "clear"),
    "SessionEnd": ("clear", "logout", "prompt_input_exit", "other"),
    "PreCompact": ("auto", "manual"),
}
# Claude Code gives the model the plain text that these print. Gemini CLI takes it only as JSON.
_GIVES_CONTEXT = ("SessionStart", "UserPromptSubmit")
_AS_CONTEXT = r"""said=$(bash -c {command}) || {{ status=$?; printf %s "$said"; exit $status; }}
if [[ $said =~ ^[[:space:]]*(\{{|$) ]]; then printf %s "$said"; exit; fi
printf '{{"hookSpecificOutput":{{"additionalContext":"'
printf '%s\n' "$said" | tr '\t' ' ' | tr -d '\000-\011\013-\037' | sed 's/[\\"]/\\&/g; s/$/\\n/' | tr -d '\n'
printf '"}}}}'"""


def translate(hook: Hook, root: str) -> tuple[str, list[Json]]:
    """The event, and the entries under it. Raises UntranslatableError."""
    if hook.event not in _EVENTS:
        raise UntranslatableError("the agent has no such event")
    if hook.action.get("async"):
        raise UntranslatableError("the agent cannot run a hook in the background")
    command = hooks.relayed(hook, root, "gemini-cli")
    if hook.event in _GIVES_CONTEXT:
        command = _AS_CONTEXT.format(command=shlex.quote(command))
    label = f"{hook.event}: {hook.action['command']}"
    action = {
        "type": "command",
        "name": label,
        "command": command,
        "timeout": round(hooks.seconds(hook) * 1000),
    }
    return _EVENTS[hook.event], [{"matcher": matcher, "hooks": [action]} for matcher in _matchers(hook)]


def _matchers(hook: Hook) -> list[str]:
    if hook.event in hooks.TOOL_EVENTS:
        return [hooks.tool_matcher(hook.matcher, TOOLS)]
    if hooks.matches_all(hook.matcher) or hook.event not in _TRIGGERS:
        return [""]
    # A trigger is compared as a whole, so each takes an entry.
    wanted = hooks.choices(hook.matcher)
    triggers = [trigger for trigger in _TRIGGERS[hook.event] if trigger in wanted]
    if not triggers:
        raise UntranslatableError("the agent has no such occasion")
    return triggers
