"""The generated files that give each agent a kind's live things, for a kind that agents take as one file."""

import os
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.content.files import REGULAR, File, blob_id
from syncd.content.receipt_comment import GeneratedFrom, with_receipt
from syncd.kinds.protocol import Generated
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import AgentFolder
from syncd.reconcile.plan_agents import AgentFolderPlan
from syncd.reconcile.plan_store import StorePlan, live_path
from syncd.reconcile.site import Site
from syncd.reconcile.steps import AgentStep, FilePlan, FileStep
from syncd.sources.catalog import maker
from syncd.store.clashes import Clash, Resolution
from syncd.store.loose import LooseFile
from syncd.store.merge import Texts, merge_file
from syncd.store.trash import TrashReason
from syncd.store.version import Version
from syncd.util.cache import CacheFile, Memo, digest
from syncd.util.files import read_bytes


class _Outline(Struct, frozen=True, array_like=True):
    """What generating would give. It is cached, so that a pass with nothing to do parses nothing."""

    file_name: str
    blob: str
    refusal: str


class _UnreadableError(Exception):
    """The store's file cannot be read just now."""


class _Generator:
    """Has the kind write each agent's dialect of a stored file."""

    def __init__(self, site: Site, store: StorePlan) -> None:
        self._site, self._store = site, store
        path = f"{site.paths.cache}/generated/{digest(site.store.live)}"
        self.outlines = Memo(CacheFile(path, maker()), _Outline)
        self._made: dict[tuple[str, str], Generated] = {}

    def outline(self, agent: Agent, candidate: Candidate) -> _Outline:
        def work_out() -> _Outline:
            made = self.file(agent, candidate)
            return _Outline(made.file_name, blob_id(made.data), made.refusal)

        marker = self._store.versions[candidate.name].files.get(self._site.kind.marker)
        key = f"{agent.id} {marker and marker.blob} {candidate.place} {candidate.name}"
        return self.outlines.get(key, work_out)

    def file(self, agent: Agent, candidate: Candidate) -> Generated:
        key = agent.id, candidate.name
        if key not in self._made:
            version = self._store.versions[candidate.name]
            version = replace(version, disk_path=candidate.folder.path) if candidate.folder else version
            self._made[key] = self._generate(agent, candidate.name, version, live_path(self._site, candidate))
        return self._made[key]

    def base(self, agent: Agent, file: LooseFile, candidate: Candidate) -> bytes | None:
        """Find what an edited file held at first: as a pass kept it, or as the store still gives it."""
        with suppress(OSError):
            if blob_id(kept := read_bytes(f"{self._site.store.bases}/{file.written}")) == file.written:
                return kept
        if (folder := candidate.folder) and folder.receipt:
            installed = Version(folder.receipt, folder.files, disk_path=folder.path)
            with suppress(_UnreadableError):
                made = self._generate(agent, file.origin.name, installed, folder.path)
                return made.data if blob_id(made.data) == file.written else None
        return None

    def _generate(self, agent: Agent, name: str, version: Version, folder: str) -> Generated:
        kind = self._site.kind
        assert kind.generate
        marker = version.read(version.files.keys() & {kind.marker}).get(kind.marker)
        if marker is None:
            raise _UnreadableError
        if self._site.config.commit:  # Each clone lies somewhere else.
            folder = os.path.relpath(folder, self._site.project)
        return kind.generate(agent.id, name, marker, folder)


def plan_file_folders(
    site: Site, agent_folders: list[AgentFolder], store: StorePlan, reset: frozenset[str]
) -> list[AgentFolderPlan]:
    """Plan the files of every agent's folder."""
    generator = _Generator(site, store)
    plans: dict[str, AgentFolderPlan] = {}
    # An agent that also reads another's folder comes last, to see what it is offered there.
    for folder in sorted(agent_folders, key=lambda folder: len(folder.agents[0].reads)):
        elsewhere = [plans[path].serves for path in folder.agents[0].reads[1:] if path in plans]
        planner = _Planner(site, folder, store, generator, reset)
        plans[folder.path] = planner.plan(set[str]().union(*elsewhere))
    generator.outlines.save()
    return list(plans.values())


