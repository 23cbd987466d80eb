"""The person's config and the managed one, checked and combined."""

import os
import posixpath
import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict, replace

from syncd.agents.detect import AgentChoices
from syncd.agents.table import known_id, rows
from syncd.config import durations
from syncd.config.address import Address, Allowed, allow_pattern, parse_address
from syncd.config.model import (
    ALL_PARTS,
    DEFAULT_INTERVAL,
    DEFAULT_TIMEOUT,
    HOLD_LEVELS,
    PARTS,
    SCOPES,
    Config,
    ConfigFile,
    FolderSource,
    GitSource,
    HoldLevel,
    Scope,
    Selection,
    Source,
    SourceTable,
    either,
    list_entry,
)
from syncd.config.paths import Paths
from syncd.config.reading import checked_table, config_error, read_table
from syncd.content.naming import skill_name
from syncd.util.problems import UsageError, did_you_mean

SOURCE_NAME = re.compile(r"\w[\w.-]{0,63}")
_REF = re.compile(r"(?![-+/])(?!.*\.\.)[^\x00-\x20\x7f~^:?*\[\\]{1,255}")


def load_config(paths: Paths, table: dict[str, Any] | None = None) -> Config:
    """The config in force, or the one that would be if the person's file held `table`."""
    table = read_table(paths.config) if table is None else table
    own = checked_table(table, ConfigFile, paths.config)
    path = paths.managed_config
    managed_table = read_table(path)
    managed = checked_table(managed_table, ConfigFile, path)

    custom = [*managed.agents.custom, *own.agents.custom]
    if own.allow is not None:
        raise config_error(paths.config, "only the managed config can set `allow`", "Remove it.")
    allowed = Checker(path, custom).allowed(managed.allow)
    checker = Checker(path, custom, allowed, managed=True)
    policy = checker.config(managed, DEFAULT_INTERVAL)
    interval = checker.interval("interval", managed.interval, DEFAULT_INTERVAL)
    personal = Checker(paths.config, custom, allowed).config(own, interval)
    return replace(
        personal,
        is_blank=not table,
        sources=_combine_sources(policy.sources, personal.sources),
        timeout=policy.timeout if own.timeout is None else personal.timeout,
        adopt=policy.adopt if own.adopt is None else personal.adopt,
        notify=policy.notify if own.notify is None else personal.notify,
        disabled=either(policy.disabled, personal.disabled),
        prefer=personal.prefer | policy.prefer,
        agents=_combine_choices(policy.agents, personal.agents),
        managed_disabled=policy.disabled,
        managed_is_blank=not managed_table,
    )


def is_ref_name(text: str) -> bool:
    return bool(_REF.fullmatch(text))


def find_agent_id(word: str, custom: Iterable[str]) -> str:
    names = {name.lower(): name for name in custom}
    if found := names.get(word.lower()) or known_id(word):
        return found
    remedy = did_you_mean(word, [*rows(), *names], "`syncd agents --all` lists the ids.")
    raise UsageError("unknown-agent", f"No agent is called `{word}`.", remedy)


def _combine_sources(managed: dict[str, Source], personal: dict[str, Source]) -> dict[str, Source]:
    sources = dict(managed)
    for name, source in personal.items():
        if name not in managed:
            sources[name] = source
        elif managed[name].repository != source.repository:
            # A name that an administrator took later must not stop the person's source.
            while name in managed or name in personal or name in sources:
                name += ".own"
            sources[name] = replace(source, name=name)
    return dict(sorted(sources.items(), key=lambda item: SCOPES.index(item[1].scope)))


def _combine_choices(managed: AgentChoices, personal: AgentChoices) -> AgentChoices:
    return AgentChoices(
        managed.exclude + personal.exclude,
        managed.copy + personal.copy,
        managed.link + personal.link,
        {
            agent: tuple(sorted(either(managed.disabled.get(agent, ()), personal.disabled.get(agent, ()))))
            for agent in managed.disabled | personal.disabled
        },
        managed.custom | personal.custom,
    )


