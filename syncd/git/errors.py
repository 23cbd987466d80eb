"""What git's complaints mean, and what to do about them."""

import re
import time
from enum import Enum

from msgspec.structs import replace

from syncd.content.limits import MB
from syncd.util.problems import Code, SyncdError
from syncd.util.text import one_line, redact

SKILLS_STAY = "Installed skills stay as they are."


class Symptom(Enum):
    """A failure that some caller deals with in its own way. The value is how git words it."""

    WEB_PAGE = r"unable to update url base|is this a git repository\?|invalid server response"
    NO_DELTA_BASE = r"unresolved delta|from promisor remote"
    NO_SHALLOW_FETCH = r"does not support shallow"
    OBJECT_FORMAT = r"object format"
    NO_MESSAGE = r"\A\s*\Z"


# A problem's code, git's words for it, and the remedy. The first that matches counts.
_CAUSES: tuple[tuple[Code, str, str], ...] = (
    (
        "no-git",
        r"xcrun: error|xcode-select: |agreed to the Xcode",
        "Install Apple's command-line tools with `xcode-select --install`, or accept Xcode's licence.",
    ),
    (
        "disk",
        r"No space left|Out of diskspace|Disk quota|Read-only file system|File too large"
        r"|could(n't| not) write '/",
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
        r"|Access denied|unable to get password|Permission to .* denied|Too many authentication failures"
        r"|SAML SSO",
        "Check the URL. If the repository is private, set up a git credential helper or load your SSH key "
        "into an agent, so that `git ls-remote URL` works without asking anything.",
    ),
    (
        "no-repository",
        r"not appear to be a git repository|[Rr]epository.* not found|not exported|dubious ownership",
        "Check the URL, and that your git login may read the repository.",
    ),
    (
        "no-ref",
        r"couldn't find remote ref|not our ref|unadvertised object|no such remote ref",
        "Check that the branch has a commit. `syncd subscribe SOURCE --ref REF` follows another.",
    ),
    (
        "network",
        Symptom.WEB_PAGE.value,
        "A web page answered in git's place. Log in to the network or the VPN, and check the URL.",
    ),
    (
        "network",
        r"error: (429|503)|high load|rate limit",
        f"The host is busy. Try again later. {SKILLS_STAY}",
    ),
    (
        "network",
        r"unable to (access|connect|look up)|Could not (resolve|read from remote)|Connection |remote error"
        r"|hung up|early EOF|RPC failed|unexpected disconnect|not allowed|protocol error|remote: aborting",
        f"Check the network and the URL. {SKILLS_STAY}",
    ),
    ("git", r"", f"Mend what git names, then run `syncd sync`. {SKILLS_STAY}"),
)
_NOISE = r"\d+% \(|objects: \d|remote: Total|^warning: filtering|^hint:|^Please make|^and the repo"
_RETRY_AFTER = rb"(?i)Recv header: retry-after: *([^\r\n]+)"
_LONGEST_PAUSE = 24 * 3600


class GitError(SyncdError):
    """A git command failed. `retry_at` is the Unix time at which the host may be asked again, if it said."""

    def __init__(self, stderr: str, status: int = 128, retry_at: float = 0) -> None:
        self.symptoms = {symptom for symptom in Symptom if re.search(symptom.value, stderr)}
        self.retry_at = retry_at
        lines = [line.strip() for line in stderr.splitlines() if line.strip() and not re.search(_NOISE, line)]
        said = " ".join(re.sub(r"^(fatal|error): ", "", line) for line in lines[-4:])
        code, remedy = next((code, remedy) for code, words, remedy in _CAUSES if re.search(words, stderr))
        cause = one_line(redact(said))[:500].rstrip(".") or f"git ended with status {status}"
        super().__init__(code, f"{cause}.", remedy)
        # Nothing points elsewhere, not even a signal, so the mirror is worth examining.
        self.is_unexplained = code == "git" and status > 0


class DamagedMirrorError(GitError):
    def __init__(self) -> None:
        super().__init__("The cached copy of the repository is damaged or gone")
        self.problem = replace(self.problem, remedy="Run `syncd sync` while online: it fetches it again.")


class SingleFilesRefusedError(GitError):
    """The host agreed to leave files out, and then would not send them one by one."""

    def __init__(self) -> None:
        super().__init__("The host refused to send single files")


class OtherFormatError(GitError):
    def __init__(self) -> None:
        super().__init__("The repository and its cached copy use different hashes (SHA-1 and SHA-256)")


class WebPageError(SyncdError):
    """A fetch failed because a web page answered in git's place."""


class SilenceError(SyncdError):
    def __init__(self, seconds: float, config: str = "your own config (not syncd.toml)") -> None:
        setting = f'`timeout = "{4 * seconds:.0f}s"`'
        remedy = f"Check the network. For a slow host, put {setting} at the top of {config}."
        super().__init__("timeout", f"The server sent nothing for {seconds:g} s.", remedy)


class TakesTooMuchError(SyncdError):
    """A source is over a limit, which a narrower choice with this `option` of `subscribe` would be within."""

    def __init__(self, message: str, option: str) -> None:
        super().__init__("too-large", message, f"Take less: `syncd subscribe SOURCE --only {option} NAME`.")


class OutputTooLargeError(SyncdError):
    def __init__(self, max_bytes: int) -> None:
        message = f"The repository's list of files or refs is larger than {max_bytes // MB} MB."
        super().__init__("too-large", message, "Keep the skills in a smaller repository.")


class NotFetchedError(SyncdError):
    def __init__(self) -> None:
        super().__init__("not-fetched", "It has not been fetched yet.", "Run `syncd sync` while online.")


def retry_time(trace: bytes) -> float:
    """The time that the last Retry-After header in git's trace names, at most a day off. 0 if none does."""
    from email.utils import mktime_tz, parsedate_tz

    values = re.findall(_RETRY_AFTER, trace)
    value, now = values[-1].decode("ascii", "replace").strip() if values else "", time.time()
    if value.isdigit():
        return now + min(float(value), _LONGEST_PAUSE)
    date = parsedate_tz(value)
    return min(mktime_tz(date), now + _LONGEST_PAUSE) if date and 1970 < date[0] < 9999 else 0
