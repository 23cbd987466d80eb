"""Whether committing a source's skills would show them to people who cannot read the source."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from syncd.config.address import Address, usual_name
from syncd.config.model import GitSource
from syncd.content.offers import Catalog
from syncd.git import runner
from syncd.git.checkout import Checkout
from syncd.git.linked import supplied_address
from syncd.util.files import read_bytes, scratch_folder
from syncd.util.problems import SyncdError

Access = Literal["public", "private", "unknown"]

_IDLE_SECONDS = 5.0
_WITHOUT_LOGIN = "http:https:git"  # SSH would offer a key.


def repositories_of(source: GitSource, catalog: Catalog) -> set[Address]:
    """Where a catalog's text comes from: the source, its submodules and its marketplace's entries."""
    addresses = {source.address}
    for link in catalog.linked.values():
        with suppress(SyncdError):  # Nothing is ever fetched from an address that is refused.
            addresses.add(supplied_address(source, link.url))
    return addresses


def exposure(checkout: Checkout, repositories: Iterable[Address]) -> str | None:
    """Say why committing text from these repositories might publish it. None if it would not.

    What is pushed cannot be taken back. So a repository counts as private until it proves public, and a
    remote of the project as public until its host turns a stranger away.
    """
    if not (remotes := checkout.remotes()):
        return None
    private = [name for name, access in _ask(repositories).items() if access != "public"]
    if not private:
        return None
    start, answers = f"{min(private)} could not be read without a login", _ask(remotes)
    if public := [name for name, access in answers.items() if access == "public"]:
        return f"{start}, but anyone can read {public[0]}"
    if unknown := [name for name, access in answers.items() if access == "unknown"]:
        return f"{start}, and no answer came on whether anyone can read {unknown[0]}"
    return None


def open_url(address: Address) -> str:
    """Where a stranger would read the repository."""
    if address.url.startswith(("http://", "https://", "git://")):
        return re.sub(r"//[^/]*@", "//", address.url.partition("?")[0], count=1)
    host, _, path = usual_name(address.repository).partition("/")
    host = re.sub(r"^.*@|:\d+$", "", host)  # The account and the port are SSH's.
    return f"https://{host}/{path.removeprefix('~/')}"


def _ask(addresses: Iterable[Address]) -> dict[str, Access]:
    """Ask all their hosts at once. The answers are by repository."""
    by_name = {address.repository: address for address in addresses}
    with ThreadPoolExecutor() as pool:
        return dict(zip(by_name, pool.map(_access, by_name.values()), strict=True))


def _access(address: Address) -> Access:
    """Ask a repository's host for a listing, without a login."""
    if address.url.startswith("file:"):
        return "private"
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
            runner.run(None, "ls-remote", url, "HEAD", settings=settings, env=env, idle_timeout=_IDLE_SECONDS)
        except SyncdError as error:
            return "private" if error.problem.code in ("auth", "no-repository") else "unknown"
        # No setting keeps git from logging in with ~/.netrc.
        return "private" if b"send header: authorization:" in read_bytes(trace).lower() else "public"
