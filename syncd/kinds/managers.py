"""What an agent already has from a source's repository, through its own plugin manager."""

import json
import os
import posixpath
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec import Struct

from syncd.agents.detect import Agent
from syncd.agents.table import CLAUDE
from syncd.config.address import parse_address
from syncd.config.model import Source
from syncd.content.files import MARKETPLACE, lies_in
from syncd.content.offers import Catalog, Offer
from syncd.util.files import entries, is_within, read_bytes
from syncd.util.jsontext import Json, as_list, as_table
from syncd.util.problems import UsageError

Provided = dict[tuple[str, str], frozenset[str]]  # From a source and a path there, to agents' ids.
_WHOLE = ".claude-plugin"  # Stands for the plugin itself, with its hooks and servers.
_EVERY_FOLDER = ("skills", "agents", "commands", _WHOLE)
_ENABLEMENT = "extensions/extension-enablement.json"


class _Marketplace(Struct, frozen=True):
    origin: Json  # With a `url`, a `repo` or a local `path`.
    folder: str  # The agent's copy of it.
    installed: dict[str, str]  # The copy of each plugin that is on, by name. Empty if it loads in place.
    folders: tuple[str, ...] = _EVERY_FOLDER  # Those of a plugin that the agent would load beside syncd's.
    entries: list[Json] = []  # Where the agent keeps no copy of the listing.


class _Plugin(Struct, frozen=True):
    repository: str
    home: str  # Its folder in the repository.
    installed: str
    skills: list[str]  # The only ones that it has, where it shares its folder with other plugins.
    folders: tuple[str, ...]

    def has(self, offer: Offer) -> bool:
        if not lies_in(offer.path, self.home):
            return False
        inner = offer.path[len(self.home) :].strip("/")
        top = inner.partition("/")[0]
        if top == _WHOLE:
            return top in self.folders and os.path.isdir(self.installed)
        if inner.endswith(".md"):
            is_loaded = top in ("agents", "commands") and top in self.folders
        elif "skills" not in self.folders:
            is_loaded = False
        elif self.skills:
            is_loaded = any(is_within(inner, folder) for folder in self.skills)
        else:
            is_loaded = top in ("", "skills")
        return is_loaded and os.path.exists(f"{self.installed}/{inner}")  # Its copy may be older.


def provided(
    agents: Iterable[Agent], sources: Mapping[str, Source], catalogs: Mapping[str, Catalog], caches: str
) -> Provided:
    """Find the offers that agents have in a plugin that is switched on for every folder."""
    found: Provided = {}
    for agent in agents:
        for plugin in _plugins(agent, caches):
            for name, catalog in catalogs.items():
                is_same = sources[name].repository == plugin.repository
                for offer in filter(plugin.has, catalog.offers if is_same else ()):
                    found[name, offer.path] = found.get((name, offer.path), frozenset()) | {agent.id}
    return found


def manager_files(agent: Agent) -> list[str]:
    """The files that change when one of an agent's plugins is installed, removed or switched."""
    names = _MANAGERS[agent.id][1] if agent.id in _MANAGERS else ()
    return [f"{home}/{name}" for home in agent.homes for name in names]


def _plugins(agent: Agent, caches: str) -> Iterator[_Plugin]:
    if agent.id not in _MANAGERS or not agent.homes:
        return
    for marketplace in _MANAGERS[agent.id][0](agent.homes[0], caches):
        listed = marketplace.entries
        if marketplace.installed and not listed:
            listed = as_list(_read(f"{marketplace.folder}/{MARKETPLACE}").get("plugins"))
        for entry in map(as_table, listed):
            if str(entry.get("name")) in marketplace.installed:
                yield _plugin(entry, marketplace)


def _plugin(entry: Json, marketplace: _Marketplace) -> _Plugin:
    source = entry.get("source", "./")
    origin, folder = (
        (source, source.get("path", "")) if isinstance(source, dict) else (marketplace.origin, source)
    )
    repository = str(origin.get("path", ""))
    with suppress(UsageError):
        repository = parse_address(str(origin.get("url") or origin.get("repo") or "")).repository
    home = posixpath.normpath(str(folder)).removesuffix(".")
    installed = marketplace.installed[str(entry["name"])] or f"{marketplace.folder}/{home}"
    listed = [] if home else [posixpath.normpath(str(path)) for path in as_list(entry.get("skills") or None)]
    return _Plugin(repository, home, installed, listed, marketplace.folders)


def _of_claude(home: str, caches: str) -> Iterator[_Marketplace]:
    if not (records := as_table(_read(f"{home}/plugins/installed_plugins.json").get("plugins"))):
        return
    enabled = as_table(_read(f"{home}/settings.json").get("enabledPlugins"))
    for market, known in _tables(_read(f"{home}/plugins/known_marketplaces.json")):
        installed = {
            name: str(record.get("installPath"))
            for name in _switched_on(enabled, market)
            for record in map(as_table, as_list(records.get(f"{name}@{market}")))
            if record.get("scope", "user") == "user"
        }
        yield _Marketplace(as_table(known.get("source")), str(known.get("installLocation")), installed)


