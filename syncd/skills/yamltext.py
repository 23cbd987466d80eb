"""YAML from strangers: read as plain text values, within limits, and written so that every agent agrees."""

import re
from typing import TypeAlias

import yaml

from syncd.skills import limits
from syncd.skills.limits import InvalidSkillError

Value: TypeAlias = "str | list[Value] | dict[str, Value]"

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")}
# Plain scalars that YAML 1.1 or 1.2 reads as something other than text.
_NOT_TEXT = re.compile(
    r"(?i)|~|null|true|false|yes|no|on|off|[-+]?\.(inf|nan)|[-+]?\.?\d[\d_.:]*(e[-+]?\d+)?"
    r"|0[xob][\da-f_]+|\d{4}-\d\d-\d\d([t ][\d:.+z -]+)?"
)


def compose(text: str) -> yaml.MappingNode | None:
    """The mapping that the text holds, or None if a strict parser would not find one."""
    try:
        root = yaml.compose(text, Loader=_LOADER)
    except (yaml.YAMLError, RecursionError, ValueError):
        return None
    return root if isinstance(root, yaml.MappingNode) else None


def read_mapping(text: str) -> dict[str, Value] | None:
    root = compose(text)
    try:
        value = _Reader().read(root, 0) if root else None
    except _NotStrictError:
        return None
    return value if isinstance(value, dict) else None


def is_true(value: "Value | None") -> bool:
    return isinstance(value, str) and value.lower() in ("true", "yes", "on")


def is_false(value: "Value | None") -> bool:
    return isinstance(value, str) and value.lower() in ("false", "no", "off")


def needs_quotes(text: str) -> bool:
    return bool(_NOT_TEXT.fullmatch(text))


def quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**9).rstrip("\n")


def in_block_style(root: yaml.MappingNode) -> str:
    """The same mapping with each key at the start of a line."""
    return str(yaml.dump(_Reader().read(root, 0), Dumper=_PlainDumper, allow_unicode=True, sort_keys=False))


class _PlainDumper(yaml.SafeDumper):
    """Writes `true` and `1` back unquoted, since they were read as text."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


class _NotStrictError(Exception):
    """A repeated key or an unknown tag: some agents' parsers refuse the whole file."""


class _Reader:
    def __init__(self) -> None:
        self._room = 4 * limits.FRONTMATTER_BYTES

    def read(self, node: yaml.Node, depth: int) -> Value:
        self._room -= 1 + len(node.value)
        if self._room < 0:
            raise InvalidSkillError("its YAML aliases expand far beyond the size of the file")
        if depth > limits.YAML_DEPTH:
            raise InvalidSkillError(f"its YAML is nested more than {limits.YAML_DEPTH} levels deep")
        if node.tag not in _STANDARD_TAGS:
            raise _NotStrictError
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, depth + 1) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return str(node.value)
        mapping: dict[str, Value] = {}
        for key_node, value_node in node.value:
            key = self.read(key_node, depth + 1)
            if not isinstance(key, str) or key in mapping:
                raise _NotStrictError
            mapping[key] = self.read(value_node, depth + 1)
        return mapping
