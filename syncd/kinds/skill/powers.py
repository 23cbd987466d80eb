"""What lets a skill act without asking."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from syncd.content import frontmatter, passive, yamltext
from syncd.content.files import LINK, SKILL_MD, Files, is_markdown
from syncd.content.frontmatter import Document
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import folded
from syncd.content.power import COMMAND_KINDS, Power, PowerKind
from syncd.content.yamltext import Value
from syncd.kinds.skill import mcp, triggers
from syncd.util.cache import digest
from syncd.util.jsontext import as_list

Fields = dict[str, Value]
PowerFinder = Callable[[bytes], set[Power]]  # Raises InvalidSkillError.

_TOOL = re.compile(r"[^\s,()]++(?:\((?:[^()]|\([^()]*+\))*+\))?|[()]")
_SHELL_TOOL = re.compile(r"(?i)(\*|[\[\"']*(bash|powershell|shell|monitor|run_shell_command))")
_BUILT_IN_SUBAGENTS = ("Explore", "Plan", "general-purpose")
_CLAUDE_OPENING = re.compile(rf"\ufeff?---[{triggers.SPACE}]*\n")
_POWER_KEY = re.compile(rf"""(?m)(?:^[ \t?]*+|[{{,][ \t]*+)["']?({"|".join(triggers.FIELDS)})["']?[ \t]*+:""")
# Tag characters and bidi controls, as UTF-8. The only tags in everyday use spell three British flags.
_BIDI = re.compile(rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])")  # One first byte makes it quick.
_INVISIBLE = re.compile(rb"\xf3\xa0[\x80\x81].|" + _BIDI.pattern, re.DOTALL)
_FLAGS = [
    ("\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f").encode()
    for region in ("gbeng", "gbsct", "gbwls")
]


def is_plugin(files: Files) -> bool:
    return bool(_manifests(files))


def in_document(document: Document) -> set[Power]:
    """The powers of one Markdown file that an agent runs as a prompt."""
    powers: set[Power] = set()
    header, prompt = _as_claude_code_splits(document.source)
    for fields in _readings(document, header):
        for name, kind in triggers.FIELDS.items():
            if value := fields.get(name):
                powers.update(Power(kind, subject) for subject in _subjects(kind, value))
    # The body counts too: it is the whole prompt once adapting has mended the frontmatter.
    for text in {prompt.lstrip("\r\n"), document.body.lstrip("\r\n")}:
        powers.update(Power(form.kind, subject) for form in triggers.SYNTAXES for subject in form.find(text))
    return powers


def prompts(files: Files) -> list[str]:
    """The files that an agent runs as prompts: each SKILL.md, and in a plugin all Markdown."""
    texts = [path for path in files if is_markdown(path)]
    return texts if is_plugin(files) else [path for path in texts if folded(f"/{path}").endswith("/skill.md")]


def sidecars(files: Files) -> dict[str, triggers.Sidecar]:
    """The files that an agent reads along with a SKILL.md, by path."""
    spellings = {f"/{folded(path)}": path for path in files}
    return {
        path: sidecar
        for sidecar in triggers.SIDECARS
        for spelling, path in spellings.items()
        if spelling.endswith(f"/{sidecar.name}")
        and spelling.removesuffix(sidecar.name) + folded(SKILL_MD) in spellings
    }


def readers(files: Files) -> dict[str, PowerFinder]:
    """What finds the powers in each prompt and sidecar, by path."""
    found: dict[str, PowerFinder] = dict.fromkeys(prompts(files), _in_prompt)
    return found | {path: sidecar.powers for path, sidecar in sidecars(files).items()}


def _in_prompt(data: bytes) -> set[Power]:
    return in_document(frontmatter.parse(data.decode(errors="replace").encode())) if data.strip() else set()


def invisible_text(chunks: Iterable[bytes]) -> str:
    """A digest of the invisible characters in a stream of UTF-8; empty if there are none."""
    found, carried = "", b""
    for chunk in chunks:
        data = carried + chunk
        carried = data[-3:]
        if may_have_tags := b"\xf3" in data:
            for flag in _FLAGS:
                data = data.replace(flag, b"")
        if hidden := (_INVISIBLE if may_have_tags else _BIDI).findall(data):
            found = digest(found, hidden)
    return found


def of_skill(files: Files, in_files: set[Power], invisible: dict[str, str]) -> frozenset[Power]:
    """All of a skill's powers, given those that its `readers` found, and its invisible text by file."""
    powers = set(in_files)
    powers.update(Power(PowerKind.PLUGIN, name) for name in _manifests(files))
    if lines := commands(powers):
        powers |= runnable(files, [*lines, *named_by_links(files)])
    powers.update(Power(PowerKind.INVISIBLE, path, found) for path, found in invisible.items() if found)
    return frozenset(powers)


def runnable(files: Files, lines: Iterable[str]) -> set[Power]:
    """The files that count as code once these command lines run unasked."""
    text = folded("\n".join(lines))
    words = passive.paths_in(text)
    return {
        Power(PowerKind.RUNNABLE, path, file.blob)
        for path, file in files.items()
        if not passive.is_passive(path, file) or passive.is_named(path, text, words)
    }


def named_by_links(files: Files) -> list[str]:
    """A pattern for every file if there is a link, through which a command can reach any by another name."""
    has_links = any(file.mode == LINK and not is_markdown(path) for path, file in files.items())
    return [passive.EVERY_FILE] if has_links else []


def of_contents(files: Files, contents: Mapping[str, bytes]) -> frozenset[Power]:
    """Find all the powers of a skill whose files are at hand by path."""
    found: set[Power] = set()
    for path, read in readers(files).items():
        if path in contents:
            with suppress(InvalidSkillError):
                found |= read(contents[path])
    invisible = {path: invisible_text([data]) for path, data in contents.items() if is_markdown(path)}
    return of_skill(files, found, invisible)


def commands(powers: Collection[Power]) -> list[str]:
    """The text of each power that runs commands."""
    return [power.subject for power in powers if runs_commands(power)]


def runs_commands(power: Power) -> bool:
    if power.kind == PowerKind.TOOL:
        return bool(_SHELL_TOOL.match(power.subject))
    if power.kind == PowerKind.MCP:
        return mcp.is_local(power.subject)
    return power.kind in COMMAND_KINDS


def _manifests(files: Files) -> set[str]:
    return triggers.MANIFESTS & {folded(path.partition("/")[0]) for path in files if path.startswith(".")}


def _subjects(kind: PowerKind, value: Value) -> Iterable[str]:
    """What a field of the frontmatter asks for."""
    if kind == PowerKind.TOOL:
        return _tools(value)
    if kind == PowerKind.MCP:
        return mcp.in_mapping(value)
    if kind == PowerKind.SUBAGENT and isinstance(value, str):
        return [] if value in _BUILT_IN_SUBAGENTS else [value]
    return [json.dumps(value, sort_keys=True, ensure_ascii=False)]


def _as_claude_code_splits(source: str) -> tuple[str, str]:
    """The frontmatter and the prompt. The first `---` parts them, even in the middle of a line."""
    if opening := _CLAUDE_OPENING.match(source):
        header, closing, prompt = source[opening.end() :].partition("---")
        if closing:
            return header, prompt
    return "", source


def _readings(document: Document, claude_header: str) -> list[Fields]:
    """Every way that some agent could read the frontmatter."""
    readings = [document.fields]
    if claude_header and (document.fault or claude_header != document.written):
        header = claude_header if claude_header.endswith("\n") else f"{claude_header}\n"
        readings += _lenient_readings(header)
    for fields in readings:  # The list grows, as a merged mapping may merge others.
        readings += [item for item in as_list(fields.get("<<")) if isinstance(item, dict)]
    return readings


def _lenient_readings(header: str) -> list[Fields]:
    mended = frontmatter.understand(header)[1]
    if (fields := yamltext.read_mapping(header, strict=False)) is not None:
        return [mended, fields]
    # Another parser may make sense of what this one cannot, so the whole header stands for the power.
    return [mended, {key: f"*{digest(header)}" for key in _POWER_KEY.findall(header) if key not in mended}]


def _tools(value: Value) -> list[str]:
    if isinstance(value, str):
        return _TOOL.findall(value)
    if isinstance(value, list):
        return [tool for item in value for tool in _tools(item)]
    return [f"{key}: {json.dumps(item)}" for key, item in value.items()]
