"""What people copy from a README or a browser, taken apart into a repository and a part of it."""

import os
import re
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.address import Address, parse_address
from syncd.util.problems import SyncdError, UsageError
from syncd.util.text import one_line, redact

_SHORTHAND = re.compile(
    r"(?P<repository>[A-Za-z0-9][\w-]*/[\w.-]+)(?:/(?P<path>[^@:#]*))?(?:@(?P<skill>[^@:#/]+))?", re.ASCII
)
_REF_AND_SKILL = re.compile(r"(?P<rest>[^#]+)#(?P<ref>[^@#]*)@(?P<skill>[^@:#/.]+)")
_HOST_FIRST = re.compile(r"(?:[A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}/[^:]+")
_ARCHIVES = (".skill", ".zip", ".tar", ".tar.gz", ".tgz")
_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "dev.azure.com", "codeberg.org")
_WEB_PAGE = re.compile(r"is this a git repository\?|invalid server response|unable to update url base")


class Pasted(Struct, frozen=True):
    address: Address
    path: str = ""
    skill: str = ""


def parse_pasted(text: str) -> Pasted:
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
        return Pasted(parse_address(url + mark + ref), _folder(found["path"] or ""), found["skill"] or "")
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
    is_absent = error.problem.code == "no-repository" or _WEB_PAGE.search(error.problem.message)
    if not (is_on_the_web and is_absent) or address.repository.partition("/")[0] in (
        *_FORGES,
        _github_host(),
    ):
        return error
    message = f"{redact(address.url)} answers as a web site, and not as a git repository."
    remedy = "Look there for the address of the skills' repository, as `git clone` takes it, and give that."
    return SyncdError("no-repository", message, remedy)


def _github_host() -> str:
    host = os.environ.get("GH_HOST", "").strip().lower()
    return host if re.fullmatch(r"[a-z0-9][a-z0-9.-]*(:\d+)?", host) else "github.com"


def _folder(path: str) -> str:
    return re.sub(r"(?i)(^|/)skill\.md$", "", path.strip("/"))


def _of_page(parts: SplitResult) -> Pasted | None:
    """Read the pages that `parse_address` does not know."""
    host, site = (parts.hostname or "").removeprefix("www."), f"{parts.scheme}://{parts.netloc}"
    steps = parts.path.strip("/").split("/")
    query = {key: values[0] for key, values in parse_qs(parts.query).items()}
    repository, rest = "/".join(steps[:2]), steps[2:]

    def page(url: str, within: list[str]) -> Pasted:
        return Pasted(replace(parse_address(url), page=_folder(one_line(unquote("/".join(within))))))

    def version(url: str, ref: str, path: str) -> Pasted:
        return Pasted(replace(parse_address(url), ref=ref or unquote(parts.fragment)), _folder(path))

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
