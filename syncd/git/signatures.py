"""Whether a commit is signed by someone in an `allowed_signers` file. Git does the verifying."""

from syncd.git import runner
from syncd.git.errors import SKILLS_STAY, GitError
from syncd.git.mirror import Mirror
from syncd.git.remote import Remote
from syncd.util.files import read_bytes
from syncd.util.problems import SyncdError

# Git would also accept any key in the person's GnuPG keyring, which the file does not name.
_SSH_ONLY = (
    "gpg.openpgp.program=false",
    "gpg.x509.program=false",
    "gpg.ssh.program=ssh-keygen",
    "gpg.minTrustLevel=fully",
)


def read_signers(path: str) -> bytes:
    try:
        return read_bytes(path)
    except OSError as error:
        message = f"Cannot read its signers in {path}: {error.strerror}."
        remedy = f"Put the file there, or correct `signers`. {SKILLS_STAY}"
        raise SyncdError("unsigned", message, remedy) from None


def require_signed(mirror: Mirror, commit: str, signers: str) -> None:
    if _is_signed(mirror, commit, signers):
        return
    import shutil

    message = f"Neither commit {commit[:10]} nor a tag of it is signed by anyone in {signers}."
    remedy = "Ask its owner to sign it." if shutil.which("ssh-keygen") else "Install ssh-keygen to check it."
    raise SyncdError("unsigned", message, f"{remedy} {SKILLS_STAY}")


def fetch_signature(remote: Remote, commit: str, signers: str) -> None:
    """Fetch a commit's tags, unless the mirror has a signature for it already."""
    if not _is_signed(remote.mirror, commit, signers):
        for name, target in remote.refs("--tags").items():
            if target == commit:
                remote.tag(name)


def _is_signed(mirror: Mirror, commit: str, signers: str) -> bool:
    def verifies(command: str, name: str) -> bool:
        try:
            settings = (*_SSH_ONLY, f"gpg.ssh.allowedSignersFile={signers}")
            runner.run(mirror.path, command, name, settings=settings)
        except GitError:
            return False
        return True

    if verifies("verify-commit", commit):
        return True
    listing = runner.run(mirror.path, "for-each-ref", "--format=%(objectname) %(*objectname)").decode()
    tags = (line.partition(" ") for line in listing.splitlines())
    return any(verifies("verify-tag", tag) for tag, _, target in tags if target == commit)
