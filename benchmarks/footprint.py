"""Memory on a large repository, and load on a slow host. Linux: python -m benchmarks.footprint"""

import json
import os
import statistics
import subprocess
import sys

from benchmarks import fixtures
from benchmarks.fixtures import SYNCD, require, timed
from tests.support.home import Home
from tests.support.repo import Repo, skill_md, skills
from tests.support.servers import http_host

# The kernel's figure for a waited-for child includes git's, so the process reports its own.
PEAK = """
import sys
from syncd.cli.main import run
import gc; gc.disable()
assert run(sys.argv[1:]) == 0
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def peak_megabytes(root, name, files):
    home, repo = Home(root, f"home-{name}"), Repo(root / name)
    home.add_agents(".claude")
    repo.git("config", "core.compression", "0")
    repo.commit(files)
    peak = subscribing_peak(home, repo.url)
    size = sum(path.stat().st_size for path in home.store.rglob("*") if path.is_file())
    require(size > 235e6, "Too little was installed.")
    return [f"{size / 1e6:.0f} MB, {name}", peak]


def subscribing_peak(home, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", PEAK, "subscribe", *arguments, "-q"], env=home.env, capture_output=True
    )
    require(done.returncode == 0, f"The install failed: {done.stderr}")
    return int(done.stdout) / 1024


def one_path_of_many(root):
    home, repo = Home(root, "home-monorepo"), Repo(root / "monorepo")
    home.add_agents(".claude")
    files = {f"src/{n // 5000}/{n // 50}/{n}.c": str(n % 5000) for n in range(500_000)} | skills("a")
    changes = "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    commit = "commit refs/heads/main\ncommitter Test <test@example.invalid> 1 +0000\ndata 0\n"
    repo.git("fast-import", "--quiet", stdin=commit + changes)
    repo.git("config", "uploadpack.allowFilter", "true")
    peak = subscribing_peak(home, repo.url, "--path=skills")
    require(home.installed() == ["a"], "The skill was not installed.")
    return ["`--path` among 500,000 files", peak]


def memory(root):
    few = skills("a", "b") | {f"skills/{name}/data.bin": os.urandom(120_000_000) for name in "ab"}
    rows = [peak_megabytes(root, "two files", few)]
    many = fixtures.generated_files(2000)
    many |= {f"skills/skill-{n // 6}/assets/{n}.bin": os.urandom(17_000) for n in range(12_000)}
    rows += [peak_megabytes(root, "2,000 skills", many), one_path_of_many(root)]
    fixtures.print_table(["Repository", "Peak RSS, MB"], rows)


def connections(root):
    def version(text):
        return skills("a", "b", body=text) | {"skills/a/notes.md": text}

    plugins = {"name": "team", "plugins": [{"name": "p", "source": "./", "skills": ["./skills/a"]}]}
    files = version("First.") | {".claude-plugin/marketplace.json": json.dumps(plugins)}
    small = fixtures.packed(Repo(root / "picks/small", files))
    large = fixtures.packed(Repo(root / "picks/large", files | {f"app/{n}": str(n) for n in range(2000)}))
    choices = ["", "--ref=main", "--ref=v1", "--project", "--skill=a", "--path=skills/a", "--plugin=p"]
    with http_host(root / "picks") as host:

        def counts(repo, choice):
            home = Home(root, f"home-{repo.path.name}-{choices.index(choice)}")
            home.add_agents(".claude")
            cwd = Repo(home.path / "app", {"main.py": ""}).path if choice == "--project" else None

            def count(*arguments):
                host.connections.clear()
                home.run(*filter(None, arguments), cwd=cwd)
                return len(host.connections)

            repo.git("tag", "--force", "v1")
            found = [count("subscribe", f"{host.url}/{repo.path.name}", choice), count("sync")]
            repo.git("tag", "--force", "v1", repo.commit(version(f"For {choice}.")))
            found.append(count("sync", cwd and "--update"))
            notes = (cwd or home.path) / ".agents/skills/a/notes.md"
            require(notes.read_text() == f"For {choice}.", "The change did not arrive.")
            return " / ".join(map(str, found))

        rows = [[choice or "Whole", counts(small, choice), counts(large, choice)] for choice in choices]
    fixtures.print_table(["Connections: first / unchanged / update", "4 files", "2,000 files"], rows)


def network(root):
    repos = [Repo(root / f"host/r{n}", skills(*(f"r{n}-{k}" for k in range(10)))) for n in range(20)]
    large = fixtures.generated_repo(root / "host/large", 200)
    rows = []
    with http_host(root / "host", delay=0.1) as host:

        def subscribed(name, chosen):
            home = Home(root, name)
            home.add_agents(".claude")
            home.configure("".join(repo.table().replace(f"file://{root}/host", host.url) for repo in chosen))
            return home

        def row(work, home, runs=1):
            host.requests.clear()
            ms = statistics.median(timed(home, [SYNCD, "sync"]) for _ in range(runs))
            asked = [
                sum(word in body for body, _ in host.requests) // runs for word in (b"=ls-refs", b"=fetch")
            ]
            rows.append([work, ms, *asked, f"{sum(size for _, size in host.requests) / runs / 1000:,.1f}"])

        for count in (1, 20):
            home = subscribed(f"home-{count}", repos[:count])
            home.run("sync")
            row(f"{count} unchanged", home, runs=9)
        for filters in ("true", "false"):
            large.git("config", "uploadpack.allowFilter", filters)
            home, kind = (
                subscribed(f"home-{filters}", [large]),
                "filters" if filters == "true" else "does not filter",
            )
            row(f"200 skills, first fetch, host {kind}", home)
            large.commit({"skills/skill-1/SKILL.md": skill_md("skill-1", os.urandom(1000).hex())})
            row("then one 2 kB file changed", home)
    fixtures.print_table(["Sources", "ms", "Ref requests", "Fetches", "kB sent"], rows)


if __name__ == "__main__":
    with fixtures.scratch() as folder:
        memory(folder)
        connections(folder)
        network(folder)
