"""Making a commit in a mirror, which has no work tree and may lack files, and where to propose it."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

from syncd.actions.publish.draft import Draft, Subject
from syncd.config.address import Address
from syncd.git import runner
from syncd.git.branch import NO_COMMITS
from syncd.git.errors import GitError
from syncd.git.remote import Remote
from syncd.sources.fetch import with_remote
from syncd.util.files import scratch_folder
from syncd.util.problems import SyncdError, UsageError

T = TypeVar("T")


def _settings(url: str) -> tuple[str, ...]:
    """Git settings that find the person's identity, even under `includeIf "hasconfig:remote.*.url:…"`."""
    # Without useConfigOnly, git makes an address up from the machine's name.
    return ("user.useConfigOnly=true", f"remote.syncd.url={url}")


def with_identity(subject: Subject, send: Callable[[Remote], T]) -> T:
    """Work on the source's remote, provided that git knows whom to commit as."""
    site, source = subject.site, subject.source
    try:
        for role in ("AUTHOR", "COMMITTER"):
            runner.run(None, "var", f"GIT_{role}_IDENT", settings=_settings(source.address.url))
    except GitError:
        remedy = "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
        raise UsageError("no-identity", "Git has no name and address to commit under.", remedy) from None
    return with_remote(site.paths.cache, source, site.config.timeout, send)


def make_commit(remote: Remote, subject: Subject, parent: str, draft: Draft) -> str:
    """Commit a draft on top of `parent`, signed if the person's git config asks for that.

    GitPython's `Commit.create_from_tree` would neither sign nor find an identity as git does.
    """
    from syncd.git.repo import open_repo

    settings = (*_settings(subject.source.address.url), "core.splitIndex=false", "core.sparseCheckout=false")
    message = subject.message.strip() or f"{'Update' if draft.offer else 'Add'} the {draft.name} skill"
    written = {path: content for path, content in draft.changes.items() if content}
    texts = {str(number): content.data for number, content in enumerate(written.values())}
    entries = [f"0 {'0' * len(parent)}\t{path}\0" for path in draft.changes if path not in written]
    try:
        with open_repo(remote.mirror.path, settings) as repo, scratch_folder(texts) as folder:
            git, index = repo.git, {"GIT_INDEX_FILE": f"{folder}/index"}
            names = "".join(f"{folder}/{name}\n" for name in texts)
            blobs = git.hash_object(w=True, no_filters=True, stdin_paths=True, istream=names).split()
            for (path, content), blob in zip(written.items(), blobs, strict=True):
                entries.append(f"{content.mode} {blob}\t{path}\0")
            git.read_tree(parent, env=index)
            git.update_index("-z", "--index-info", istream="".join(entries), env=index)
            commit = git.commit_tree(
                git.write_tree(missing_ok=True, env=index),
                p=None if parent == NO_COMMITS else parent,
                gpg_sign=git.config("commit.gpgSign", type="bool", default="false") == "true",
                istream=f"{message}\n",
                kill_after_timeout=subject.site.config.timeout,
            )
            return str(commit)
    except GitError as error:
        remedy = "Check that `git commit` works for you without a prompt, signing included."
        raise SyncdError("commit", f"Could not make the commit: {error.problem.message}", remedy) from None


def pull_request_url(address: Address, branch: str, base: str) -> str | None:
    """The page that opens a pull request, if the host is known. An empty `base` is the default branch."""
    host, _, path = address.repository.partition("/")  # This spelling never holds credentials.
    scheme = address.url.partition("://")[0]
    if scheme not in ("http", "https"):  # An SSH account and port say nothing of the web site.
        scheme, host = "https", host.rpartition("@")[2].partition(":")[0]
    site, head, into = f"{scheme}://{host}/{quote(path)}", quote(branch), quote(base)
    if "github" in host:
        return f"{site}/compare/{into}...{head}?expand=1" if base else f"{site}/pull/new/{head}"
    if "gitlab" in host:
        target = f"&merge_request%5Btarget_branch%5D={into}" if base else ""
        return f"{site}/-/merge_requests/new?merge_request%5Bsource_branch%5D={head}{target}"
    if host == "bitbucket.org":
        return f"{site}/pull-requests/new?source={head}" + (f"&dest={into}" if base else "")
    if any(word in host for word in ("codeberg", "gitea", "forgejo")):
        return f"{site}/compare/{into}...{head}" if base else f"{site}/compare/{head}"
    return None