class _Planner:
    def __init__(
        self, site: Site, folder: AgentFolder, store: StorePlan, generator: _Generator, reset: frozenset[str]
    ) -> None:
        self._site, self._folder, self._store = site, folder, store
        self._generator, self._reset = generator, reset
        self._agent = folder.agents[0]
        self._files, self._steps = FilePlan(), list[AgentStep]()
        self._own = _files_by_candidate(folder.files, store.candidates)

    def plan(self, reached_elsewhere: set[str]) -> AgentFolderPlan:
        serves, blocked, kept = set(), [], set()
        for candidate in filter(self._is_served, self._store.candidates):
            name, old = candidate.name, self._own.get(candidate.identity)
            # One that it finds in another's folder anyway must keep its limits.
            if self._agent.id in candidate.denied and name not in reached_elsewhere:
                continue
            outline = None
            with suppress(_UnreadableError):  # Any old file stays as it is.
                outline = self._outline(candidate)
                if outline.refusal:
                    self._files.refused[name] = outline.refusal
                    # Only a file of its own keeps the agent from running another's without the limits.
                    if not (outline.file_name and name in reached_elsewhere):
                        continue
                if name in self._folder.taken or outline.file_name in self._folder.taken:
                    blocked.append(name)
                    continue
                self._bring_to(candidate, outline, old)
            if old:
                kept.add(old.path)
            if (outline or old) and name not in self._files.refused:
                serves.add(name)
        self._plan_leaving(kept)
        return AgentFolderPlan(self._folder, serves, blocked, self._steps, files=self._files)

    def _is_served(self, candidate: Candidate) -> bool:
        is_installed = candidate.is_live and candidate.source and candidate.name in self._store.versions
        return bool(is_installed) and not self._agent.excluded

    def _outline(self, candidate: Candidate) -> _Outline:
        if others := self._folder.agents[1:]:
            return _Outline("", "", f"its folder is also {others[0].row.name}'s, which needs another format")
        return self._generator.outline(self._agent, candidate)

    def _bring_to(self, candidate: Candidate, outline: _Outline, old: LooseFile | None) -> None:
        """Plan the step that gives the agent the outlined file, with any edit of the old one merged in."""
        assert candidate.source
        name, path = candidate.name, f"{self._folder.path}/{outline.file_name}"
        origin = GeneratedFrom(name, candidate.source.repository, candidate.identity[1], outline.file_name)
        edited = old if old and old.is_edited else None
        base = self._keep_base(edited, candidate) if edited else None
        reason: TrashReason | None = None
        if edited and name in self._reset:
            edited, reason = None, "reset"
        elif edited:
            self._files.edited[name] = edited
        if old and not reason and (old.path, old.origin, old.written) == (path, origin, outline.blob):
            return
        content, written = self._generator.file(self._agent, candidate).data, outline.blob
        if edited and (edited.written == written or edited.content == content):
            content = edited.content
        elif edited:
            merged = self._merged(edited, base, content)
            if isinstance(merged, bytes):
                if merged == content:  # Nothing is left of the edit.
                    del self._files.edited[name]
                content, reason = merged, "merge"
            elif candidate.scope == "managed":
                reason = "merge"
            else:
                self._files.conflicts[name], self._files.clashes[name] = content, merged
                content, written = edited.content, edited.written
                if (edited.path, edited.origin) == (path, origin):
                    return
        change = self._folder.change("copy", name, path, self._site, candidate.source.name)
        self._steps.append(FileStep(change, old, with_receipt(content, origin, written), reason))

    def _merged(self, edited: LooseFile, base: bytes | None, newer: bytes) -> bytes | Clash:
        kind, sides = self._site.kind, [File(REGULAR, blob_id(data)) for data in (edited.content, newer)]
        clash, texts = Clash(kind.marker, sides[0], sides[1]), Texts(base, edited.content, newer)
        return merge_file(kind, clash, texts, edited.resolution or Resolution())

    def _keep_base(self, file: LooseFile, candidate: Candidate) -> bytes | None:
        if base := self._generator.base(self._agent, file, candidate):
            self._files.bases[file.written] = base
        return base

    def _plan_leaving(self, kept: set[str]) -> None:
        """Take away the files that are not `kept`. An edited one is parked while its origin may return."""
        owners = {
            self._own[candidate.identity].path: candidate
            for candidate in self._store.candidates
            if candidate.identity in self._own
        }
        live = {file.origin.name: file.content for file in self._folder.files if self._is_live(file)}
        for file in (file for file in self._folder.files if file.path not in kept):
            change = self._folder.change("uncopy", file.origin.name, file.path, self._site)
            is_live = self._is_live(file)
            if file.is_edited and file.path in owners:
                self._keep_base(file, owners[file.path])
                if is_live:
                    self._steps.append(FileStep(change, file, parks=True))
                continue
            reason: TrashReason | None = None
            if file.is_edited and is_live:
                reason = "removed"
            elif file.is_edited and live.get(file.origin.name) != file.content:
                reason = "interrupted"
            self._steps.append(FileStep(change, file, None, reason, is_reported=is_live))

    def _is_live(self, file: LooseFile) -> bool:
        return os.path.dirname(file.path) == self._folder.path


def _files_by_candidate(
    files: list[LooseFile], candidates: list[Candidate]
) -> dict[tuple[str, str], LooseFile]:
    """Find each candidate's file by its identity, even if it was renamed or moved. Live ones come first."""
    ranked = sorted(candidates, key=lambda candidate: not candidate.is_live)
    found: dict[tuple[str, str], LooseFile] = {}
    for by_name in (False, True):
        free: dict[tuple[str, str], LooseFile] = {}
        taken = {file.origin for file in found.values()}
        for file in (file for file in files if file.origin not in taken):
            free.setdefault((file.origin.repository, file.origin.name if by_name else file.origin.path), file)
        for candidate in ranked:
            word = candidate.name if by_name else candidate.identity[1]
            for key in ((owner.repository, word) for owner in (candidate.source, candidate.receipt) if owner):
                if candidate.identity not in found and key in free:
                    found[candidate.identity] = free.pop(key)
    return found
