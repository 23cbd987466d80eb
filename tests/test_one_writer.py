"""Commands ask for a pass. They never move installed skills, or write the ledger, by themselves."""

import ast
from pathlib import Path

import syncd

ROOT = Path(syncd.__file__).parent
MOVES = {
    *("os.rename", "os.replace", "os.unlink", "os.remove", "os.rmdir", "os.symlink", "os.link"),
    *("shutil.move", "shutil.rmtree", "remove_tree", "remove_vacant"),
}
STORE_METHODS = {"park", "exchange", "move", "drop", "put_in_place"}
# These define a helper, or keep files of their own, which are no skills.
ELSEWHERE = (
    "content/litter.py",
    "git/",
    "service/",
    "sources/",
    "util/",
    "actions/settle.py",
)


def modules_that_call(is_meant):
    return {
        str(path.relative_to(ROOT))
        for path in ROOT.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and is_meant(ast.unparse(node.func))
    }


def test_only_apply_and_the_store_move_or_delete_files():
    def is_a_move(name):
        owner, _, method = name.rpartition(".")
        return name in MOVES or (method in STORE_METHODS and owner != "self")

    movers = modules_that_call(is_a_move)
    assert "reconcile/apply/folders.py" in movers
    assert not {name for name in movers if not name.startswith(("reconcile/apply/", "store/", *ELSEWHERE))}


def test_only_apply_and_the_store_write_into_a_skill():
    writers = modules_that_call(lambda name: name in ("replace_file", "shutil.copy2", "os.chmod"))
    assert {name for name in writers if not name.startswith(("reconcile/apply/", "store/", *ELSEWHERE))} == {
        "actions/adopt/installer.py",  # Another tool's lock file.
        "actions/adopt/settled.py",  # What was declined.
        "actions/configure.py",  # The config.
        "cli/main.py",  # A crash report.
        "projects/lockfile.py",
        "reconcile/site.py",  # The work area's .gitignore.
        "reconcile/transfers.py",  # What waits to be merged.
    }


def test_only_the_pass_and_the_ledgers_module_write_the_ledger():
    assert modules_that_call(lambda name: name == "write_ledger") == {
        "reconcile/apply/plans.py",
        "store/ledger.py",
    }
