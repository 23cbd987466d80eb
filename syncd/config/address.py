"""The ways to spell a git repository, which of them mean the same one, and which `allow` permits."""

import os
import re
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from syncd.util.problems import SyncdError, UsageError
from syncd.util.text import one_line, redact, some

Allowed = tuple[str, ...] | None  # Patterns for `Address.repository`. None: there is no policy.
PROTOCOLS = ("https", "http", "ssh", "git", "file")
_DEFAULT_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_FORGES = ("github.com", "gitlab.com")
_SHORTHAND = r"(?a)[A-Za-z0-9][\w-]*/[\w.-]+"
_HOST_AND_PATH = r"(?:[a-zA-Z0-9][a-zA-Z0-9-]*\.)+[a-zA-Z]{2,}/[^:]+"
_SCP = r"(?:(?P<user>[^@/:\s]+)@)?(?P<host>\[[0-9a-fA-F:]+\]|[\w.-]+):(?P<path>[^:].*)"
# GitLab's marker may follow any number of groups; GitHub's and Gitea's follow owner/repository.
_TREE_PAGES = (
    re.compile(r"(.+?)/-/(?:tree|blob)/(.+)"),
    re.compile(r"(/[^/]+/[^/]+)/(?:tree|blob|src/(?:branch|tag|commit))/(.+)"),
)

# The clone addresses that these hosts show start with an account's name, which is no secret.
_ACCOUNT = r"(?i)^https://(?:([\w-]+)@(?=dev\.azure\.com/\1/)|[\w-]+@(?=bitbucket\.org/))"
_OTHER_NAMES = (
    (r"(?:ssh\.)?github\.com(?::443)?/(.+)", r"github.com/\1"),
    (r"(?:altssh\.|www\.)?(gitlab\.com|bitbucket\.org)(?::443)?/(.+)", r"\1/\2"),
    (r"dev\.azure\.com/([^/]+)/([^/]+)/_git/(.+)", r"dev.azure.com/\1/\2/\3"),
    (r"dev\.azure\.com/([^/]+)/_git/(.+)", r"dev.azure.com/\1/\2/\2"),
    (r"(?:.+@)?(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/(?:~/)?v3/(.+)", r"dev.azure.com/\1"),
    (r"([^./]+)\.visualstudio\.com/(?:DefaultCollection/)?([^/]+)/_git/(.+)", r"dev.azure.com/\1/\2/\3"),
)


class Address(Struct, frozen=True):
    url: str  # What git is given. It may hold credentials.
    repository: str  # The same for every spelling, and free of credentials.
    page: str = ""  # From a pasted tree URL: a ref and a path, which only the remote's refs tell apart.
    ref: str = ""  # What followed a `#`.

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2].removesuffix(".git")

    @property
    def has_credentials(self) -> bool:
        if self.url.startswith("ssh://"):  # An SSH user name is no secret.
            return urlsplit(self.url).password is not None
        url = re.sub(_ACCOUNT, "https://", self.url)
        return url.startswith(("http://", "https://")) and redact(url) != url


def is_same_repository(first: str, second: str) -> bool:
    """Compare two identities, allowing for hosts that serve one repository under several names."""
    return usual_name(first) == usual_name(second)


def usual_name(repository: str) -> str:
    """The main name of a repository whose host serves it under several."""
    for pattern, usual in _OTHER_NAMES:
        if found := re.fullmatch(pattern, repository):
            return found.expand(usual).lower()
    return repository


def parse_address(text: str) -> Address:
    """Read a git URL, a path or `owner/repo`. Raises for one that syncd will not fetch."""
    text = text.strip()
    if len(text) > 2000 or not text.isprintable():
        raise _refusal(text, "it is too long or holds control characters")
    if text.startswith("-"):
        raise _refusal(text, "git would take it for an option")
    if re.match(r"[\w+.-]*::", text):
        raise _refusal(text, "it names a remote helper, which could run a program")
    repository, mark, fragment = text.partition("#")
    if mark and "@" not in fragment and not _is_on_disk(text):  # With an `@`, it may be part of a password.
        address = parse_address(repository)
        # A browser's anchor is no ref: a line of a file, or a heading in the README.
        is_anchor = address.page or fragment == "readme" or "?tab=" in repository
        return address if is_anchor else replace(address, ref=unquote(fragment))
    if "://" in text:
        return _from_url(text)
    if text.startswith(("/", "~/")):
        return _local(os.path.expanduser(text))
    if re.fullmatch(_SHORTHAND, text.rstrip("/")):
        return _from_url(f"https://github.com/{text.rstrip('/').removesuffix('.git')}.git")
    if re.fullmatch(_HOST_AND_PATH, text):
        return _from_url(f"https://{text}")
    scp = re.fullmatch(_SCP, text)
    if not scp or scp["host"].startswith("-") or scp["path"].startswith("-") or "@" in scp["path"]:
        raise _refusal(text, "it is neither owner/repo nor a git URL")
    # In a person's own SSH account, `host:x` lies in the home folder and `host:/x` does not.
    in_home = scp["user"] not in (None, "git") and not scp["path"].startswith(("/", "~"))
    path = f"~/{scp['path']}" if in_home else scp["path"]
    return Address(text, _identity(scp["user"], scp["host"].strip("[]"), None, path))


