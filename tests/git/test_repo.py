"""GitPython's objects, read through the runner, in both of git's object formats."""

import pytest

from syncd.actions.adopt.lineage import Lineage, trace
from syncd.content.files import REGULAR, SUBMODULE, File, blob_id
from syncd.git import runner
from syncd.git.errors import GitError
from syncd.git.repo import open_repo
from syncd.git.tree import Commit
from tests.support.repo import Repo


@pytest.fixture(params=["sha1", "sha256"])
def repo(request, tmp_path):
    return Repo(tmp_path / "team", {"a/one.md": "1\n", "a/deep/two.md": "2\n"}, object_format=request.param)


def test_commits_and_files_have_the_ids_that_git_gives(repo):
    repo.commit({"a/one.md": "new\n"})
    with open_repo(str(repo.path)) as opened:
        commits = list(opened.iter_commits("HEAD"))
        assert [opened.id_of(commit) for commit in commits] == repo.git("rev-list", "HEAD").split()
        files = opened.files_in(opened.entry_at(commits[1], "a"))
        assert files == {
            path: File(REGULAR, repo.git("rev-parse", f"HEAD~:a/{path}"))
            for path in ("one.md", "deep/two.md")
        }
        assert opened.text_of(files["one.md"]) == "1\n"
        assert opened.entry_at(commits[0], "a/one.md/below") is None
        assert [opened.id_of(base) for base in opened.merge_base("HEAD", "HEAD~")] == [
            opened.id_of(commits[1])
        ]
    assert not runner._running


def test_a_submodule_is_one_more_entry(repo):
    linked = repo.head
    for path in ("vendor", "a/inner"):
        repo.git("update-index", "--add", "--cacheinfo", f"{SUBMODULE},{linked},{path}")
    repo.git("commit", "--quiet", "--message=Submodules")
    with open_repo(str(repo.path)) as opened:
        commit = opened.commit("HEAD")
        files = opened.files_in(opened.entry_at(commit, "a"))
        assert files.keys() == {"one.md", "deep/two.md", "inner"}
        assert files["inner"] == File(SUBMODULE, linked)
        assert "a/inner" in opened.files_in(opened.entry_at(commit, ""))
        assert opened.entry_at(commit, "vendor/below") is None


def test_a_hooks_variables_lead_to_no_other_repository(repo, tmp_path, monkeypatch):
    other, tip = Repo(tmp_path / "other", {"b": ""}), repo.git("rev-parse", "HEAD")
    for name, path in {"GIT_DIR": "", "GIT_COMMON_DIR": "", "GIT_OBJECT_DIRECTORY": "objects"}.items():
        monkeypatch.setenv(name, str(other.path / ".git" / path))
    with open_repo(str(repo.path)) as opened:
        assert [opened.id_of(commit) for commit in opened.iter_commits("HEAD")] == [tip]
        assert opened.entry_at(opened.commit("HEAD"), "a")


def test_what_is_absent_is_an_error_of_syncds(repo, tmp_path):
    with pytest.raises(GitError), open_repo(str(repo.path)) as opened:
        opened.commit("HEAD\nHEAD")
    with pytest.raises(GitError), open_repo(str(tmp_path)):
        pass


def test_a_commit_that_gitpython_cannot_read_costs_no_earlier_version(repo):
    repo.git("config", "i18n.commitEncoding", "no-such-encoding")
    repo.commit({"a/one.md": "2\n"})
    repo.git("config", "--unset", "i18n.commitEncoding")
    repo.commit({"a/one.md": "3\n"})
    git_dir, tip = str(repo.path / ".git"), repo.git("rev-parse", "HEAD")
    lineage = Lineage(Commit(git_dir, tip, None), tip, "a", {})
    trace(git_dir, tip, [lineage])
    oldest = lineage.versions[-1]
    assert (oldest.commit, oldest.tree) == tuple(repo.git("rev-parse", "HEAD~2", "HEAD~2:a").split())
    assert oldest.files["one.md"].blob == blob_id(b"1\n")
