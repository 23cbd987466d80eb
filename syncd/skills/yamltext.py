"""YAML from strangers: read as plain text values, within limits, and written so that every agent agrees."""

import re
from typing import TypeAlias

import yaml

from syncd.skills import limits
from syncd.skills.limits import InvalidSkillError

Value: TypeAlias = "str | list[Value] | dict[str, Value]"

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")}
_TOO_DEEP = f"its YAML is nested more than {limits.YAML_DEPTH} levels deep"
# Plain scalars that YAML 1.1 or 1.2 reads as something other than text.
_NOT_TEXT = re.compile(
    r"(?i)|~|=|<<|null|true|false|yes|no|on|off|[-+]?\.(inf|nan)|[-+]?\.?\d[\d_.:]*(e[-+]?\d+)?"
    r"|[-+]?0[xob][\da-f_]+|\d{4}-\d\d-\d\d([t ][\d:.+z -]+)?"
)


def compose(text: str) -> yaml.MappingNode | None:
    """The mapping that the text holds, or None if a strict parser would not find one."""
    try:
        root = yaml.compose(text, Loader=_LOADER)
    except RecursionError:
        raise InvalidSkillError(_TOO_DEEP) from None
    except (yaml.YAMLError, ValueError) as error:
        if getattr(error, "problem", None) == "exceeded maximum nesting depth":  # libyaml's own limit.
            raise InvalidSkillError(_TOO_DEEP) from None
        return None
    return root if isinstance(root, yaml.MappingNode) else None


def read_mapping(text: str, *, strict: bool = True) -> dict[str, Value] | None:
    """Unless `strict`, tags are ignored and the last of a repeated key counts."""
    root = compose(text)
    try:
        value = _Reader(len(text), strict).read(root, 0) if root else None
    except _NotStrictError:
        return None
    return value if isinstance(value, dict) else None


def is_unquoted(text: str, key: str) -> bool:
    """Whether a key's value is a bare word, which a parser may take for a number, a date or a truth."""
    root = compose(text)
    values = [value for name, value in (root.value if root else []) if name.value == key]
    return any(isinstance(value, yaml.ScalarNode) and not value.style for value in values)


def is_true(value: "Value | None") -> bool:
    return isinstance(value, str) and value.lower() in ("true", "yes", "on")


def is_false(value: "Value | None") -> bool:
    return isinstance(value, str) and value.lower() in ("false", "no", "off")


def needs_quotes(text: str) -> bool:
    return bool(_NOT_TEXT.fullmatch(text))


def quoted(text: str) -> str:
    scalar = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**9).rstrip("\n")
    return scalar.replace("---", r"--\x2d")  # Claude Code would end the frontmatter there.


def in_block_style(root: yaml.MappingNode, changes: str = "") -> str:
    """The same mapping with each key at the start of a line, and with `changes`, a mapping, laid over it.

    Aliases are written out, so the mapping has to have passed `read_mapping`.
    """
    merged = _overlaid(root, compose(changes) or yaml.MappingNode(root.tag, []))
    return str(yaml.serialize(_in_blocks(merged), Dumper=yaml.BaseDumper, allow_unicode=True, width=10**9))


def _overlaid(old: yaml.Node | None, new: yaml.Node) -> yaml.Node:
    if not isinstance(old, yaml.MappingNode) or not isinstance(new, yaml.MappingNode):
        return new
    pairs = {key.value: (key, value) for key, value in old.value}
    for key, value in new.value:
        pairs[key.value] = (key, _overlaid(pairs[key.value][1] if key.value in pairs else None, value))
    return yaml.MappingNode(old.tag, list(pairs.values()))


def _in_blocks(node: yaml.Node) -> yaml.Node:
    if isinstance(node, yaml.ScalarNode):
        return yaml.ScalarNode(node.tag, node.value, style='"' if node.style or "\n" in node.value else None)
    if isinstance(node, yaml.SequenceNode):
        return yaml.SequenceNode(node.tag, [_in_blocks(item) for item in node.value])
    return yaml.MappingNode(node.tag, [(_in_blocks(key), _in_blocks(value)) for key, value in node.value])


class _NotStrictError(Exception):
    """A repeated key, an unknown tag or a bad merge: some agents' parsers refuse the whole file."""


class _Reader:
    def __init__(self, size: int, strict: bool) -> None:
        # In proportion to the text, so that reading a file piece by piece is bounded too.
        self._room = 100 + limits.YAML_GROWTH * size
        self._strict = strict

    def read(self, node: yaml.Node, depth: int) -> Value:
        self._room -= 1 + len(node.value)
        if self._room < 0:
            raise InvalidSkillError("its YAML aliases expand far beyond the size of the file")
        if depth > limits.YAML_DEPTH:
            raise InvalidSkillError(_TOO_DEEP)
        if self._strict and node.tag not in _STANDARD_TAGS:
            raise _NotStrictError
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, depth + 1) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return str(node.value)
        mapping: dict[str, Value] = {}
        for key_node, value_node in node.value:
            key = self.read(key_node, depth + 1)
            value = self.read(value_node, depth + 1)
            bad_merge = key == "<<" and not key_node.style and not _is_mergeable(value)
            if self._strict and (not isinstance(key, str) or key in mapping or bad_merge):
                raise _NotStrictError
            mapping[str(key)] = value
        return mapping


def _is_mergeable(value: Value) -> bool:
    return all(isinstance(item, dict) for item in (value if isinstance(value, list) else [value]))
