"""What translating a hook takes in any agent: its command line, its tools and its timeout."""

import os
import re
import shlex
from collections.abc import Mapping

from syncd.kinds.plugin.model import ROOT_VARIABLE, Hook, UntranslatableError
from syncd.kinds.plugin.servers import check_variables

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest")
_ROOT = f"${{{ROOT_VARIABLE}}}"
_CLAUDE_TIMEOUT = 600
RELAY = "relay.cjs"  # It lies beside the plugin's root.


def command_line(hook: Hook, root: str) -> str:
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
        command = shlex.join(str(word).replace(_ROOT, root) for word in (command, *args))
    # These spellings mean the same to a shell, and agents do not paste a path of their own over them.
    command = command.replace(_ROOT, f"${{{ROOT_VARIABLE}:?}}")
    command = re.sub(r"\$CLAUDE_PROJECT_DIR\b", "${CLAUDE_PROJECT_DIR}", command)
    return f"export {ROOT_VARIABLE}={shlex.quote(root)}; {command}"


def relayed(hook: Hook, root: str, agent: str) -> str:
    """As `command_line`, but a tool hook runs through the relay, which speaks to it as Claude Code would."""
    command = command_line(hook, root)
    if hook.event not in TOOL_EVENTS:
        return command
    return shlex.join(["node", f"{os.path.dirname(root)}/{RELAY}", agent, hook.event, command])


def seconds(hook: Hook) -> float:
    timeout = hook.action.get("timeout")
    return timeout if isinstance(timeout, int | float) and timeout > 0 else _CLAUDE_TIMEOUT


def matches_all(matcher: str) -> bool:
    return matcher in ("", "*", ".*")


def choices(matcher: str) -> list[str]:
    """The names in a matcher such as `Edit|Write`. A stranger's regular expression is never run."""
    bare = re.sub(r"^\^?\((?:\?:)?(.*)\)\$?$", r"\1", matcher)
    names = [name.strip().removeprefix("^").removesuffix("$") for name in re.split("[|,]", bare)]
    if not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise UntranslatableError("its matcher is more than a list of names")
    return names


def tool_matcher(matcher: str, tools: Mapping[str, str]) -> str:
    """A matcher for the agent's own names of the same tools."""
    if matches_all(matcher):
        return ""
    names = [tools[name] for name in choices(matcher) if name in tools]
    if not names:
        raise UntranslatableError("the agent has none of the tools that it watches")
    return f"^({'|'.join(names)})$"
