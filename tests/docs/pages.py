"""Reading the tables of a docs page."""

from pathlib import Path

ROOT = Path(__file__).parents[2]


def table(page, heading):
    """The rows under a heading, as lists of cells, without the table's own header."""
    section = (ROOT / "docs" / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
