"""A hook in the dialects of Gemini CLI and Qwen Code: its event, command line, tools and timeout."""

import os
import re
import shlex

from syncd.content.needs import PLUGIN_ROOT
from syncd.kinds.plugin.model import Hook, UntranslatableError
from syncd.kinds.plugin.servers import check_variables
from syncd.kinds.subagent import tools
from syncd.util.jsontext import Json

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest")
_MATCH_ALL = ("", "*", ".*")
_CLAUDE_TIMEOUT = 600
RELAY = "relay.cjs"  # It lies beside the plugin's root.
# An agent may bring a Node that is not on the PATH. With none, status 2 keeps a guard from being skipped.
_FIND_NODE = (
    "node=$(command -v node || readlink /proc/$PPID/exe || ps -o comm= -p $PPID); "
    '[[ $node == */node ]] || { echo "This hook needs Node: put node on the PATH." >&2; exit 2; }'
)
_QWEN_EVENTS = (
    *TOOL_EVENTS,
    *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "StopFailure", "Notification"),
    *("SubagentStart", "SubagentStop", "PreCompact", "PostCompact"),
)
_LONGEST_TIMEOUT = 999  # Qwen Code reads anything more as milliseconds.
_GEMINI_EVENTS = {
    "SessionStart": "SessionStart",
    "SessionEnd": "SessionEnd",
    "UserPromptSubmit": "BeforeAgent",
    "Stop": "AfterAgent",
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "PreCompact": "PreCompress",
}
_GEMINI_TRIGGERS = {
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


def for_gemini(hook: Hook, root: str) -> tuple[str, list[Json]]:
    """Translate a hook into an event of Gemini CLI and the entries under it. Raises UntranslatableError."""
    if hook.event not in _GEMINI_EVENTS:
        raise UntranslatableError("the agent has no such event")
    if hook.action.get("async"):
        raise UntranslatableError("the agent cannot run a hook in the background")
    command = _relayed(hook, root, "gemini-cli")
    if hook.event in _GIVES_CONTEXT:
        command = _AS_CONTEXT.format(command=shlex.quote(command))
    label = f"{hook.event}: {hook.action['command']}"
    action = {"type": "command", "name": label, "command": command, "timeout": round(_seconds(hook) * 1000)}
    entries = [{"matcher": matcher, "hooks": [action]} for matcher in _gemini_matchers(hook)]
    return _GEMINI_EVENTS[hook.event], entries


def _gemini_matchers(hook: Hook) -> list[str]:
    if hook.event in TOOL_EVENTS:
        return [_tool_matcher(hook.matcher, tools.GEMINI)]
    if hook.matcher in _MATCH_ALL or hook.event not in _GEMINI_TRIGGERS:
        return [""]
    # A trigger is compared as a whole, so each takes an entry.
    wanted = _choices(hook.matcher)
    triggers = [trigger for trigger in _GEMINI_TRIGGERS[hook.event] if trigger in wanted]
    if not triggers:
        raise UntranslatableError("the agent has no such occasion")
    return triggers


def for_qwen(hook: Hook, root: str) -> tuple[str, list[Json]]:
    """Translate a hook for Qwen Code, which has Claude Code's events but its own tools."""
    if hook.event not in _QWEN_EVENTS:
        raise UntranslatableError("the agent has no such event")
    action = {
        "type": "command",
        "command": _relayed(hook, root, "qwen-code"),
        "shell": "bash",
        "timeout": min(_seconds(hook), _LONGEST_TIMEOUT),
        "async": bool(hook.action.get("async")),
    }
    matcher = _tool_matcher(hook.matcher, tools.QWEN) if hook.event in TOOL_EVENTS else hook.matcher
    return hook.event, [{"matcher": matcher, "hooks": [action]}]


def _command_line(hook: Hook, root: str) -> str:
    """A line for bash that runs the hook with the plugin's root in its variable."""
    action = hook.action
    command, args = action.get("command"), action.get("args")
    if action.get("type") != "command" or not isinstance(command, str):
        raise UntranslatableError("it is not a command")
    if action.get("shell", "bash") != "bash":
        raise UntranslatableError("it is not written for bash")
    for key in ("if", "asyncRewake"):
        if action.get(key):
            raise UntranslatableError(f"only Claude Code reads its `{key}`")
    check_variables(f"{command} {args}")
    if isinstance(args, list):
        command = shlex.join(str(word).replace(PLUGIN_ROOT, root) for word in (command, *args))
    # These spellings mean the same to a shell, and agents do not paste a path of their own over them.
    command = command.replace(PLUGIN_ROOT, "${CLAUDE_PLUGIN_ROOT:?}")
    command = re.sub(r"\$CLAUDE_PROJECT_DIR\b", "${CLAUDE_PROJECT_DIR}", command)
    return f"export CLAUDE_PLUGIN_ROOT={shlex.quote(root)}; {command}"


def _relayed(hook: Hook, root: str, agent: str) -> str:
    """As `_command_line`, but a tool hook runs through the relay, which speaks to it as Claude Code would."""
    command = _command_line(hook, root)
    if hook.event not in TOOL_EVENTS:
        return command
    arguments = shlex.join([f"{os.path.dirname(root)}/{RELAY}", agent, hook.event, command])
    return f'{_FIND_NODE}; "$node" {arguments}'


def _seconds(hook: Hook) -> float:
    timeout = hook.action.get("timeout")
    return timeout if isinstance(timeout, int | float) and timeout > 0 else _CLAUDE_TIMEOUT


def _choices(matcher: str) -> list[str]:
    """The names in a matcher such as `Edit|Write`. A stranger's regular expression is never run."""
    bare = re.sub(r"^\^?\((?:\?:)?(.*)\)\$?$", r"\1", matcher)
    names = [name.strip().removeprefix("^").removesuffix("$") for name in re.split("[|,]", bare)]
    if not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise UntranslatableError("its matcher is more than a list of names")
    return names


def _tool_matcher(matcher: str, own: tools.Names) -> str:
    """A matcher for the agent's own names of the same tools."""
    if matcher in _MATCH_ALL:
        return ""
    names = [own[name] for name in _choices(matcher) if name in own]
    if not names:
        raise UntranslatableError("the agent has none of the tools that it watches")
    return f"^({'|'.join(names)})$"
