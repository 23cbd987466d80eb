"""All that one skill needs, and what that needs in turn.

A place is a path from the installed skill's folder. Copies keep the repository's layout below one folder
there, so that a script among them finds its neighbours as it did.
"""

import posixpath
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

from msgspec import Struct

from syncd.content.files import SKILL_MD, Files, is_markdown, join, lies_in, normal
from syncd.content.naming import folded
from syncd.content.needs import PLUGIN_ROOT, SKILL_FOLDER, Lack, Reason, Reference, Start
from syncd.kinds.skill.needs.layout import RepositoryLayout, plugin_root
from syncd.kinds.skill.needs.references import PATH_CHARACTER, ROOT_VARIABLE, TEST_FOLDERS
from syncd.util.files import is_within

COPIES = "_needs"
INERT_SKILL_MD = "SKILL.copy.md"  # Codex and OpenCode would offer any SKILL.md as one more skill.
MOST_FILES = 2_000  # That one skill brings along.
_FROM_PLUGIN = (Start.PLUGIN, Start.HOOK)

NewTexts = dict[str, dict[Reference, str]]  # By the place of the file that has the references.


class Parcel(Struct, frozen=True):
    """A file or folder that comes whole or not at all."""

    path: str
    used: str  # The place of the part whose own needs count. A shared folder serves other skills too.
    files: Files  # By place. A companion's begin with `../`.
    origins: dict[str, str]  # The path of each, by place, before any link is followed.


class Route(Struct, frozen=True):
    """The new text for a reference, which holds only if its target comes."""

    place: str  # Of the file that has the reference.
    reference: Reference
    text: str
    target: str


