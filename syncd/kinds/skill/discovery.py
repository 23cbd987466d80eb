"""Which folders of a repository are skills, and what they are called."""

from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import Selection
from syncd.content import frontmatter, limits, yamltext
from syncd.content.files import LINK, SKILL_MD, SUBMODULE, is_markdown, join, lies_in, parents
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import NOT_FOR_USE, skill_name
from syncd.content.offers import Head, SkillFingerprint, Skipped
from syncd.git.linked import LinkedCommit
from syncd.git.tree import Commit, Tree
from syncd.kinds.manifests import MANIFESTS, Places, places_of
from syncd.util.files import is_within
from syncd.util.problems import Problem, SyncdError, did_you_mean
from syncd.util.text import one_line, printable

_TEMPLATES = {"template", "template-skill", "skill-template"}


class Discovered(Struct, frozen=True):
    name: str  # Before any renaming.
    path: str
    head: Head
    selected: bool


class Discovery(Struct, frozen=True):
    skills: list[Discovered]  # Shallowest first, which is the order that settles a repeated name.
    heads: dict[str, Head]
    problems: list[Problem]
    skipped: list[Skipped] = []
    fingerprints: dict[str, SkillFingerprint] = {}  # By skill.
    nested: dict[str, dict[str, str]] = {}  # By skill: those inside it, by the path of their SKILL.md in it.


def discover(tree: Tree, selection: Selection, repository_name: str, known: Mapping[str, Head]) -> Discovery:
    """Find a selection's skills. `known` holds what an earlier run read from each SKILL.md, by blob."""
    search = _Search(tree, selection, repository_name, known)
    while True:  # A submodule may bring more skills, and more submodules.
        places = search.places()
        skills = search.skills(places)
        if not search.mount(search.submodules(places, skills)):
            break
    skills, nested = search.nesting(skills)
    fingerprints = {
        skill.path: SkillFingerprint(skill.name, search.blob_of(skill.path))
        for skill in skills
        if printable(skill.path) == skill.path
    }
    problems = [*places.problems, *search.problems, *_unmet(selection, skills)]
    return Discovery(skills, search.heads, problems, search.skipped(places, skills), fingerprints, nested)


