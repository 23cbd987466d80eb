"""syncd.toml: a config that anyone with commit rights may write, and so one that may do less."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from syncd.agents.detect import AgentChoices
from syncd.agents.table import CLAUDE, COPILOT
from syncd.config.load import Checker
from syncd.config.model import DEFAULT_INTERVAL, Config, FolderSource, GitSource, ManifestFile, either
from syncd.config.reading import checked_table, config_error, read_table
from syncd.git.checkout import Checkout

MANIFEST = "syncd.toml"
_PERSONAL_KEYS = ("interval", "timeout", "adopt", "notify", "allow")


def own_file(checkout: Checkout, name: str) -> str:
    """The path of a file at the project's root. Raises if it is a link out of the project."""
    path = f"{checkout.root}/{name}"
    if not checkout.holds(path):
        raise config_error(path, "it is a link that leaves the project", "Make it a plain file.")
    return path


def load_manifest(checkout: Checkout, personal: Config, table: dict[str, Any] | None = None) -> Config:
    """The project's config. The home's adds how agents are served, the timeout and managed `disabled`."""
    path = own_file(checkout, MANIFEST)
    table = read_table(path) if table is None else table
    file = checked_table(table, ManifestFile, path, refused=_PERSONAL_KEYS)
    if forbidden := next(_forbidden_keys(file), None):
        remedy = "Remove it. Each person decides that for themselves."
        if forbidden == "timeout":
            remedy = f"Move it to the top of your own config, {personal.path}. It counts for projects too."
        raise config_error(path, f"a project cannot set `{forbidden}`", remedy)
    config = Checker(path, (), personal.allowed).config(file, DEFAULT_INTERVAL)
    for name, source in config.sources.items():
        if isinstance(source, FolderSource) and not checkout.holds(source.root):
            raise config_error(path, f"`sources.{name}.folder` lies outside the project", "Use a git URL.")
        if isinstance(source, GitSource) and source.address.has_credentials:
            remedy = "Remove them, and let a git credential helper supply them."
            raise config_error(path, f"`sources.{name}.url` holds credentials", remedy)
        if isinstance(source, GitSource) and source.signers and not checkout.holds(source.signers):
            remedy = "Commit the file, and give its path from the project's root."
            raise config_error(path, f"`sources.{name}.signers` lies outside the project", remedy)
    shared = _shared_agents(config) if file.commit else frozenset()
    sources = dict(sorted(config.sources.items(), key=lambda item: item[1].scope != "personal"))
    return replace(
        config,
        is_blank=not table,
        sources=sources,
        timeout=personal.timeout,
        agents=_with_choices(config.agents, personal.agents, shared | {COPILOT} if file.commit else shared),
        commit=file.commit,
        shared_agents=shared,
        # One machine's policy must not delete what everyone has committed.
        disabled=config.disabled if file.commit else either(config.disabled, personal.managed_disabled),
        managed_disabled=personal.managed_disabled,
    )


def _forbidden_keys(file: ManifestFile) -> Iterator[str]:
    """The keys in it that only a person, or an administrator, may set."""
    for key in _PERSONAL_KEYS:
        if getattr(file, key) is not None:
            yield key
    if file.agents.custom:
        yield "agents.custom"
    for name, source in file.sources.items():
        if source.trust is not None:
            yield f"sources.{name}.trust"
        if source.hold.lower() == "grants":
            yield f'sources.{name}.hold = "grants"'
        if source.push:
            yield f"sources.{name}.push"


def _shared_agents(config: Config) -> frozenset[str]:
    """Claude Code, and the agents that the manifest names."""
    choices = config.agents
    named = {CLAUDE, *choices.link, *choices.copy, *choices.disabled}
    return frozenset(named.union(*(source.agents or () for source in config.sources.values())))


def _with_choices(project: AgentChoices, person: AgentChoices, shared: frozenset[str]) -> AgentChoices:
    """Add how the person has agents served, short of changing what the project commits."""

    def unshared(agents: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(agent for agent in agents if agent not in shared)

    return replace(
        project,
        exclude=project.exclude + unshared(person.exclude),
        copy=project.copy + unshared(person.copy),
        link=project.link + unshared(person.link),
    )
