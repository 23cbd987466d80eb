"""Whether committing a source's skills would show them to people who cannot read the source."""

import re
from concurrent.futures import ThreadPoolExecutor

from syncd.config.address import Address, usual_name
from syncd.git import runner
from syncd.git.checkout import Checkout
from syncd.util.files import read_bytes, scratch_folder
from syncd.util.problems import SyncdError

_PATIENCE = 5.0  # Seconds.
_WITHOUT_LOGIN = "http:https:git"  # SSH would offer a key.


def public_remote(checkout: Checkout, source: Address) -> str:
    """A remote of the project that anyone can read, unless the source proves public too. Or else empty."""
    remotes = [remote for remote in checkout.remotes() if not remote.url.startswith("file:")]
    if not remotes or source.url.startswith("file:") or _is_public(source):
        return ""
    with ThreadPoolExecutor() as pool:
        answers = zip(remotes, pool.map(_is_public, remotes), strict=True)
        return next((remote.repository for remote, is_public in answers if is_public), "")


def open_url(address: Address) -> str:
    """Where a stranger would read the repository."""
    if address.url.startswith(("http://", "https://", "git://")):
        return re.sub(r"//[^/]*@", "//", address.url.partition("?")[0], count=1)
    host, _, path = usual_name(address.repository).partition("/")
    host = re.sub(r"^.*@|:\d+$", "", host)  # The account and the port are SSH's.
    return f"https://{host}/{path.removeprefix('~/')}"


def _is_public(address: Address) -> bool:
    """Whether its host gives a listing without a login."""
    url = open_url(address)
    # Each names the whole URL, so as to outrank what the person has set for its host.
    settings = [
        "credential.helper=",
        f"url.{url}.insteadOf={url}",
        *(f"http.{url}.{key}" for key in ("extraHeader=", "cookieFile=", "proactiveAuth=none")),
    ]
    with scratch_folder({"trace": b""}) as folder:
        trace = f"{folder}/trace"
        env = {"GIT_ALLOW_PROTOCOL": _WITHOUT_LOGIN, "GIT_TRACE_CURL": trace, "GIT_TRACE_CURL_NO_DATA": "1"}
        try:
            runner.run(None, "ls-remote", url, "HEAD", settings=settings, env=env, idle_timeout=_PATIENCE)
        except SyncdError:
            return False
        # No setting keeps git from logging in with ~/.netrc.
        return b"send header: authorization:" not in read_bytes(trace).lower()
