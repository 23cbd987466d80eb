#!/usr/bin/env python3
"""Check that installed skills have what they name. It shares no code with syncd.

    syncd list --json > listing.json    # In a throwaway home that subscribes to REPOSITORY alone.
    scripts/check_needs.py REPOSITORY HOME listing.json

A script's comments are not read.
A path is broken if the repository has it, the install lacks it, and the skill's `lacks` does not name it.
A rewrite is wrong if it leads to other bytes than the path did, or if more than a path was changed.
The exit status is 1 if there is either.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

WORD = re.compile(r"(?:\$\{\w+\}|\$\w+|\{baseDir\}|[A-Za-z0-9_.%@+/-])+")
PLUGIN = re.compile(r"^\$\{?CLAUDE_PLUGIN_ROOT\}?")
SKILL = re.compile(r"(?i)^(\$\{?\w*SKILL_(DIR|ROOT|PATH)\}?|\{baseDir\})")
COMPUTED = re.compile(r"""__file__\)[\w.()]*?(?:\.parents\[(\d)\]|((?:\.parent)+))((?: / ["'][^"']+["'])+)""")
SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts")
COPIES = "_needs"
BARE = re.compile(r"((?:assets|references|scripts|skills|templates)/.*\.\w+)")
QUALIFIED = set()  # Each `plugin:name` that the repository has.


def read(path):
    """The text, with subagents and skills under the names that they are installed by."""

    def bare(match):
        return match[1] if match[0] in QUALIFIED else match[0]

    return re.sub(r"[\w-]{1,64}:([\w-]+)", bare, path.read_text(errors="replace"))


def find_qualified_names(repository):
    for folder in (*repository.rglob("agents"), *repository.rglob("skills")):
        manifest = folder.parent / ".claude-plugin/plugin.json"
        plugin = json.loads(manifest.read_text()).get("name") if manifest.exists() else folder.parent.name
        for file in folder.rglob("*.md" if folder.name == "agents" else "SKILL.md"):
            QUALIFIED.add(f"{plugin}:{file.stem if folder.name == 'agents' else file.parent.name}")


def words(text):
    return [word if word.endswith("/..") else word.rstrip(".") for word in WORD.findall(text)]


def skeleton(text):
    """The text without frontmatter, the explaining line or anything that could be a path."""
    return WORD.sub("", body(text)).strip()


def body(text):
    text = re.sub(r"(?s)\A\ufeff?\s*---.*?\n---[^\n]*\n", "", text)
    return re.sub(r"\A`\$\{CLAUDE_SKILL_DIR\}` is the folder.*\n", "", text)


def collapse(path):
    return Path(os.path.normpath(path))


def is_same(theirs, ours):
    """Whether `ours` holds the bytes of `theirs`, apart from the paths in Markdown."""
    if theirs.is_dir():
        return ours.is_dir() and all((theirs / name).exists() for name in listed(ours))
    if not ours.is_file():
        return False
    if theirs.suffix != ".md":
        return theirs.read_bytes() == ours.read_bytes()
    return skeleton(read(theirs)) == skeleton(read(ours))


def listed(folder):
    added = (COPIES, ".syncd.json", "agents", "SKILL.copy.md")
    return [name for name in os.listdir(folder) if name not in added]


class Skill:
    def __init__(self, row, repository, home):
        self.name, self.repository = row["name"], repository
        self.source = repository / row["path"]
        self.folder = home / ".agents/skills" / self.name
        self.link = home / ".claude/skills" / self.name
        self.lacks = [lack["path"] if isinstance(lack, dict) else lack for lack in row.get("lacks", [])]
        above = [path for path in (self.source, *self.source.parents) if path.is_relative_to(repository)]
        plugins = [path for path in above if (path / ".claude-plugin/plugin.json").exists()]
        self.plugin = next(
            iter(plugins + [path.parent for path in above if path.name == "skills"]), repository
        )
        self.findings = []
        self.counts = Counter()

    def check(self):
        for ours in sorted(self.folder.rglob("*")):
            place = ours.relative_to(self.folder)
            is_test = re.search(r"(^|/)(tests?/|test_|fixtures/)|\.test\.", str(place))
            is_checked = ours.suffix == ".md" or (ours.suffix in SCRIPTS and not is_test)
            if not is_checked or not ours.is_file() or ours.name.lower().startswith(("readme", "changelog")):
                continue
            theirs = self.source / place
            if not theirs.exists():
                theirs = self.repository.joinpath(*place.parts[1:])
                theirs = theirs.with_name("SKILL.md") if theirs.name == "SKILL.copy.md" else theirs
            if theirs.is_file():
                self.check_file(place, theirs, ours)

    def check_file(self, place, theirs, ours):
        before, after = read(theirs), read(ours)
        if not is_same(theirs, ours) or len(words(body(before))) != len(words(body(after))):
            self.findings.append(("wrong", place, "more than paths changed"))
            return
        if ours.suffix != ".md":
            before = after = re.sub(r"(?m)^\s*(#|//).*", "", before)
        pairs = list(zip(words(body(before)), words(body(after)), strict=True))
        grants = [re.search(r"(?m)^allowed-tools:.*(\n[ -].*)*", text) for text in (before, after)]
        if all(grants):
            pairs += zip(words(grants[0][0]), words(grants[1][0]), strict=False)
        for index, chain, parts in COMPUTED.findall(before):
            ups = int(index) if index else chain.count(".parent") - 1
            pairs.append(("../" * ups + "/".join(re.findall(r"""["']([^"']+)""", parts)),) * 2)
        for old, new in sorted(set(pairs)):
            if old != new or "../" in old or PLUGIN.match(old) or self.is_bare(theirs, old):
                self.check_path(place, theirs, old, new)

    def is_bare(self, theirs, word):
        """Whether a word in the skill's own Markdown may be a path from its plugin's root."""
        in_plugin = (self.plugin / ".claude-plugin").is_dir() and theirs.is_relative_to(self.source)
        named = re.fullmatch(r"(?:\{baseDir\}|\$\{CLAUDE_SKILL_DIR\})/(\w.*)", word) or BARE.fullmatch(word)
        return in_plugin and theirs.suffix == ".md" and named and (self.plugin / named[1]).exists()

    def check_path(self, place, theirs, old, new):
        is_unknown_variable = old.startswith("$") and not (PLUGIN.match(old) or SKILL.match(old))
        if (old, new) == ("/SKILL.md", "/SKILL.copy.md") or (is_unknown_variable and old == new):
            return  # The end of a pattern, or a path that could start anywhere.
        self.counts["rewrites"] += old != new
        meant = self.in_repository(theirs, old)
        if meant is None and old != new and old.endswith("-"):  # It goes on, as in `skills/plan-<language>`.
            old, new = os.path.dirname(old), os.path.dirname(new)
            meant = self.in_repository(theirs, old)
        if meant is None:
            self.findings += [("wrong", place, f"{old} leads nowhere, and became {new}")] * (old != new)
            return
        if old == new and self.source.is_relative_to(meant):
            return  # Only a way up, which names nothing.
        self.counts["paths"] += 1
        for_kernel = self.installed(self.folder, place, new)
        as_text = map(collapse, self.installed(self.link, place, new))
        if any(is_same(meant, path) for path in for_kernel) and any(is_same(meant, path) for path in as_text):
            return
        path = meant.relative_to(self.repository)
        if any(path.is_relative_to(lack) for lack in self.lacks):
            self.counts["listed"] += 1
        else:
            self.findings.append(("broken" if old == new else "wrong", place, f"{old} -> {new} ({path})"))

    def in_repository(self, theirs, word):
        word = unquote(word)
        if PLUGIN.match(word):
            paths = [PLUGIN.sub(str(self.plugin), word)]
        elif SKILL.match(word):
            paths = [SKILL.sub(str(self.source), word)]
            paths += [SKILL.sub(str(self.plugin), word)] * bool(self.is_bare(theirs, word))
        else:
            paths = [theirs.parent / word, theirs.resolve().parent / word]
            paths += [self.source / word] * theirs.is_relative_to(self.source)
            paths += [self.plugin / word] * bool(self.is_bare(theirs, word))
        found = (path for path in map(collapse, paths) if path.is_relative_to(self.repository))
        return next((path for path in found if path.exists()), None)

    def installed(self, folder, place, word):
        word = unquote(word)
        if PLUGIN.match(word):
            return []  # No agent sets it for a skill.
        if SKILL.match(word):
            return [Path(SKILL.sub(str(folder), word))]
        return [folder / place.parent / word, folder / word]  # An absolute path stays as it is.


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("repository", "home", "listing"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    rows = [
        row for row in json.loads(arguments.listing.read_text())["skills"] if row["commit"] and row["agents"]
    ]
    if not rows:
        sys.exit("The listing has no installed skill.")
    totals = Counter(skills=len(rows))
    with tempfile.TemporaryDirectory() as scratch:
        command = ["git", "-C", arguments.repository, "archive", rows[0]["commit"]]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE) as git,
            tarfile.open(fileobj=git.stdout, mode="r|") as tar,
        ):
            tar.extractall(scratch, filter="tar")
        find_qualified_names(Path(scratch))
        for row in rows:
            skill = Skill(row, Path(scratch).resolve(), arguments.home.resolve())
            skill.check()
            for kind, place, detail in skill.findings:
                print(f"{kind}: {skill.name}/{place}: {detail}")
            kinds = Counter(kind for kind, _, _ in skill.findings)
            totals.update(skill.counts, wrong_rewrites=kinds["wrong"], broken_skills=int(kinds["broken"] > 0))
            totals.update(
                rewritten_skills=int(skill.counts["rewrites"] > 0), lacking_skills=int(bool(skill.lacks))
            )
    print(json.dumps(totals, sort_keys=True))
    return int(totals["broken_skills"] + totals["wrong_rewrites"] > 0)


if __name__ == "__main__":
    sys.exit(main())
