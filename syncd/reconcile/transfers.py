"""The steps by which a folder changes hands. A pass takes them first, then plans from what they leave."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncd.content.files import REGULAR, SKILL_MD, File, Files, as_committed, blob_id
from syncd.content.offers import Catalog, Offer
from syncd.git import blobs
from syncd.git.mirror import Mirror
from syncd.reconcile.observe import AgentFolder, Found
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.store.folder import Folder, folder_by
from syncd.store.history import Change
from syncd.store.layout import Store
from syncd.store.receipt import Receipt
from syncd.store.scan import Contents, Scanner
from syncd.store.trash import Entry, Trash, Undo
from syncd.util.cache import digest
from syncd.util.files import entries, read_bytes, replace_file
from syncd.util.problems import Problem


class Unmanaged(Struct, frozen=True):
    """A real folder in an agent's own place."""

    agent_folder: AgentFolder
    folder: Folder

    @property
    def path(self) -> str:
        return self.folder.path

    @property
    def agent_ids(self) -> list[str]:
        return [agent.id for agent in self.agent_folder.agents]

    @property
    def needs_link(self) -> bool:
        return any(agent.mode != "native" for agent in self.agent_folder.agents)


class MoveIn(Struct, frozen=True):
    """Leave one folder of a name, in the store, and links to it where the agents had theirs."""

    key: str
    name: str  # As the folder that stays spells it.
    holder: str  # The live folder that has the name now, if one does.
    mover: Unmanaged | None  # It takes the name. The holder goes to the trash.
    duplicates: list[tuple[Unmanaged, Files]]  # They give way to links, unless they have changed by then.
    tied_to: str = ""  # Among folders that need each other, the key of one. They are restored together.


class Convert(Struct, frozen=True):
    """Make a skill of one of Claude Code's legacy commands."""

    name: str
    path: str  # The command's file,
    original: bytes  # and what it held.
    files: dict[str, bytes]


class InstallerChange(Struct, frozen=True):
    """A SKILL.md as an installer left it, and without that installer's changes."""

    old: bytes
    new: bytes


class TakeOver(Struct, frozen=True):
    """Make a person's folder a source's skill. Whatever differs from the receipt is then an edit."""

    receipt: Receipt
    undo: Undo  # For the note of its copy in the trash.
    installer_change: InstallerChange | None


class FollowPublished(Struct, frozen=True):
    """End the wait for a published skill, whose name or path its source now offers."""

    record: str  # The file that stood for it.
    receipt: Receipt | None = None  # None: the folder is gone, or upstream's is another skill.
    was_changed: bool = False  # In review.
    pushed_from: str | None = None  # The folder, if it is installed already and its edits were pushed.


class PutBack(Struct, frozen=True):
    """Bring an entry back from the trash. Whatever holds its name goes there in its turn."""

    trash: Trash
    entry: Entry
    store: Store  # The site's, or that of an agent's folder.
    keeps_receipt: bool  # False: no source offers it, so it is the person's own from here on.
    links: frozenset[str]  # The names there that are syncd's links, and so not worth keeping.
    change: Change | None  # Of an adoption, only each name's last entry is reported.


class EditConfig(Struct, frozen=True):
    """Let the command edit the config or another tool's lock file, at the point where a crash is harmless."""

    run: Callable[[Site, Report], Site]


class Relocate(Struct, frozen=True):
    """Move an entry of a former work area into the present one, whole and never over anything."""

    store: Store  # The site's, or that of an agent's folder.
    path: str
    to: str

    @property
    def is_possible(self) -> bool:
        return os.path.lexists(self.path) and not os.path.lexists(self.to)


Transfer = Relocate | MoveIn | Convert | TakeOver | FollowPublished | PutBack | EditConfig


def changes_of(site: Site, steps: Iterable[Transfer]) -> list[Change]:
    """What to report of these steps. A skill that is both moved and taken over is adopted once."""
    changes: dict[str, Change] = {}
    for step in steps:
        match step:
            case MoveIn(name=name) | Convert(name=name):
                changes[name] = Change("adopt", name, path=f"{site.store.live}/{name}")
            case TakeOver(receipt=receipt) | FollowPublished(receipt=receipt, pushed_from=None) if receipt:
                name, path = receipt.name, f"{site.store.live}/{receipt.name}"
                changes[name] = Change("adopt", name, receipt.source, receipt.commit, path=path)
            case PutBack(change=change) if change:
                changes[change.skill] = change
    return list(changes.values())


def notes_of(site: Site, steps: Iterable[Transfer]) -> list[Problem]:
    """What to report of the steps that change no skill."""
    if not any(isinstance(step, Relocate) for step in steps):
        return []
    message = f"The store or an agent's folder has moved, so what is put aside follows, in {site.paths.work}."
    return [Problem("relocated", message, "", "note")]


def found_after(site: Site, found: Found, steps: Iterable[Transfer]) -> Found:
    """What a dry run would observe after these steps. `restore` has no dry run."""
    for step in steps:
        match step:
            case MoveIn():
                found = _moved_in(site, found, step)
            case Convert(name=name):
                others = [folder for folder in found.folders if folder.name != name]
                files = {path: File(REGULAR, blob_id(data)) for path, data in step.files.items()}
                converted = Folder(f"{site.store.live}/{name}", name, contents=Contents(files))
                found = replace(found, folders=[*others, converted])
            case TakeOver(receipt=receipt):
                found = _with_receipt(found, receipt, step.installer_change)
                found = replace(found, consent={receipt.repository: {}} | found.consent)
            case FollowPublished(receipt=receipt, pushed_from=path) if receipt and path:
                pushed = folder_by(receipt, path, Scanner())
                found = replace(found, folders=[pushed if old.path == path else old for old in found.folders])
            case FollowPublished(receipt=receipt) if receipt:
                found = _with_receipt(found, receipt, None)
    return found