class Closure:
    """Follows one skill's references, and notes what has to be fetched, rewritten or done without."""

    def __init__(self, layout: RepositoryLayout, root: str, own: Files) -> None:
        self._layout, self._root, self._verbatim = layout, root, layout.selection.verbatim
        taken = {folded(path.partition("/")[0]) for path in own}
        self._copies = COPIES
        while self._copies in taken:
            self._copies += "_"
        self._asked: set[tuple[str, str]] = set()
        self._waiting: list[Parcel] = []
        self._routes: list[Route] = []
        self.skills: set[str] = set()
        self.lacks: set[Lack] = set()
        self._refused: set[str] = set()  # The paths that do not come, so that no reference is led to them.

    def take_waiting(self) -> list[Parcel]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def new_texts(self) -> NewTexts:
        """The new text of each reference whose target comes."""
        texts: NewTexts = {}
        for route in self._routes:
            if route.target not in self._refused:
                texts.setdefault(route.place, {})[route.reference] = route.text
        return texts

    def refuse(self, path: str, reason: Reason) -> None:
        self._refused.add(path)
        self.lacks.add(Lack(path, reason))

    def follow(self, place: str, origin: str, references: Sequence[Reference]) -> None:
        """Take in the references of the file that lies at `origin` and is installed at `place`."""
        if references and not self._layout.may_look_at(len(references)):
            self.lacks.add(Lack(origin, Reason.TOO_LARGE))
            return
        uses_root = self._bring_named_parts(references) if is_markdown(place) else False
        for reference in references:
            if reference.start is Start.INSTALLED:
                self._installed(reference.text)
            elif reference.start in (Start.QUALIFIED, Start.CALLED):
                self._qualified(place, reference)
            elif not is_markdown(place):
                self._from_script(place, origin, reference)
            elif reference.start is not Start.MAYBE_PLUGIN:
                self._from_markdown(place, origin, reference, uses_root=uses_root)

    def bring_neighbours(self, origin: str, text: str) -> None:
        """Bring what lies beside a script, for its imports. From a folder of skills, only what it names."""
        folder = posixpath.dirname(origin)
        if folder and not is_within(self._root, folder):
            self._copy(folder)
            return
        words = set(re.findall(r"[\w-]+", text))
        for entry in self._layout.entries(folder):
            path = join(folder, entry)
            if entry.partition(".")[0] in words and not is_within(self._root, path):
                self._copy(path)

    def _from_markdown(self, place: str, origin: str, reference: Reference, *, uses_root: bool) -> None:
        found = self._layout.target(reference, origin, self._root)
        if found is None:
            return
        start, path = found
        if ROOT_VARIABLE.fullmatch(reference.text.rstrip("/")):
            goal = None if not uses_root else "" if path == self._root else self._place_of_copy(path)
        else:
            goal = self._goal(path)
        if goal is None:
            return
        from_skill = reference.start is Start.SKILL or (start == self._root and self._is_own(place))
        self._route(place, reference, path, "" if from_skill else posixpath.dirname(place), goal)

    def _route(self, place: str, reference: Reference, path: str, base: str, goal: str) -> None:
        """Have a reference lead from the place `base` to the place `goal`, unless it does already."""
        if reference.start in _FROM_PLUGIN:
            # In a skill's own hooks, Claude Code sets the plugin's variable to the skill's folder.
            text = join(SKILL_FOLDER if reference.start is Start.PLUGIN else PLUGIN_ROOT, goal)
        elif posixpath.normpath(posixpath.join(base, unquote(reference.text))) == posixpath.normpath(goal):
            return
        else:
            text = posixpath.relpath(f"/store/ /{goal}", f"/store/ /{base}")  # No skill is named " ".
        if text == reference.text.rstrip("/"):
            return
        if not re.fullmatch(f"{PATH_CHARACTER}*", goal):
            if reference.start is not Start.FILE:
                self.lacks.add(Lack(path, Reason.UNSAFE))
                return
            text = quote(text, errors="surrogateescape")
        if self._verbatim:
            self.lacks.add(Lack(path, Reason.VERBATIM))
        else:
            self._routes.append(Route(place, reference, text + "/" * reference.text.endswith("/"), path))

    def _goal(self, path: str) -> str | None:
        """The place that will hold a path, which is brought along if need be. None if it is no need."""
        layout, root = self._layout, self._root
        for spelling in (path, layout.real(path) or path):
            if lies_in(spelling, root):
                return spelling[len(root) :].lstrip("/")
            if lies_in(root, spelling):
                return None
            if (owner := layout.owner(spelling)) is not None:
                self.skills.add(owner)
                return join(f"../{layout.names[owner]}", spelling[len(owner) :].lstrip("/"))
        self._copy(path)
        return self._place_of_copy(path)

    def _bring_named_parts(self, references: Sequence[Reference]) -> bool:
        """For a text that sets out from the plugin's root, bring the folders there whose files it names."""
        plugin, is_used = plugin_root(self._layout.tree, self._root), False
        for reference in references:
            if reference.start is Start.MAYBE_PLUGIN:
                named = re.sub(r"^[A-Z_]+/", "", reference.text)  # A variable may have been set to the root.
                path, top = join(plugin, named), join(plugin, named.partition("/")[0])
                is_own = self._layout.has(join(self._root, named))
                if path in self._layout.tree.files and not is_own and not is_within(self._root, top):
                    self._copy(top)
                    is_used = True
        return is_used

    def _from_script(self, place: str, origin: str, reference: Reference) -> None:
        """Bring what a script names to where it looks for it, as a script is never rewritten."""
        root, is_copy = self._root, place.startswith(f"{self._copies}/")
        path = self._layout.imported(reference, origin, root)
        if path is None and reference.start not in _FROM_PLUGIN and not is_copy:
            # The script may make the rest of the path.
            path = self._layout.nearest(normal(posixpath.dirname(origin), reference.text) or "")
        if not path or not root or is_within(root, path):
            return
        above = posixpath.dirname(root)
        if reference.start in _FROM_PLUGIN:
            self.lacks.add(Lack(path, Reason.NOT_BESIDE))
        elif is_copy:
            self._copy(path)
        elif above and not is_within(path, above):
            self.lacks.add(Lack(path, Reason.NOT_BESIDE))
        elif not is_within(path, root):
            self._beside(above, path[len(above) :].lstrip("/"))

    def _beside(self, above: str, named: str) -> None:
        """Bring the folder beside the skill in which `named` lies."""
        layout, name = self._layout, named.partition("/")[0]
        path = join(above, name)
        if name in TEST_FOLDERS:
            return
        if layout.names.get(path) == name:
            self.skills.add(path)
        elif join(path, SKILL_MD) in layout.tree.files:
            self.lacks.add(Lack(path, Reason.RENAMED))
        elif above in layout.names:
            self.skills.add(above)
            self.lacks.add(Lack(path, Reason.IN_OUTER))
        elif name.startswith(".") or name in layout.folders or layout.file(path):
            self.lacks.add(Lack(path, Reason.NOT_BESIDE))
        else:
            self._pack(path, f"../{name}", used=f"../{named}")

    def _installed(self, named: str) -> None:
        name, _, rest = named.partition("/")
        folder = self._layout.folders.get(name)
        if folder is None or folder == self._root or not rest:
            return
        if (path := normal(folder, rest)) and self._layout.has(path):
            self.skills.add(folder)

    def _qualified(self, place: str, reference: Reference) -> None:
        subagents = self._layout.subagent_names(self._root) if reference.start is Start.QUALIFIED else {}
        sibling = self._layout.sibling_name(self._root, reference.text.partition(":")[2])
        if not self._verbatim and (name := subagents.get(reference.text, sibling)):
            self._routes.append(Route(place, reference, name, reference.text))

    def _copy(self, path: str) -> None:
        if self._verbatim:
            self.lacks.add(Lack(path, Reason.VERBATIM))
        else:
            self._pack(path, join(self._copies, path), used=self._copies)

    def _pack(self, path: str, place: str, *, used: str) -> None:
        if (place, used) in self._asked:
            return
        self._asked.add((place, used))
        real = self._layout.real(path) or path
        inside = self._layout.tree.under(real) or [real]
        if len(inside) > MOST_FILES or not self._layout.may_look_at(len(inside)):
            self.refuse(path, Reason.TOO_LARGE)
            return
        parcel = Parcel(path, used, {}, {})
        for source in inside:
            rest = source[len(real) :]
            if file := self._layout.file(source):
                parcel.files[_inert(place + rest)] = file
                parcel.origins[_inert(place + rest)] = path + rest
            else:
                self.refuse(path + rest, Reason.NOT_A_FILE)
        self._waiting.append(parcel)

    def _place_of_copy(self, path: str) -> str:
        return _inert(join(self._copies, path))

    def _is_own(self, place: str) -> bool:
        return not place.startswith((f"{self._copies}/", "../"))


def _inert(place: str) -> str:
    folder, _, name = place.rpartition("/")
    return join(folder, INERT_SKILL_MD) if folded(name) == folded(SKILL_MD) else place
