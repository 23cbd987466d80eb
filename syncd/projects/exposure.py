"""Whether committing a source's skills would show them to people who cannot read the source."""

import re

from syncd.config.address import Address
from syncd.git import runner
from syncd.git.checkout import Checkout
from syncd.util.problems import SyncdError

_PATIENCE = 5.0  # Seconds.
_ANONYMOUS = ("credential.helper=", "http.extraHeader=", "http.cookieFile=")
_OVER_HTTP = {"GIT_ALLOW_PROTOCOL": "http:https"}  # An `insteadOf` rule could lead to SSH, and so to a key.


def public_remote(checkout: Checkout, source: Address) -> str:
    """A remote of the project that anyone can read, if the source takes a login. Empty if none is known."""
    remotes = [remote for remote in checkout.remotes() if not remote.url.startswith("file:")]
    if not remotes or source.url.startswith("file:") or _is_public(source) is not False:
        return ""
    return next((remote.repository for remote in remotes if _is_public(remote)), "")


def _is_public(address: Address) -> bool | None:
    """Ask its host without a login. None if the host does not tell."""
    is_http = address.url.startswith(("http://", "https://"))
    url = re.sub(r"//[^/]*@", "//", address.url, count=1) if is_http else f"https://{address.repository}"
    try:
        runner.run(
            None, "ls-remote", url, "HEAD", settings=_ANONYMOUS, env=_OVER_HTTP, idle_timeout=_PATIENCE
        )
    except SyncdError as error:
        return False if error.problem.code in ("auth", "no-repository") else None
    return True