def _moved_in(site: Site, found: Found, step: MoveIn) -> Found:
    """Predict an adoption. A folder that moves keeps its old path, where its files can be read."""
    folders, leaving = found.folders, [unmanaged for unmanaged, _ in step.duplicates]
    if step.mover:
        folders = [step.mover.folder, *(folder for folder in folders if folder.path != step.holder)]
        leaving.append(step.mover)
    by_path = {agent_folder.path: agent_folder for agent_folder in found.agent_folders}
    for unmanaged in leaving:
        old = by_path[unmanaged.agent_folder.path]
        links = dict(old.links)
        if unmanaged is not step.mover or unmanaged.needs_link:
            links[step.name] = os.path.relpath(f"{site.store.live}/{step.name}", old.path)
        others = {name: other for name, other in old.others.items() if other.path != unmanaged.path}
        by_path[old.path] = replace(old, links=links, others=others)
    return replace(found, folders=folders, agent_folders=list(by_path.values()))


def _with_receipt(found: Found, receipt: Receipt, installer_change: InstallerChange | None) -> Found:
    own = next(folder for folder in found.folders if folder.name == receipt.name and not folder.receipt)
    taken = folder_by(receipt, own.path, Scanner(), own.kind)
    if installer_change:
        taken.files[SKILL_MD] = File(taken.files[SKILL_MD].mode, blob_id(installer_change.new))
    return replace(found, folders=[taken if folder is own else folder for folder in found.folders])


def is_placeholder(path: str, agents_folder: str) -> bool:
    """Whether it is the link that is in the store for an instant, to trade places with an agent's skill."""
    is_dead_link = os.path.islink(path) and not os.path.exists(path)
    return is_dead_link and os.readlink(path) == os.path.relpath(path, agents_folder)


def is_converted(site: Site, step: Convert) -> bool:
    """Whether the store has the skill already, from a run that was cut short."""
    with suppress(OSError):
        return read_bytes(f"{site.store.live}/{step.name}/{SKILL_MD}") == step.files[SKILL_MD]
    return False


class _Pending(Struct, frozen=True):
    """The file that stands for a published skill until it is merged."""

    receipt: Receipt
    before: Receipt | None = None  # For pushed edits: the one that the folder had.


def await_merge(store: Store, receipt: Receipt, before: Receipt | None = None) -> None:
    """Have a pass give a folder this receipt, once the source offers what was sent."""
    replace_file(
        f"{store.work}/published/{digest(receipt.name)}.json", msgspec.json.encode(_Pending(receipt, before))
    )


def plan_published(site: Site, found: Found) -> Iterator[FollowPublished]:
    """Plan to end the wait for each published skill that its source now offers."""
    for entry in entries(f"{site.store.work}/published"):
        with suppress(OSError, msgspec.DecodeError):
            pending = msgspec.json.decode(read_bytes(entry.path), type=_Pending)
            sent, before = pending.receipt, pending.before
            path, catalog = f"{site.store.live}/{sent.name}", found.catalogs.get(sent.source)
            if catalog is None or (offer := _offer_of(sent, catalog)) is None:
                continue
            if before:
                # What was pushed becomes the base, or a line's next edit would clash with its last.
                folder = next((folder for folder in found.folders if folder.receipt == before), None)
                if folder is None:
                    yield FollowPublished(entry.path)
                elif offer.committed != as_committed(before.offered, before.originals):
                    yield FollowPublished(entry.path, sent, pushed_from=folder.path)
                continue
            is_own = any(own.path == path and own.is_skill and not own.receipt for own in found.folders)
            if is_own and not os.path.islink(path) and _is_the_one_sent(site, offer, sent, path):
                receipt = replace(sent, path=offer.path, commit=catalog.commit, ignores=offer.ignores)
                yield FollowPublished(entry.path, receipt, offer.own_files != sent.files)
            else:
                yield FollowPublished(entry.path)


def _offer_of(receipt: Receipt, catalog: Catalog) -> Offer | None:
    offers = (offer for offer in catalog.offers if receipt.path == offer.path or receipt.name == offer.name)
    return next((offer for offer in offers if not offer.fault), None)


def _is_the_one_sent(site: Site, offer: Offer, sent: Receipt, path: str) -> bool:
    """Whether an offer is what was sent, perhaps changed in review, and no other skill of that name."""
    blob = offer.committed[SKILL_MD].blob
    if blob == sent.files[SKILL_MD].blob:
        return True
    merged = blobs.read(Mirror(site.paths.cache, sent.repository).path, [blob]).get(blob, b"")
    mine, theirs = (
        {
            line
            for line in map(bytes.strip, text.splitlines())
            if line not in (b"", b"---") and not line.startswith(b"name:")
        }
        for text in (read_bytes(f"{path}/{SKILL_MD}"), merged)
    )
    return 2 * len(mine & theirs) >= len(mine)
