"""Markdown from a repository, rendered so that it can neither act nor hide a word from the reader."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from syncd.util.text import printable

# These would hide text, make a link, or turn `&#x202e;` into the character. They stay as they were written.
_AS_WRITTEN = ["html_block", "html_inline", "reference", "link", "image", "autolink", "entity"]
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_DEEPEST = 4  # Lists and quotes within each other. Deeper ones leave no room for their text.
_MOST_COLUMNS = 6


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(markdown.CodeBlock):
    @classmethod
    def create(cls, markdown: markdown.Markdown, token: Token) -> "_Code":
        return cls(token.info.strip(), "")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        label = Text(f"{self.lexer_name}\n" if self.lexer_name else "", "dim")
        yield Padding(Text.assemble(label, (self.text.plain.rstrip(), "cyan")), (0, 0, 0, 2))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }


def rendered(source: str) -> markdown.Markdown | Text:
    """Render Markdown. Where that would lose words, give the plain text."""
    text = printable(source.replace("\r\n", "\n"))
    tokens = MarkdownIt().enable("table").disable(_AS_WRITTEN).parse(text)
    if _loses_words(tokens, text.split("\n")):
        return Text(text)
    document = _Markdown("")
    document.parsed = tokens
    return document


def _loses_words(tokens: list[Token], lines: list[str]) -> bool:
    depth = 0
    for token in tokens:
        if token.tag in ("ul", "ol", "blockquote"):
            depth += token.nesting
        if depth > _DEEPEST:
            return True
        if token.type == "table_open" and token.map:
            rows = lines[token.map[0] : token.map[1]]
            cells = [len(_CELL_BORDER.split(row.strip().removeprefix("|").removesuffix("|"))) for row in rows]
            if max(cells) > min(cells[0], _MOST_COLUMNS):  # A cell without a heading is dropped.
                return True
    return False