def _is_on_disk(text: str) -> bool:
    path = os.path.expanduser(unquote(text[len("file://") :]) if text.startswith("file://") else text)
    return path.startswith("/") and (os.path.exists(path) or os.path.exists(f"{path}.git"))


def _from_url(text: str) -> Address:
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        # A password with no host after it ends up here, where no pattern can tell what to hide.
        raise _refusal("that URL", "its host or port is malformed (percent-encode a password)") from None
    scheme = {"git+ssh": "ssh", "ssh+git": "ssh"}.get(parts.scheme, parts.scheme)
    if scheme not in PROTOCOLS:
        raise _refusal(text, f"syncd speaks only {', '.join(PROTOCOLS)}")
    rest = text.partition("://")[2]
    if scheme == "file":
        if not rest.removeprefix("localhost").startswith("/"):
            raise _refusal(text, "a file URL needs an absolute path, as in file:///srv/skills.git")
        return _local(unquote(rest.removeprefix("localhost")), f"file://{rest}")
    host = parts.hostname or ""
    if not host or unquote(host).startswith("-") or unquote(parts.netloc).startswith("-"):
        raise _refusal(text, "its host is missing or looks like an option")
    if not parts.path.strip("/"):
        raise _refusal(text, "it is a web site, and names no repository")
    path, page = _split_page(parts) if scheme.startswith("http") else (parts.path, "")
    if " " in parts.netloc or "@" in path or (not page and "@" in parts.query + parts.fragment):
        # Part of a password would be taken for the host or the path, and shown as such.
        raise _refusal(text, "it has a stray `@` or space (percent-encode a password; give a ref separately)")
    if not page.isprintable():
        raise _refusal(text, "it holds control characters")
    # On these hosts a query is the browser's, as in ?tab=readme-ov-file.
    query = f"?{parts.query}" if parts.query and not page and host.removeprefix("www.") not in _FORGES else ""
    url = f"{scheme}://{parts.netloc}{path}{query}"
    user = parts.username if scheme == "ssh" else None
    return Address(url, _identity(user, host, None if port == _DEFAULT_PORTS[scheme] else port, path), page)


def _split_page(parts: SplitResult) -> tuple[str, str]:
    for pattern in _TREE_PAGES:
        if (found := pattern.fullmatch(parts.path.rstrip("/"))) and not found[2].endswith(".git"):
            return found[1], re.sub(r"(?i)/skill\.md$", "", unquote(found[2]))
    return parts.path, ""


def _local(path: str, url: str = "") -> Address:
    if "\0" in path:
        raise _refusal(url, "it holds control characters")
    path = os.path.normpath(path).removesuffix("/.git") or "/"
    found = next(filter(os.path.exists, (path, f"{path}.git")), path)  # Git tries both.
    return Address(url or f"file://{path.replace('%', '%25').replace('#', '%23')}", os.path.realpath(found))


def _identity(user: str | None, host: str, port: int | None, path: str) -> str:
    host = host.lower()
    path = path.strip("/").removesuffix(".git")
    if host.removeprefix("www.") in _FORGES:  # They ignore case, and have no accounts with homes.
        return f"{host.removeprefix('www.')}{f':{port}' if port else ''}/{path.removeprefix('~/').lower()}"
    account = f"{user}@" if user and user != "git" else ""  # Each SSH account has its own home.
    return f"{account}{host}{f':{port}' if port else ''}/{path}"


def _without_secrets(text: str) -> str:
    """Hide all before the last `@`, as a malformed address gives no sign of where a password starts."""
    scheme = found[0] if (found := re.match(r"[\w+.-]{1,20}://", text)) else ""
    login, at, rest = text.removeprefix(scheme).rpartition("@")
    rest, mark, _ = ("?" if "?" in login else rest).partition("?")
    shown = f"{scheme}{login if login in ('', 'git') else '***'}{at}{rest}{mark and '?***'}"
    return one_line(shown[:100])


def _refusal(text: str, cause: str) -> UsageError:
    return UsageError(
        "bad-address",
        f"Cannot use {_without_secrets(text) or 'an empty address'} as a source: {cause}.",
        "Give owner/repo, an HTTPS or SSH URL, or a folder that exists.",
    )


def allow_pattern(text: str) -> str:
    """The one spelling of an entry of `allow`, which may be written as a URL."""
    if re.match(r"[/~]|\w+://|[^/]*@[^/]*:", text):
        return parse_address(text).repository
    return text.strip().rstrip("/").removesuffix(".git")


def require_allowed(address: Address, allowed: Allowed) -> None:
    if allowed is None or any(_matches(address.repository, pattern) for pattern in allowed):
        return
    message = f"{address.repository} is not among the repositories that the managed config allows."
    remedy = f"It allows {some(allowed) or 'none'}. Ask whoever looks after this machine to add it."
    raise SyncdError("not-allowed", message, f"{remedy} Installed skills stay as they are.")


def _matches(repository: str, pattern: str) -> bool:
    if repository.startswith("/"):  # A real path already.
        return pattern.startswith("/") and fnmatchcase(repository, pattern)
    # Host and path are matched apart, or `*.acme.com/*` would take `other.com/x.acme.com/y`.
    host, _, path = repository.lower().partition("/")
    host_pattern, _, path_pattern = pattern.lower().partition("/")
    climbs = any(step.startswith("..") for step in re.split(r"[/\\]", unquote(path)))
    return not climbs and fnmatchcase(host, host_pattern) and fnmatchcase(path, path_pattern)