class Checker:
    """Checks the values of one file and gives each a single spelling."""

    def __init__(
        self, path: str, custom_agents: Iterable[str], allowed: Allowed = None, *, managed: bool = False
    ) -> None:
        self._path = path
        self._custom = list(custom_agents)
        self._allowed = allowed
        self._managed = managed

    def config(self, file: ConfigFile, default_interval: float | None) -> Config:
        interval = self.interval("interval", file.interval, default_interval)
        timeout = DEFAULT_TIMEOUT if file.timeout is None else durations.seconds(file.timeout)
        if timeout is None:
            raise self._wrong("timeout", file.timeout, 'Write a time such as "30s" or "2m".')
        on_request = tuple(sorted(map(list_entry, file.on_request)))
        return Config(
            path=self._path,
            is_blank=False,
            sources={
                name: self.source(name, table, interval, on_request) for name, table in file.sources.items()
            },
            timeout=timeout,
            adopt=bool(file.adopt),
            notify=file.notify is not False,
            disabled=frozenset(map(list_entry, file.disabled)),
            on_request=frozenset(on_request),
            prefer={skill_name(name): source for name, source in file.prefer.items()},
            agents=self._choices(file.agents),
            allowed=self._allowed,
        )

    def allowed(self, patterns: tuple[str, ...] | None) -> Allowed:
        try:
            return None if patterns is None else tuple(map(allow_pattern, patterns))
        except UsageError as error:
            raise self._within("allow", error) from None

    def interval(self, key: str, value: str | float | None, default: float | None) -> float | None:
        if value is None:
            return default
        if str(value).strip().lower() == "manual":
            return None
        if (found := durations.seconds(value)) is None:
            raise self._wrong(key, value, 'Write a time from "1s" to a year, such as "5m", or "manual".')
        return found

    def source(
        self, name: str, table: SourceTable, interval: float | None, on_request: tuple[str, ...]
    ) -> Source:
        key = f"sources.{name}"
        if not SOURCE_NAME.fullmatch(name):
            raise self._wrong("sources", name, "Name a source with letters, digits, `-`, `_` and `.` only.")
        if bool(table.url) == bool(table.folder):
            remedy = "Give `url` for a git repository or `folder` for a local folder."
            raise config_error(self._path, f"`{key}` needs exactly one of `url` and `folder`", remedy)
        address = self._address(f"{key}.url", table.url) if table.url else None
        ref = table.ref or (address.ref if address else "")
        for field, revision in (("ref", ref), ("pin", table.pin)):
            if revision and table.folder:
                raise self._wrong(f"{key}.{field}", revision, "Remove it: a folder is linked as it is.")
            if revision and not is_ref_name(revision):
                raise self._wrong(f"{key}.{field}", revision, "Name a branch, a tag or a commit.")
        if table.signers and table.folder:
            raise self._wrong(f"{key}.signers", table.signers, "Remove it: a folder has no signatures.")
        if table.push and (self._managed or table.folder or table.scope.lower() == "team"):
            raise config_error(
                self._path, f"`{key}.push` is only for a personal source with a `url`", "Remove it."
            )
        common = Source(
            name=name,
            scope=self._scope(f"{key}.scope", table.scope or ("personal" if table.push else "")),
            selection=replace(self._selection(key, table), on_request=on_request if table.url else ()),
            agents=None if table.agents is None else frozenset(self._agents(f"{key}.agents", table.agents)),
            trust=not table.hold and (self._managed if table.trust is None else table.trust),
            hold=self._hold(f"{key}.hold", table),
            table=name,
        )
        interval = self.interval(f"{key}.interval", table.interval, interval)
        if address:
            signers = self._folder(f"{key}.signers", table.signers) if table.signers else ""
            return GitSource(
                **asdict(common),
                address=address,
                ref=ref,
                pin=table.pin,
                linked_pins=table.linked_pins,
                interval=interval,
                signers=signers,
                push=table.push,
                allowed=self._allowed,
            )
        return FolderSource(**asdict(common), root=self._folder(f"{key}.folder", table.folder))

    def _scope(self, key: str, word: str) -> Scope:
        if self._managed:
            return "managed"
        if word.lower() not in ("", "team", "personal"):
            raise self._wrong(
                key, word, 'Write "team" or "personal". Only the system-wide config is managed.'
            )
        return "personal" if word.lower() == "personal" else "team"

    def _hold(self, key: str, table: SourceTable) -> HoldLevel:
        if table.hold and table.folder:
            raise self._wrong(key, table.hold, "Remove it: a folder is linked as it is.")
        for level in HOLD_LEVELS:
            if level == (table.hold.lower() or "code"):
                return level
        raise self._wrong(key, table.hold, 'Write "all", "code" or "grants".')

    def _address(self, key: str, url: str) -> Address:
        try:
            address = parse_address(url)
        except UsageError as error:
            raise self._within(key, error) from None
        if address.page:
            remedy = "Give the repository's URL with `ref` and `path`, or pass the page to `syncd subscribe`."
            raise config_error(self._path, f"`{key}` is a web page within a repository", remedy)
        return address

    def _folder(self, key: str, path: str) -> str:
        if not path.isprintable() or not path:
            raise self._wrong(key, path, "Give the path of a folder.")
        if "://" in path:
            raise config_error(self._path, f"`{key}` is a URL", "Give a folder there, or call the key `url`.")
        expanded = os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", path))
        return os.path.normpath(os.path.join(os.path.dirname(self._path), expanded))

    def _selection(self, key: str, table: SourceTable) -> Selection:
        path = posixpath.normpath(table.path.strip("/"))
        if ".." in path.split("/") or not path.isprintable():
            raise self._wrong(f"{key}.path", table.path, "Give a folder within the repository.")
        rename = {}
        for old, new in table.rename.items():
            if not skill_name(new):
                raise self._wrong(f"{key}.rename", new, "A name needs at least one letter or digit.")
            rename[posixpath.normpath(old)] = skill_name(new)
            if "/" not in old:  # The path a/b must not also rename a skill called a-b.
                rename[skill_name(old)] = skill_name(new)
        include, exclude = (
            tuple(word.lower() if re.search(r"[*?\[/]", word) else skill_name(word) for word in patterns)
            for patterns in (table.include, table.exclude)
        )
        parts = tuple(sorted({word.lower() for word in table.parts}))
        if unknown := set(parts) - {*PARTS, ALL_PARTS}:
            raise self._wrong(f"{key}.with", min(unknown), f"Choose from {', '.join(PARTS)} and {ALL_PARTS}.")
        path = "" if path == "." else path
        return Selection(path, table.plugins, include, exclude, rename, table.verbatim, parts=parts)

    def _choices(self, choices: AgentChoices) -> AgentChoices:
        copy, link = self._agents("agents.copy", choices.copy), self._agents("agents.link", choices.link)
        if both := set(copy) & set(link):
            raise self._wrong("agents.copy", min(both), "It is in `agents.link` too. Keep one of the two.")
        disabled: dict[str, tuple[str, ...]] = {}
        for word, names in choices.disabled.items():
            [agent] = self._agents("agents.disabled", [word])
            disabled[agent] = (*disabled.get(agent, ()), *map(list_entry, names))
        return AgentChoices(
            self._agents("agents.exclude", choices.exclude),
            copy,
            link,
            disabled,
            {name: self._folder(f"agents.custom.{name}", path) for name, path in choices.custom.items()},
        )

    def _agents(self, key: str, words: Iterable[str]) -> tuple[str, ...]:
        try:
            return tuple(find_agent_id(word, self._custom) for word in words)
        except UsageError as error:
            raise self._within(key, error) from None

    def _wrong(self, key: str, value: object, remedy: str) -> UsageError:
        return config_error(self._path, f"`{key}` cannot be {value!r}", remedy)

    def _within(self, key: str, error: UsageError) -> UsageError:
        return config_error(self._path, f"`{key}`: {error.problem.message.rstrip('.')}", error.problem.remedy)
