"""Whether a power asks for no more than another. In doubt, it asks for more."""

import json
import re
from collections.abc import Set
from fnmatch import fnmatchcase

from syncd.content.power import Power, PowerKind

_GRANT = re.compile(r"(?s)([^()]+)(?:\((.*)\))?")
_FORMER_NAMES = {"Task": "Agent"}
# An exact grant may allow these where a pattern that matches its text does not.
_BEYOND_A_PATTERN = re.compile(
    r"[;&|`<>()\n\\]|\s-(exec|ok|delete|fprint|fls)|^(watch|setsid|ionice|flock)\b"
)


def uncovered(wanted: Set[Power], had: Set[Power]) -> set[Power]:
    """Those of the wanted powers that are more than a respelling or a part of one that was had."""
    grants = [power for power in had if power.kind in (PowerKind.TOOL, PowerKind.HOOKS)]
    return {power for power in wanted - had if not any(_covers(grant, power) for grant in grants)}


def _covers(wide: Power, narrow: Power) -> bool:
    if wide.kind != narrow.kind:
        return False
    if wide.kind == PowerKind.HOOKS:
        return _hooks(narrow.subject) <= _hooks(wide.subject)
    (tool, rule), (other_tool, other_rule) = _parsed(wide.subject), _parsed(narrow.subject)
    if tool != other_tool:
        is_whole_server = rule is None and tool.startswith("mcp__") and tool.count("__") == 1
        return is_whole_server and other_tool.startswith(f"{tool}__")
    if rule is None or rule == other_rule:
        return True
    if other_rule is None:
        return False
    if tool == "Bash":
        return _covers_command(rule, other_rule)
    is_folder = tool in ("Read", "Edit", "Write") and rule.endswith("/**") and rule != "/**"
    return is_folder and other_rule.startswith(rule.removesuffix("**")) and ".." not in other_rule


def _parsed(grant: str) -> tuple[str, str | None]:
    """A grant's tool and its rule, each in one spelling. With no rule, it is for every use of the tool."""
    found = _GRANT.fullmatch(grant)
    if not found:
        return grant, None
    tool, rule = _FORMER_NAMES.get(found[1], found[1]), found[2]
    if tool.startswith("mcp__") and tool.count("__") == 2:
        tool = tool.removesuffix("__*")
    if tool == "Bash" and rule == "*":
        return tool, None
    if tool == "Bash" and rule and re.search(r"\S:\*$", rule):
        prefix = rule.removesuffix(":*").replace("*", "\0")  # In this older form, no other is wild.
        return tool, f"{prefix} *"
    return tool, rule


def _covers_command(wide: str, narrow: str) -> bool:
    """Whether a Bash rule covers another: `git *` covers `git`, `git status` and `git add *`, not `git*`."""
    if _BEYOND_A_PATTERN.search(narrow):
        return False
    pattern = re.sub(r"[\[?]", r"[\g<0>]", wide)
    return fnmatchcase(narrow, pattern) or (wide.count("*") == 1 and wide == f"{narrow} *")


def _hooks(subject: str) -> set[str]:
    """Each hook by itself, with its event and matcher. Any other shape stands as one."""
    try:
        return {
            json.dumps([event, group | {"hooks": hook}], sort_keys=True)
            for event, groups in json.loads(subject).items()
            for group in _list(groups)
            for hook in _list(group.get("hooks", [None]))
        }
    except (ValueError, TypeError, AttributeError):
        return {subject}


def _list(value: object) -> list[dict[str, object]]:
    if not isinstance(value, list):
        raise TypeError
    return value
