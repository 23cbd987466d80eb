"""What git's complaints mean, and what to do about them."""

import re

from syncd.base.problems import SyncdError
from syncd.base.text import one_line, redact
from syncd.skills.limits import MB

_CHECK_URL = "Check the URL, and that your git login may read the repository."
_KINDS = (
    (
        "disk",
        r"No space left|Out of diskspace|Disk quota|Read-only file system|File too large",
        "Free some space, then retry.",
    ),
    (
        "host-key",
        r"Host key verification failed",
        "Connect to that host once with ssh in a terminal, and accept its key if it is right.",
    ),
    (
        "auth",
        r"Authentication failed|could not read (Username|Password)|Permission denied \(|error: 40[13]"
        r"|Access denied",
        "Check the URL. If the repository is private, set up a git credential helper or load your SSH key "
        "into an agent, so that `git ls-remote URL` works without asking anything.",
    ),
    (
        "no-repository",
        r"not appear to be a git repository|[Rr]epository.* not found|not exported|dubious ownership",
        _CHECK_URL,
    ),
    (
        "no-ref",
        r"couldn't find remote ref|not our ref|unadvertised object|no such remote ref",
        "Check `ref` and `pin` in the config, and that the repository has a commit on that branch.",
    ),
    (
        "network",
        r"unable to (access|connect|look up)|Could not (resolve|read from remote)|Connection |remote error"
        r"|hung up|early EOF|RPC failed|unexpected disconnect|not allowed",
        "Check the network and the URL. Installed skills stay as they are.",
    ),
)
_NOISE = re.compile(
    r"\d+% \(|objects: \d|remote: Total|^warning: filtering|^hint:|^Please make|^and the repo"
)


class GitError(SyncdError):
    def __init__(self, stderr: str, status: int = 128) -> None:
        self.status = status
        lines = [line.strip() for line in stderr.splitlines() if line.strip() and not _NOISE.search(line)]
        said = " ".join(re.sub(r"^(fatal|error): ", "", line) for line in lines[-4:])
        code, remedy = next(
            ((code, remedy) for code, pattern, remedy in _KINDS if re.search(pattern, stderr)),
            ("git", "Run `syncd sync` again: it rebuilds a damaged cache."),
        )
        cause = one_line(redact(said))[:500].rstrip(".") or f"git ended with status {status}"
        super().__init__(code, f"{cause}.", remedy)

    @property
    def suggests_damage(self) -> bool:
        """Whether the fault may lie in our own mirror, as nothing points elsewhere."""
        return self.problem.code == "git" and self.status > 0


class SilenceError(SyncdError):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            "timeout",
            f"The server sent nothing for {seconds:g} s.",
            "Check the network. For a slow host, raise `timeout` in the config.",
        )


class OutputTooLargeError(SyncdError):
    def __init__(self, most: int) -> None:
        super().__init__(
            "too-large",
            f"The repository's list of files or refs is larger than {most // MB} MB.",
            "Keep the skills in a smaller repository.",
        )


class NotFetchedError(SyncdError):
    def __init__(self) -> None:
        super().__init__("not-fetched", "It has not been fetched yet.", "Run `syncd sync` while online.")