def _of_copilot(home: str, caches: str) -> Iterator[_Marketplace]:
    settings = _read(f"{home}/settings.json")
    for market, known in _tables(settings.get("extraKnownMarketplaces")):
        origin = as_table(known.get("source"))
        names = _switched_on(as_table(settings.get("enabledPlugins")), market)
        if origin.get("source") == "directory":
            yield _Marketplace(origin, str(origin.get("path")), dict.fromkeys(names, ""))
            continue
        installed = {name: f"{home}/installed-plugins/{market}/{name}" for name in names}
        for clone in entries(f"{caches}/copilot/marketplaces") if names else ():
            if _read(f"{clone.path}/{MARKETPLACE}").get("name") == market:
                yield _Marketplace(origin, clone.path, installed)


def _of_codex(home: str, caches: str) -> Iterator[_Marketplace]:
    config = _read(f"{home}/config.toml", tomllib.loads) if os.path.isdir(f"{home}/plugins/cache") else {}
    enabled = {key: plugin.get("enabled") for key, plugin in _tables(config.get("plugins"))}
    for market, known in _tables(config.get("marketplaces")):
        source, is_local = str(known.get("source")), known.get("source_type") == "local"
        installed = {
            name: version.path
            for name in _switched_on(enabled, market)
            for version in entries(f"{home}/plugins/cache/{market}/{name}")
        }
        folder = source if is_local else f"{home}/.tmp/marketplaces/{market}"
        yield _Marketplace({"path" if is_local else "url": source}, folder, installed, folders=("skills",))


def _of_gemini(home: str, caches: str) -> Iterator[_Marketplace]:
    """In Gemini CLI a person's skill or subagent hides an extension's, so only hooks and servers double."""
    return _extensions(home, "gemini", (_WHOLE,))


def _of_qwen(home: str, caches: str) -> Iterator[_Marketplace]:
    return _extensions(home, "qwen", _EVERY_FOLDER)


def _extensions(home: str, brand: str, folders: tuple[str, ...]) -> Iterator[_Marketplace]:
    """Each extension that the agent's manager installed, as a marketplace of one. syncd's have no record."""
    for extension in entries(f"{home}/extensions"):
        if not (record := _read(f"{extension.path}/.{brand}-extension-install.json")):
            continue
        source, is_local = str(record.get("source")), record.get("type") in ("local", "link")
        folder = source if record.get("type") == "link" else extension.path
        name = str(_read(f"{folder}/{brand}-extension.json").get("name", extension.name))
        if _is_on_at_home(as_table(_read(f"{home}/{_ENABLEMENT}").get(name)), os.path.dirname(home)):
            plugin = str(record.get("pluginName", name))
            listed = map(as_table, as_list(as_table(record.get("marketplaceConfig")).get("plugins")))
            entry = next((entry for entry in listed if entry.get("name") == plugin), {"name": plugin})
            origin = {"path": os.path.realpath(source)} if is_local else {"url": source}
            yield _Marketplace(origin, folder, {plugin: folder}, folders, [entry])


def _is_on_at_home(enablement: Json, home: str) -> bool:
    """The last rule that covers the whole home decides. One that switches off begins with `!`."""
    rules = [str(rule) for rule in as_list(enablement.get("overrides"))]
    covering = [rule for rule in rules if rule.endswith("*") and f"{home}/".startswith(rule.strip("!*"))]
    return not (covering and covering[-1].startswith("!"))


# By agent: what reads its marketplaces, and the files in its home that say which plugins are on.
_MANAGERS: dict[str, tuple[Callable[[str, str], Iterator[_Marketplace]], tuple[str, ...]]] = {
    CLAUDE: (_of_claude, ("plugins/installed_plugins.json", "settings.json")),
    "codex": (_of_codex, ("config.toml",)),
    "github-copilot": (_of_copilot, ("settings.json",)),
    "gemini-cli": (_of_gemini, (_ENABLEMENT,)),
    "qwen-code": (_of_qwen, (_ENABLEMENT,)),
}


def _switched_on(enabled: Json, market: str) -> list[str]:
    ending = f"@{market}"
    return [key.removesuffix(ending) for key, is_on in enabled.items() if is_on and key.endswith(ending)]


def _read(path: str, parse: Callable[[str], object] = json.loads) -> Json:
    try:
        return as_table(parse(read_bytes(path).decode()))
    except (OSError, ValueError, RecursionError):
        return {}


def _tables(value: object) -> list[tuple[str, Json]]:
    return [(key, as_table(inner)) for key, inner in as_table(value).items()]
