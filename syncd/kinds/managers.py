"""What an agent already has from a source's repository, through its own plugin manager."""

import json
import os
import posixpath
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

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


class _Plugin(Struct, frozen=True):
    """A plugin that an agent has installed and switched on."""

    repository: str
    home: str  # Its folder in the repository.
    installed: str  # The agent's copy.
    skills: list[str]  # The only ones that it has, where it shares its folder with other plugins.
    folders: tuple[str, ...]  # Those of its folders that the agent would load beside syncd's.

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


class _Manager(Struct, frozen=True):
    plugins: Callable[[str, str], Iterator[_Plugin]]  # From the agent's home and the folder of caches.
    files: tuple[str, ...]  # Those in its home that say which plugins are on.


def provided(
    agents: Iterable[Agent], sources: Mapping[str, Source], catalogs: Mapping[str, Catalog], caches: str
) -> Provided:
    """Find the offers that agents have in a plugin that is switched on for every folder."""
    found: Provided = {}
    for agent in (agent for agent in agents if agent.id in _MANAGERS and agent.homes):
        for plugin in _MANAGERS[agent.id].plugins(agent.homes[0], caches):
            for name, catalog in catalogs.items():
                is_same = sources[name].repository == plugin.repository
                for offer in filter(plugin.has, catalog.offers if is_same else ()):
                    found[name, offer.path] = found.get((name, offer.path), frozenset()) | {agent.id}
    return found


def manager_files(agent: Agent) -> list[str]:
    """The files that change when one of an agent's plugins is installed, removed or switched."""
    names = _MANAGERS[agent.id].files if agent.id in _MANAGERS else ()
    return [f"{home}/{name}" for home in agent.homes for name in names]


def _listed(folder: str, names: Collection[str]) -> list[Json]:
    """The entries of these plugins in the agent's copy of a marketplace."""
    listed = as_list(_read(f"{folder}/{MARKETPLACE}").get("plugins")) if names else []
    return [entry for entry in map(as_table, listed) if str(entry.get("name")) in names]


def _plugin(entry: Json, origin: Json, installed: str, folders: tuple[str, ...] = _EVERY_FOLDER) -> _Plugin:
    """Read a marketplace's entry. `origin` has the marketplace's `url`, `repo` or local `path`."""
    folder = entry.get("source", "./")
    if isinstance(folder, dict):  # The plugin has a repository of its own.
        origin, folder = folder, folder.get("path", "")
    repository = str(origin.get("path", ""))
    with suppress(UsageError):
        repository = parse_address(str(origin.get("url") or origin.get("repo") or "")).repository
    home = posixpath.normpath(str(folder)).removesuffix(".")
    listed = [] if home else [posixpath.normpath(str(path)) for path in as_list(entry.get("skills") or None)]
    return _Plugin(repository, home, installed, listed, folders)


def _of_claude(home: str, caches: str) -> Iterator[_Plugin]:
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
        for entry in _listed(str(known.get("installLocation")), installed):
            yield _plugin(entry, as_table(known.get("source")), installed[str(entry["name"])])


def _of_copilot(home: str, caches: str) -> Iterator[_Plugin]:
    settings = _read(f"{home}/settings.json")
    for market, known in _tables(settings.get("extraKnownMarketplaces")):
        origin = as_table(known.get("source"))
        names = _switched_on(as_table(settings.get("enabledPlugins")), market)
        if origin.get("source") == "directory":  # Its plugins load in place.
            folder = str(origin.get("path"))
            for plugin in (_plugin(entry, origin, folder) for entry in _listed(folder, names)):
                yield replace(plugin, installed=f"{folder}/{plugin.home}")
            continue
        for clone in entries(f"{caches}/copilot/marketplaces") if names else ():
            if _read(f"{clone.path}/{MARKETPLACE}").get("name") == market:
                for entry in _listed(clone.path, names):
                    yield _plugin(entry, origin, f"{home}/installed-plugins/{market}/{entry['name']}")


def _of_codex(home: str, caches: str) -> Iterator[_Plugin]:
    config = _read(f"{home}/config.toml", tomllib.loads) if os.path.isdir(f"{home}/plugins/cache") else {}
    enabled = {key: plugin.get("enabled") for key, plugin in _tables(config.get("plugins"))}
    for market, known in _tables(config.get("marketplaces")):
        source, is_local = str(known.get("source")), known.get("source_type") == "local"
        installed = {
            name: version.path
            for name in _switched_on(enabled, market)
            for version in entries(f"{home}/plugins/cache/{market}/{name}")
        }
        origin = {"path" if is_local else "url": source}
        for entry in _listed(source if is_local else f"{home}/.tmp/marketplaces/{market}", installed):
            yield _plugin(entry, origin, installed[str(entry["name"])], ("skills",))


def _extensions(brand: str, folders: tuple[str, ...], home: str, caches: str) -> Iterator[_Plugin]:
    """Find the extensions that the agent's manager installed. syncd's have no record."""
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
            yield _plugin(entry, origin, folder, folders)


def _is_on_at_home(enablement: Json, home: str) -> bool:
    """The last rule that covers the whole home decides. One that switches off begins with `!`."""
    rules = [str(rule) for rule in as_list(enablement.get("overrides"))]
    covering = [rule for rule in rules if rule.endswith("*") and f"{home}/".startswith(rule.strip("!*"))]
    return not (covering and covering[-1].startswith("!"))


_MANAGERS = {
    CLAUDE: _Manager(_of_claude, ("plugins/installed_plugins.json", "settings.json")),
    "codex": _Manager(_of_codex, ("config.toml",)),
    "github-copilot": _Manager(_of_copilot, ("settings.json",)),
    # There a person's skill or subagent hides an extension's, so only hooks and servers double.
    "gemini-cli": _Manager(partial(_extensions, "gemini", (_WHOLE,)), (_ENABLEMENT,)),
    "qwen-code": _Manager(partial(_extensions, "qwen", _EVERY_FOLDER), (_ENABLEMENT,)),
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
