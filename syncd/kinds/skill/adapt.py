"""The few changes that make a skill written for one agent load in all of them. The body never changes."""

import re
from collections.abc import Mapping

from syncd.content import frontmatter, limits, yamltext
from syncd.content.files import OPENAI_YAML, SKILL_MD
from syncd.content.frontmatter import Document
from syncd.content.limits import InvalidSkillError
from syncd.kinds.skill import powers

LONGEST_DESCRIPTION = 1024
_HUMAN_ONLY = "disable-model-invocation"
_IMPLICIT = "allow_implicit_invocation"


def adapt(name: str, document: Document, openai_yaml: bytes | None) -> dict[str, bytes]:
    """The files that have to change, by path. For most skills there are none."""
    human_only = is_human_only(document, openai_yaml)
    values = _text_fixes(name, document)
    if human_only and not _says_human_only_to_all(document):
        values[_HUMAN_ONLY] = "true"
    changed = {}
    if values or document.fault:
        changed[SKILL_MD] = _with_values(document, values)
    if human_only and not forbids_implicit_use(openai_yaml) and (policy := _with_policy(openai_yaml)):
        changed[OPENAI_YAML] = policy
    return changed


def on_request(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The changes that keep an adapted skill out of the model's listing, by path."""
    document = frontmatter.parse(files[SKILL_MD])
    if _HUMAN_ONLY not in document.fields:
        # First, where it is least likely to touch a line that the person has edited.
        flag = f"{_HUMAN_ONLY}: true{document.newline}"
        if yamltext.read_mapping(flag + document.header) == document.fields | {_HUMAN_ONLY: "true"}:
            document = frontmatter.parse(document.with_header(flag + document.header))
    changed = {SKILL_MD: _with_values(document, {_HUMAN_ONLY: "true"})}
    if policy := _with_policy(files.get(OPENAI_YAML)):
        changed[OPENAI_YAML] = policy
    return changed


def renamed(skill_md: bytes, name: str) -> bytes:
    return _with_values(frontmatter.parse(skill_md), {"name": _scalar(name)})


def unadapt(edited: bytes, *, original: bytes, adapted: bytes) -> bytes:
    """A person's edit of an adapted SKILL.md, as if they had made it to the original."""
    mine, before, after = (frontmatter.parse(data) for data in (edited, original, adapted))
    if mine.written == after.written:
        header = before.written
    else:
        header = mine.written and _without_adaptation(mine.written, before, after)
    mark = frontmatter.BOM if before.source.startswith(frontmatter.BOM) else ""
    if header is None:
        return f"{mark}{mine.body}".encode()
    if before.written is None:
        return mine.with_header(header)
    opening = before.source.removesuffix(f"{before.written}{before.fences[1]}{before.body}")
    return f"{opening}{header}{mine.fences[1]}{mine.body}".encode()


def _without_adaptation(header: str, before: Document, after: Document) -> str:
    theirs, ours = frontmatter.split(before.written or ""), frontmatter.split(after.written or "")
    if before.fields.keys() != theirs.keys() - {""} and (root := yamltext.compose(before.header)):
        theirs = frontmatter.split(yamltext.in_block_style(root).replace("\n", before.newline))
    entries = []
    for key, entry in frontmatter.split(header).items():
        value, notes = frontmatter.split_notes(entry)
        if entry == ours.get(key):
            entry = theirs.get(key, "")
        elif key and value == frontmatter.split_notes(ours.get(key, ""))[0]:
            entry = frontmatter.split_notes(theirs.get(key, ""))[0] + notes
        entries.append(entry)
    return "".join(entries)


def is_human_only(document: Document, openai_yaml: bytes | None) -> bool:
    return yamltext.is_true(document.fields.get(_HUMAN_ONLY)) or forbids_implicit_use(openai_yaml)


def _says_human_only_to_all(document: Document) -> bool:
    """Whether the flag is a plain `true`. To a YAML 1.2 parser, `yes` and a quoted one are only text."""
    is_true = document.fields.get(_HUMAN_ONLY) in ("true", "True", "TRUE")
    return is_true and yamltext.is_unquoted(document.header, _HUMAN_ONLY)


def _text_fixes(name: str, document: Document) -> dict[str, str]:
    values = {}
    if document.fields.get("name") != name or _is_not_text(document, "name"):
        values["name"] = _scalar(name)
    description = document.text("description")
    if not isinstance(document.fields.get("description", ""), str):  # As in `[TODO: fill in]`.
        description = frontmatter.written_value(frontmatter.split(document.header).get("description", ""))
    elif description and not _is_not_text(document, "description"):
        return values
    if description.lower() in ("", "~", "null"):
        description = _first_paragraph(document.body) or name
    return values | {"description": yamltext.quoted(description)}


def _is_not_text(document: Document, key: str) -> bool:
    return yamltext.needs_quotes(document.text(key)) and yamltext.is_unquoted(document.header, key)


def _scalar(name: str) -> str:
    return yamltext.quoted(name) if yamltext.needs_quotes(name) else name


def _first_paragraph(body: str) -> str:
    """The first run of prose, or failing that the first heading."""
    opening = re.sub(r"(?s)<!--.*?(-->|\Z)|```.*?(```|\Z)", "\n", body[: limits.FRONTMATTER_BYTES])
    heading = ""
    paragraph: list[str] = []
    for line in map(str.strip, opening.splitlines()):
        if re.match(r"#+\s", line):
            heading = heading or line.lstrip("# ")
        elif line.strip("-=*_ "):
            paragraph.append(line)
            continue
        if paragraph:
            break
    return (" ".join(paragraph) or heading)[:LONGEST_DESCRIPTION].strip()


def _with_values(document: Document, values: dict[str, str]) -> bytes:
    lines = {key: f"{key}: {value}{document.newline}" for key, value in values.items()}
    wanted = document.fields | (yamltext.read_mapping("".join(lines.values())) or {})
    header = _replace_entries(document.header, lines)
    if yamltext.read_mapping(header) != wanted and (root := yamltext.compose(document.header)):
        # Valid YAML in a layout that cannot be edited by line, such as one flow mapping.
        header = yamltext.in_block_style(root, "".join(lines.values())).replace("\n", document.newline)
    if yamltext.read_mapping(header) != wanted:
        raise InvalidSkillError("its frontmatter is laid out in a way that syncd cannot edit")
    data = document.with_header(header)
    # Claude Code's prompt starts at the first `---`, so moving one could uncover a command.
    if "---" in header and powers.in_document(frontmatter.parse(data)) - powers.in_document(document):
        raise InvalidSkillError("a `---` within its frontmatter hides what it would run")
    return data


def _replace_entries(header: str, lines: dict[str, str]) -> str:
    entries = frontmatter.split(header)
    for key, line in lines.items():
        notes = frontmatter.split_notes(entries.get(key, ""))[1]
        if key == "name" and key not in entries:
            entries = {"": entries[""], key: ""} | entries
        entries[key] = line + notes
    return "".join(entries.values())


def _policy_text(openai_yaml: bytes | None) -> str:
    # Bytes that are not UTF-8 make the YAML unreadable, so such a file is never rewritten.
    return (openai_yaml or b"").decode("utf-8-sig", errors="surrogateescape")


def _settings(text: str) -> dict[str, yamltext.Value] | None:
    return yamltext.read_mapping(text) if len(text) <= limits.FRONTMATTER_BYTES else None


def forbids_implicit_use(openai_yaml: bytes | None) -> bool:
    """Whether the file has Codex's human-only flag."""
    return _IMPLICIT.encode() in (openai_yaml or b"") and _says_explicit_only(_policy_text(openai_yaml))


def _says_explicit_only(text: str) -> bool:
    policy = (_settings(text) or {}).get("policy")
    return isinstance(policy, dict) and yamltext.is_false(policy.get(_IMPLICIT))


def _with_policy(openai_yaml: bytes | None) -> bytes | None:
    """The file with Codex's human-only flag set, or None if it is too broken to edit."""
    text = _policy_text(openai_yaml)
    newline = "\r\n" if "\r\n" in text else "\n"
    ended = text if text.endswith("\n") or not text else text + newline
    attempts = (
        f"{ended}policy:{newline}  {_IMPLICIT}: false{newline}",
        re.sub(rf"({_IMPLICIT}[ \t]*:[ \t]*)\w+", r"\1false", text),
        re.sub(r"(?m)^(policy:[ \t]*\r?\n)( +)", rf"\1\2{_IMPLICIT}: false{newline}\2", text),
    )
    for attempt in attempts:
        if _says_explicit_only(attempt):
            return attempt.encode()
    if _settings(text) is None or not (root := yamltext.compose(text)):
        return None
    return yamltext.in_block_style(root, f"policy: {{{_IMPLICIT}: false}}").replace("\n", newline).encode()