class _Search:
    def __init__(self, tree: Tree, selection: Selection, repository: str, known: Mapping[str, Head]) -> None:
        self._tree, self._selection, self._repository, self._known = tree, selection, repository, known
        self._read: dict[str, Head] = {}  # By folder.
        self._reasons: dict[str, Skipped] = {}  # By folder.
        self.heads: dict[str, Head] = {}  # By blob.
        self.problems: list[Problem] = []

    def places(self) -> Places:
        """Find the folders to search."""
        tree, root = self._tree, self._selection.path
        self.mount([path for path in (*parents(root), root) if self._is_submodule(path)], needed=True)
        markers = _markers(tree, root)
        if len(markers) > limits.SOURCE_SKILLS:
            message = f"It has more than {limits.SOURCE_SKILLS:,} skills."
            raise SyncdError("too-large", message, "Subscribe to one of its folders, with --path.")
        if isinstance(tree, Commit) and not self._selection.plugins:  # One request, in place of three.
            paths = [join(root, name) for name in MANIFESTS] + [markers[path] for path in self._usual(root)]
            files = (tree.files[path] for path in paths if path in tree.files)
            tree.require(
                file.blob for file in files if file.mode != SUBMODULE and file.blob not in self._known
            )
        return places_of(tree, root, self._selection.plugins)

    def skills(self, places: Places) -> list[Discovered]:
        """Find the skills in those folders, and elsewhere any that the selection names."""
        selection, skills = self._selection, []
        usual = {path for base in places.searched for path in self._usual(base)}
        for skill in self._discovered(usual):
            is_meant_for_use = not (skill.head.internal or skill.name in _TEMPLATES)
            if is_meant_for_use or not selection.exact_names.isdisjoint(_names(skill, selection)):
                skills.append(skill)
            else:
                reason = "it is marked internal" if skill.head.internal else "it is a template"
                self._reasons[skill.path] = Skipped(printable(skill.path), reason, "--skill", skill.name)
        wanted = _not_found(selection, skills)
        for skill in self._discovered(_markers(self._tree, selection.path).keys() - usual) if wanted else ():
            if wanted & _names(skill, selection):
                wanted -= _names(skill, selection)
                skills.append(skill)
        return skills

    def submodules(self, places: Places, skills: list[Discovered]) -> list[str]:
        """Find the submodules that lie in a chosen skill, or where one that is wanted may be."""
        tree, selection = self._tree, self._selection
        found = {word for skill in skills for word in _names(skill, selection)}
        has_all = bool(selection.include) and found.issuperset(selection.include)

        def is_wanted(path: str) -> bool:
            if around := [skill for skill in skills if lies_in(path, skill.path)]:
                return any(skill.selected for skill in around)
            bases = (base for base in places.searched if lies_in(path, base))
            return any(is_within(base, path) for base in places.searched) or (
                not has_all and any(not _flaw(join(path, "any"), base) for base in bases)
            )

        return [path for path, file in tree.files.items() if file.mode == SUBMODULE and is_wanted(path)]

    def mount(self, submodules: list[str], *, needed: bool = False) -> bool:
        """Fetch submodules, and tell whether any came. One that has never come may go on failing."""
        tree, has_grown = self._tree, False
        if not isinstance(tree, LinkedCommit):
            return False
        for path in submodules:
            if path in self._reasons:
                continue
            try:
                tree.mount(path, tree.submodule_url(path), tree.files[path].blob)
                has_grown = True
            except SyncdError as error:
                code, remedy = error.problem.code, error.problem.remedy
                if code == "not-fetched":
                    raise
                which, why = f"Its submodule {one_line(path)}", error.problem.message
                if needed or tree.was_mounted(path):  # Or a passing failure would remove what it brought.
                    raise SyncdError(code, f"{which} cannot be had. {why}", remedy) from None
                self.problems.append(Problem("submodule", f"{which} was left out. {why}", remedy))
                self._reasons[path] = Skipped(printable(path), "it is a submodule that cannot be fetched")
        return has_grown

    def nesting(self, skills: list[Discovered]) -> tuple[list[Discovered], dict[str, dict[str, str]]]:
        """Settle the skills that lie inside others. One that an outer skill names by path comes with it."""
        by_path, selection = {skill.path: skill for skill in skills}, self._selection
        nested: dict[str, dict[str, str]] = {}
        for skill in skills:
            outers = [by_path[path] for path in ("", *parents(skill.path)) if skill.path and path in by_path]
            name = selection.name_for(skill.name, skill.path)
            twin = next((it for it in outers if selection.name_for(it.name, it.path) == name), None)
            if twin:
                del by_path[skill.path]
                self._reasons[skill.path] = _taken_by_path(skill.path, "the skill around it has its name")
            if not twin or self.blob_of(twin.path) == self.blob_of(skill.path):
                for outer in outers:
                    within = self._tree.marker_of(skill.path)[len(outer.path) :].lstrip("/")
                    nested.setdefault(outer.path, {})[within] = (twin or skill).path
        for root, inner in nested.items():
            left = [path for path in inner.values() if not by_path[path].selected]
            spare = {path for path in left if selection.allows(by_path[path].name, path)}
            text = self._markdown(root, inner.values()) if spare and by_path[root].selected else b""
            for within, path in inner.items():
                if path in spare and within.encode(errors="replace") in text:
                    by_path[path] = replace(by_path[path], selected=True)
        return list(by_path.values()), nested

    def skipped(self, places: Places, skills: list[Discovered]) -> list[Skipped]:
        tree, root = self._tree, self._selection.path
        skipped = {}
        for path in _markers(tree, root):
            skipped[path] = _taken_by_path(path, _flaw(path, root) or "no chosen plugin lists it")
        for path in filter(self._is_submodule, tree.under(root)):
            skipped[path] = _taken_by_path(path, "it is a submodule")
        skipped |= self._reasons
        for skill in skills:
            skipped.pop(skill.path, None)
            if not skill.selected:
                reason = "the choice of skills leaves it out"
                skipped[skill.path] = Skipped(printable(skill.path), reason, "--skill", skill.name)
        return [*(skipped[path] for path in sorted(skipped)), *places.skipped]

    def blob_of(self, folder: str) -> str:
        marker = self._tree.marker_of(folder)
        real = self._tree.follow(marker) or ""
        return self._tree.stamp(real if real in self._tree.files else marker)

    def _is_submodule(self, path: str) -> bool:
        return path in self._tree.files and self._tree.files[path].mode == SUBMODULE

    def _markdown(self, root: str, inner: Collection[str]) -> bytes:
        """A skill's own text, without that of the skills inside it."""
        others = tuple(f"{path}/" for path in inner if path != root)
        paths = [path for path in self._tree.under(root) if is_markdown(path) and not path.startswith(others)]
        return b"\n".join(data or b"" for _, data in self._tree.read(paths))

    def _usual(self, base: str) -> list[str]:
        """The skills in and below a folder, less those in a place not meant for use."""
        folders = _markers(self._tree, base)
        plain = [folder for folder in folders if not _flaw(folder, base)]
        if any(folder.rpartition("/")[2] not in _TEMPLATES for folder in plain):
            return plain
        return [folder for folder in folders if not _flaw(folder, base, dotted_too=True)]

    def _discovered(self, folders: Collection[str]) -> list[Discovered]:
        tree, skills = self._tree, []
        markers = {folder: tree.marker_of(folder) for folder in folders}
        for folder, marker in markers.items():
            if head := self._known.get(tree.stamp(marker)):
                self._read[folder] = head
        for path, data in tree.read([markers[folder] for folder in folders if folder not in self._read]):
            self._read[path.rpartition("/")[0]] = _head(data)
        for folder in sorted(folders, key=lambda path: (len(parents(path)), path)):
            head, marker = self._read[folder], markers[folder]
            if tree.files[marker].mode != LINK:
                self.heads[tree.stamp(marker)] = head
            is_in_skills = folder.split("/")[-2:-1] == ["skills"]
            if marker.endswith(SKILL_MD) or (head.name and head.summary) or is_in_skills:
                name = head.name or skill_name(folder.rpartition("/")[2] or self._repository)
                skills.append(Discovered(name, folder, head, self._selection.takes(name, folder)))
            else:  # Many a page of documentation is called skill.md.
                reason = f"its {marker[-len(SKILL_MD) :]} lacks a name or a description"
                self._reasons[folder] = Skipped(printable(folder), reason)
        return skills


