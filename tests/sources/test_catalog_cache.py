"""A cached catalog is only as good as the code that made it."""

import shutil
from pathlib import Path

from msgspec.structs import replace

import syncd
from syncd.content.offers import Catalog
from syncd.sources.catalog import maker
from syncd.util import cache
from tests.support.repo import skills


def test_a_catalog_lapses_when_the_code_changes(home, make_repo, tmp_path):
    code = shutil.copytree(Path(syncd.__file__).parent, tmp_path / "code/syncd")
    env = {"PYTHONPATH": str(code.parent)}
    home.run("subscribe", make_repo("team", skills("a")).url, env=env)
    (catalog,) = home.cache.rglob("catalogs/*")
    before = catalog.read_bytes()
    with open(code / "content/offers.py", "a") as source:
        source.write("# Changed.\n")
    home.run("sync", "--offline", env=env)
    assert catalog.read_bytes() != before


def test_a_locked_commit_is_not_examined_again(home, make_repo):
    repo, app = make_repo("team", skills("a")), make_repo("app", {"main.py": ""})
    home.run("subscribe", repo.url)
    (catalog,) = home.cache.rglob("catalogs/*")
    # Only a catalog that builds on this one can have its summary.
    known = cache.load(str(catalog), Catalog, maker=maker())
    marked = replace(known, offers=[replace(known.offers[0], summary="Known.")])
    cache.write(str(catalog), marked, maker=maker())
    home.run("subscribe", repo.url, "--project", cwd=app.path)
    (locked,) = set(home.cache.rglob("catalogs/*")) - {catalog}
    assert cache.load(str(locked), Catalog, maker=maker()).offers[0].summary == "Known."
