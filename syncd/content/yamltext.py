"""YAML from strangers: read as plain text values, within limits, and written so that every agent agrees."""

import re
from typing import TypeAlias

import yaml

from syncd.content import limits
from syncd.content.limits import InvalidSkillError
from syncd.util.jsontext import as_list

Value: TypeAlias = "str | list[Value] | dict[str, Value]"

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAGS = {
    yaml.ScalarNode: "tag:yaml.org,2002:str",
    yaml.SequenceNode: "tag:yaml.org,2002:seq",
    yaml.MappingNode: "tag:yaml.org,2002:map",
}
_TOO_DEEP = f"its YAML is nested more than {limits.YAML_DEPTH} levels deep"
_QUOTE_OR_BRACKET = re.compile(r"""["'\[{]""")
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
    """Read a YAML mapping, or give None. Unless `strict`, tags are ignored and a key may repeat."""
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


def is_loose(text: str) -> bool:
    """Whether text that passed `read_mapping` takes a liberty that libyaml allows and YAML 1.2 does not."""
    if re.search(r"\r(?!\n)|[\x85\u2028\u2029]", text):  # Only libyaml breaks a line at these.
        return True
    root = compose(text) if _QUOTE_OR_BRACKET.search(text) else None
    return root is not None and _is_under_indented(root, text.split("\n"))


def _is_under_indented(node: yaml.Node, lines: list[str]) -> bool:
    """Whether quotes or brackets run on to a line that is not indented."""
    if isinstance(node, yaml.SequenceNode):
        return any(_is_under_indented(item, lines) for item in node.value)
    if not isinstance(node, yaml.MappingNode) or node.flow_style:
        return False
    for key, value in node.value:
        if getattr(value, "flow_style", False) or getattr(value, "style", None) in ("'", '"'):
            further = lines[key.start_mark.line + 1 : value.end_mark.line + 1]
            margins = (line[: key.start_mark.column + 1] for line in further)
            if any(margin.strip(" \r") not in ("", "]", "}") for margin in margins):
                return True
        elif _is_under_indented(value, lines):
            return True
    return False


def is_true(value: "Value | None") -> bool:
    return isinstance(value, str) and value.lower() in ("true", "yes", "on")


def is_false(value: "Value | None") -> bool:
    return isinstance(value, str) and value.lower() in ("false", "no", "off")


def needs_quotes(text: str) -> bool:
    return bool(_NOT_TEXT.fullmatch(text))


def quoted(text: str) -> str:
    if text.isascii() and text.isprintable() and not any(special in text for special in ('"', "\\", "---")):
        return f'"{text}"'  # As PyYAML would, in a hundredth of the time.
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
        is_bare = not node.style and node.value.isprintable()
        return yaml.ScalarNode(node.tag, node.value, style=None if is_bare else '"')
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
        if self._strict and node.tag != _STANDARD_TAGS[type(node)]:
            raise _NotStrictError
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, depth + 1) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return str(node.value)
        mapping: dict[str, Value] = {}
        for key_node, value_node in node.value:
            key = self.read(key_node, depth + 1)
            value = self.read(value_node, depth + 1)
            is_merge = key == "<<" and not key_node.style
            bad_merge = is_merge and not all(isinstance(item, dict) for item in as_list(value))
            if self._strict and (not isinstance(key, str) or key in mapping or bad_merge):
                raise _NotStrictError
            mapping[str(key)] = value
        return mapping
