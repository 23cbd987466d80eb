"""Draw the README's picture from real output: python -m scripts.draw_demo. Needs the `bench` extra."""

import io
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from benchmarks.fixtures import SYNCD, scratch
from tests.support.home import Home, write
from tests.support.repo import Repo, skill_md, skills

COLUMNS = 80
STEPS = "Read the diff.\n\nRun the tests.\n\nCheck the docs.\n"


def show(console, home, *arguments):
    console.print(Text.assemble(("$ ", "green"), (f"syncd {' '.join(arguments)}", "bold")))
    on_terminal = f"import pty; pty.spawn({[SYNCD, *arguments]!r})"
    done = subprocess.run([sys.executable, "-c", on_terminal], env=home.env, input=b"", capture_output=True)
    console.print(Text.from_ansi(re.sub(r"\r\n", "\n", done.stdout.decode()).rstrip()))


def main():
    picture = Path(__file__).resolve().parents[1] / "docs/demo.svg"
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    with scratch() as root:
        home = Home(root)
        home.add_agents(".claude", ".codex", ".cursor", ".gemini")
        repo = Repo(root / "team", skills("deploy", "release-notes") | skills("review", body=STEPS))
        write(
            home.path / ".gitconfig", f'[url "{repo.url}"]\ninsteadOf = https://github.com/acme/skills.git\n'
        )
        show(console, home, "subscribe", "acme/skills")
        console.print("# You edit review. The team changes it too, and gives deploy a hook.", style="dim")
        write(home.store / "review/SKILL.md", skill_md("review", STEPS.replace("the diff", "it twice")))
        hooked = skill_md("deploy", header="hooks:\n  Stop: [{command: ./ship.sh}]\n")
        repo.commit(skills("review", body=STEPS.replace("docs", "logs")) | {"skills/deploy/SKILL.md": hooked})
        show(console, home, "sync")
        show(console, home, "list")
    drawn = console.export_svg(title="syncd", unique_id="demo")
    picture.write_text(re.sub(r"(?s)@font-face \{.*?\}", "", drawn))  # So that viewing it loads nothing.


if __name__ == "__main__":
    main()
