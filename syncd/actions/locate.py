"""From what a person typed after `subscribe`, or pasted from a README or a browser, to a source's keys."""

import os
import re
from collections.abc import Collection
from itertools import chain, count
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.address import Address, parse_address, require_allowed
from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.git.errors import WebPageError
from syncd.git.mirror import Mirror
from syncd.git.remote import Remote
from syncd.util.files import is_within
from syncd.util.problems import SyncdError, UsageError
from syncd.util.text import one_line, redact

_KINDS_OF_REF = ("refs/heads/", "refs/tags/")
_SAYS_LITTLE = ("skills", "agent-skills", "agents", "claude-skills")


class Location(Struct, frozen=True):
    keys: dict[str, str]  # `url` or `folder`, and what a pasted page says of `ref` and `path`.
    repository: str
    names: list[str]  # For the source, best first.
    skill: str = ""  # The one that the address names, if any.

    def free_name(self, taken: Collection[str]) -> str:
        numbered = (f"{self.names[0]}-{number}" for number in count(2))
        return next(name for name in chain(self.names, numbered) if name not in taken)


def locate(paths: Paths, text: str, timeout: float, project_root: str = "") -> Location:
    """Work out which source a typed address or folder means."""
    path = os.path.abspath(os.path.expanduser(text))
    if text and os.path.isdir(path) and not _is_bare_repository(path):
        return _folder(paths, path, project_root)
    refuse_archive(text)
    if text.startswith((".", "/", "~")) and not any(map(_exists, (path, path.partition("#")[0]))):
        raise UsageError("no-folder", f"There is no folder {path}.", "Check the path, or give a git URL.")
    pasted = parse_pasted(path if text and (os.path.isdir(path) or text.startswith(".")) else text)
    address = pasted.address
    keys = {"url": address.url} | ({"path": pasted.path} if pasted.path else {})
    if address.page:
        require_allowed(address, load_config(paths).allowed)
        keys |= _split_page(paths, address, timeout)
    elif address.ref:
        keys["ref"] = address.ref
    steps, name = address.repository.split("/"), address.name
    owner = steps[-2] if len(steps) > 2 else ""  # The first step is the host.
    hosted = not address.repository.startswith("/") and owner
    names = [owner if hosted and name.lower() in _SAYS_LITTLE else name, f"{owner}-{name}"]
    return Location(keys, address.repository, [_source_name(name) for name in names], pasted.skill)


def _folder(paths: Paths, path: str, project_root: str) -> Location:
    real = os.path.realpath(path)
    if is_within(real, paths.store) or is_within(real, paths.work):
        raise UsageError(
            "in-store", f"{path} is in the store already.", "Run `syncd sync` to link what is there."
        )
    if project_root:
        written, path = os.path.relpath(real, project_root), real
    else:
        written = "~" + path[len(paths.home) :] if is_within(path, paths.home) else path
    return Location({"folder": written}, path, [_source_name(os.path.basename(path))])


def _exists(path: str) -> bool:
    return os.path.exists(path) or os.path.exists(f"{path}.git")


def _is_bare_repository(path: str) -> bool:
    return os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects")


def _split_page(paths: Paths, address: Address, timeout: float) -> dict[str, str]:
    """Split a page's address into ref and path. A ref may hold slashes, so only the remote can tell."""
    remote = Remote(Mirror(paths.cache, address.repository), address.url, timeout)
    refs = remote.refs("--heads", "--tags")
    kind = next((kind for kind in _KINDS_OF_REF if address.page.startswith(kind)), "")
    parts = address.page.removeprefix(kind).split("/")
    for length in range(len(parts), 0, -1):
        ref = "/".join(parts[:length])
        matches = [prefix for prefix in _KINDS_OF_REF if prefix + ref in refs]
        if matches or re.fullmatch(r"[0-9a-f]{7,64}|HEAD", ref):
            keys = {"ref": kind + ref if len(matches) > 1 else ref, "path": "/".join(parts[length:])}
            return {key: value for key, value in keys.items() if value}
    message = f"No branch or tag of {address.repository} starts `{address.page}`."
    raise SyncdError("no-ref", message, "Give the repository's URL with --ref and --path.")


def _source_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:56] or "skills"


_SHORTHAND = re.compile(
    r"(?P<repository>[A-Za-z0-9][\w-]*/[\w.-]+)(?:/(?P<path>[^@:#]*))?(?:@(?P<skill>[^@:#/]+))?", re.ASCII
)
_REF_AND_SKILL = re.compile(r"(?P<rest>[^#]+)#(?P<ref>[^@#]*)@(?P<skill>[^@:#/.]+)")
_HOST_FIRST = re.compile(r"(?:[A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}/[^:]+")
_ARCHIVES = (".skill", ".zip", ".tar", ".tar.gz", ".tgz")
_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "dev.azure.com", "codeberg.org")


class Pasted(Struct, frozen=True):
    address: Address
    path: str = ""
    skill: str = ""