def _taken_by_path(path: str, reason: str) -> Skipped:
    return Skipped(printable(path), reason, "--path", printable(path))


def _unmet(selection: Selection, skills: list[Discovered]) -> list[Problem]:
    """What the selection names and the repository lacks."""
    problems = []
    for name in sorted(_not_found(selection, skills)):
        otherwise = (
            "Choose anew with `syncd subscribe SOURCE --only --skill NAME`. "
            "If it is newer than a pin or a project's lock, move that first."
        )
        remedy = did_you_mean(name, (skill.name for skill in skills), otherwise)
        problems.append(Problem("no-such-skill", f"It has no skill called `{name}`.", remedy, skill=name))
    meant = {selection.name_for(skill.name, skill.path) for skill in skills}
    for name in sorted(set(selection.rename.values()) - meant):
        message = f"It has no skill that `rename` would call `{name}`."
        remedy = (
            f"`syncd rename SKILL {name} --source SOURCE` gives a skill that name, "
            f"and `syncd rename {name} --forget --source SOURCE` drops it."
        )
        problems.append(Problem("unused-rename", message, remedy, skill=name))
    return problems


def _not_found(selection: Selection, skills: list[Discovered]) -> set[str]:
    return selection.exact_names - {word for skill in skills for word in _names(skill, selection)}


def _names(skill: Discovered, selection: Selection) -> set[str]:
    formers = (former.name for former in selection.moves.get(skill.path, ()))
    return {skill.name, selection.name_for(skill.name, skill.path), *formers}


def _markers(tree: Tree, base: str) -> dict[str, str]:
    """The SKILL.md of each folder that has one in some letter case, by folder."""
    paths = (path for path in reversed(tree.under(base)) if path[-9:].lower() in ("skill.md", "/skill.md"))
    return {path.rpartition("/")[0]: path for path in paths}  # Upper case sorts first, and so wins.


def _flaw(folder: str, base: str, *, dotted_too: bool = False) -> str:
    """Why a search of `base` passes over the skill in a folder. Empty if it does not."""
    parts = folder[len(base) :].strip("/").split("/")
    unused = [part for part in parts[:-1] if part in NOT_FOR_USE]
    unused += [part for part in parts if part.startswith(".") and part != ".curated" and not dotted_too]
    return f"it lies in `{printable(unused[0])}`" if unused else ""


def _head(data: bytes | None) -> Head:
    if data is None:
        most = limits.SKILL_MD_BYTES // limits.MB
        return Head(fault=f"its SKILL.md is larger than {most} MB, or a link to no file in the repository")
    try:
        document = frontmatter.parse(data)
    except InvalidSkillError as error:
        return Head(fault=str(error))
    metadata = document.fields.get("metadata")
    internal = isinstance(metadata, dict) and yamltext.is_true(metadata.get("internal"))
    is_portable = document.fields.keys() <= frontmatter.PORTABLE_FIELDS
    return Head(
        skill_name(document.text("name")), document.text("description"), internal, is_portable=is_portable
    )
