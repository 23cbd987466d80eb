"""The few changes that make a skill written for one agent load in all of them. The body never changes."""

import re

import yaml

from syncd.skills import frontmatter, limits, yamltext
from syncd.skills.files import OPENAI_YAML, SKILL_MD
from syncd.skills.frontmatter import Document
from syncd.skills.limits import InvalidSkillError

LONGEST_DESCRIPTION = 1024
_HUMAN_ONLY = "disable-model-invocation"
_IMPLICIT = "allow_implicit_invocation"


def adapt(name: str, document: Document, openai_yaml: bytes | None) -> dict[str, bytes]:
    """The files that have to change, by path. For most skills there are none."""
    human_only = is_human_only(document, openai_yaml)
    values = _text_fixes(name, document)
    if human_only and not _says_human_only(document):
        values[_HUMAN_ONLY] = "true"
    changed = {}
    if values or document.fault:
        changed[SKILL_MD] = _with_values(document, values)
    if (
        human_only
        and not _forbids_implicit_use(openai_yaml)
        and (policy := _forbid_implicit_use(openai_yaml))
    ):
        changed[OPENAI_YAML] = policy
    return changed


def renamed(skill_md: bytes, name: str) -> bytes:
    return _with_values(frontmatter.parse(skill_md), {"name": _scalar(name)})


def unadapt(edited: bytes, *, original: bytes, adapted: bytes) -> bytes:
    """A person's edit of an adapted SKILL.md, as if they had made it to the original."""
    mine, before, after = (frontmatter.parse(data) for data in (edited, original, adapted))
    if mine.header == after.header:
        return original.removesuffix(before.body.encode()) + mine.body.encode()
    written = original.decode("utf-8-sig").removesuffix(before.body).strip().strip("-").lstrip("\r\n")
    theirs, ours = frontmatter.split(written), frontmatter.split(after.header)
    return mine.with_header(
        "".join(
            theirs.get(key, "") if entry == ours.get(key) else entry
            for key, entry in frontmatter.split(mine.header).items()
        )
    )


def is_human_only(document: Document, openai_yaml: bytes | None) -> bool:
    return _says_human_only(document) or _forbids_implicit_use(openai_yaml)


def _says_human_only(document: Document) -> bool:
    return yamltext.is_true(document.fields.get(_HUMAN_ONLY))


def _text_fixes(name: str, document: Document) -> dict[str, str]:
    entries = frontmatter.split(document.header)
    values = {}
    if document.fields.get("name") != name or _is_not_text(entries.get("name")):
        values["name"] = _scalar(name)
    description = document.fields.get("description", "")
    written = frontmatter.written_value(entries.get("description", ""))
    if not isinstance(description, str) and written:
        values["description"] = yamltext.quoted(written)
    elif not document.text("description") or written.lower() in ("~", "null"):
        values["description"] = yamltext.quoted(_first_paragraph(document.body) or name)
    elif _is_not_text(entries.get("description")):
        values["description"] = yamltext.quoted(written)
    return values


def _is_not_text(entry: str | None) -> bool:
    return entry is not None and yamltext.needs_quotes(frontmatter.written_value(entry))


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
        header = _replace_entries(yamltext.in_block_style(root), lines)
    if yamltext.read_mapping(header) != wanted:
        raise InvalidSkillError("its frontmatter is laid out in a way that syncd cannot edit")
    return document.with_header(header)


def _replace_entries(header: str, lines: dict[str, str]) -> str:
    entries = frontmatter.split(header)
    for key, line in lines.items():
        # Comments that follow an entry introduce the next one.
        comments = re.findall(r"(?m)^#.*\n", entries.get(key, ""))
        if key == "name" and key not in entries:
            entries = {"": entries[""], key: ""} | entries
        entries[key] = line + "".join(comments)
    return "".join(entries.values())


def _policy_text(openai_yaml: bytes | None) -> str:
    return (openai_yaml or b"").decode("utf-8-sig", errors="replace")


def _forbids_implicit_use(openai_yaml: bytes | None) -> bool:
    if not openai_yaml or _IMPLICIT.encode() not in openai_yaml:
        return False
    policy = (yamltext.read_mapping(_policy_text(openai_yaml)) or {}).get("policy")
    return isinstance(policy, dict) and yamltext.is_false(policy.get(_IMPLICIT))


def _forbid_implicit_use(openai_yaml: bytes | None) -> bytes | None:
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
        if _forbids_implicit_use(attempt.encode()):
            return attempt.encode()
    if yamltext.read_mapping(text) is None:
        return None
    settings = yaml.safe_load(text)
    policy = settings["policy"] if isinstance(settings.get("policy"), dict) else {}
    return yaml.safe_dump(settings | {"policy": policy | {_IMPLICIT: False}}, sort_keys=False).encode()