def parse_pasted(text: str) -> Pasted:
    """Read a repository's address as people paste it, with any path, ref or skill that it names."""
    text = text.strip()
    if text.startswith(("/", "~", "file:")) or not text.isprintable():
        return Pasted(parse_address(text))
    if (found := _REF_AND_SKILL.fullmatch(text)) and not re.search(r"://[^/]*$", found["rest"]):
        pasted = parse_pasted(f"{found['rest']}#{found['ref']}")
        return replace(pasted, skill=unquote(found["skill"]))
    text = re.sub(r"^gitlab:(?=\w)", "https://gitlab.com/", text)
    plain, mark, ref = text.partition("#")
    if found := _SHORTHAND.fullmatch(plain.removeprefix("github:")):
        url = f"https://{_github_host()}/{found['repository'].removesuffix('.git')}.git"
        return Pasted(
            parse_address(url + mark + ref), _skill_folder(found["path"] or ""), found["skill"] or ""
        )
    url = f"https://{text}" if _HOST_FIRST.fullmatch(text) else text
    try:
        parts = urlsplit(url)
    except ValueError:
        return Pasted(parse_address(text))
    page = _of_page(parts) if parts.scheme in ("http", "https") else None
    return page or Pasted(parse_address(text))


def refuse_archive(text: str) -> None:
    """Raise for a packed skill, on the disk or on the web."""
    name = (text.partition("?")[0] if "://" in text else text).lower()
    if name.endswith(_ARCHIVES) and ("://" in text or os.path.isfile(os.path.expanduser(text))):
        shown = one_line(name.rpartition("/")[2])
        remedy = "Subscribe to the repository that it was made from, or unpack it and give that folder."
        raise UsageError("bad-address", f"{shown} is an archive, which has no updates to follow.", remedy)


def if_no_git_host(address: Address, error: SyncdError) -> SyncdError:
    """The error to show when a first fetch has failed, as the address may be that of an ordinary site."""
    is_on_the_web = address.url.startswith("http") and not address.url.rstrip("/").endswith(".git")
    is_absent = error.problem.code == "no-repository" or isinstance(error, WebPageError)
    is_forge = address.repository.partition("/")[0] in (*_FORGES, _github_host())
    if is_forge or not (is_on_the_web and is_absent):
        return error
    message = f"{redact(address.url)} answers as a web site, and not as a git repository."
    remedy = "Look there for the address of the skills' repository, as `git clone` takes it, and give that."
    return SyncdError("no-repository", message, remedy)


def _github_host() -> str:
    host = os.environ.get("GH_HOST", "").strip().lower()
    return host if re.fullmatch(r"[a-z0-9][a-z0-9.-]*(:\d+)?", host) else "github.com"


def _skill_folder(path: str) -> str:
    return re.sub(r"(?i)(^|/)skill\.md$", "", path.strip("/"))


def _of_page(parts: SplitResult) -> Pasted | None:
    """Read the pages that `parse_address` does not know."""
    host, site = (parts.hostname or "").removeprefix("www."), f"{parts.scheme}://{parts.netloc}"
    steps = parts.path.strip("/").split("/")
    query = {key: values[0] for key, values in parse_qs(parts.query).items()}
    repository, rest = "/".join(steps[:2]), steps[2:]

    def page(url: str, within: list[str]) -> Pasted:
        return Pasted(replace(parse_address(url), page=_skill_folder(one_line(unquote("/".join(within))))))

    def version(url: str, ref: str, path: str) -> Pasted:
        return Pasted(replace(parse_address(url), ref=ref or unquote(parts.fragment)), _skill_folder(path))

    if host == "skills.sh":
        if len(steps) < 2 or "." in steps[0]:
            remedy = "Give the page of a skill that comes from a repository, or that repository's address."
            raise UsageError("bad-address", "That page of skills.sh names no git repository.", remedy)
        return Pasted(parse_address(f"https://github.com/{repository}.git"), skill=unquote("".join(rest[:1])))
    if host == "raw.githubusercontent.com" and rest:
        return page(f"https://github.com/{repository}.git", rest)
    if "_git" in steps[:-1]:  # Azure DevOps. GB, GT and GC stand for branch, tag and commit.
        url = f"{site}/{'/'.join(steps[: steps.index('_git') + 2])}"
        return version(url, query.get("version", "")[2:], query.get("path", ""))
    if host == "bitbucket.org" and rest:
        return page(f"{site}/{repository}.git", rest[1:] if rest[0] in ("src", "branch", "raw") else [])
    if found := re.fullmatch(r"(.*)/projects/([^/]+)/repos/([^/]+)(?:/browse(.*))?", parts.path):
        url = f"{site}{found[1]}/scm/{found[2].lower()}/{found[3]}.git"  # Bitbucket Data Center.
        return version(url, query.get("at", ""), unquote(found[4] or ""))
    if host in ("github.com", _github_host()) and rest and rest[0] not in ("tree", "blob"):
        return page(f"{site}/{repository}.git", rest[1:] if rest[0] in ("raw", "commit") else [])
    return None
