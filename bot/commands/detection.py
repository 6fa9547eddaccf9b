"""Finds our commands in a comment."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from config_tables.spelling import nearest

PREFIX = "kernelwatch"
COMMAND_LINE = re.compile(rf"/(?:{PREFIX}\s+/?)?([a-z]+)(?:[\s:.!]\s*(.*))?", re.IGNORECASE)
TYPO_SIMILARITY = 0.75


@dataclass(frozen=True)
class Typed:
    name: str
    rest: str = ""
    misspelt: bool = False


def commands_in(body: str, names: Collection[str]) -> Iterator[Typed]:
    """A command begins a line, outside quotes, lists, code and HTML. Other tools' commands are not ours to correct."""
    paragraphs = (token.content for token in MarkdownIt().parse(body) if token.type == "inline" and token.level == 1)
    for paragraph in paragraphs:
        for line in unicodedata.normalize("NFKC", paragraph).splitlines():
            if not (found := COMMAND_LINE.fullmatch(line.strip())):
                continue
            name, rest, is_addressed = found[1].lower(), found[2] or "", found.start(1) > 1
            own = [each for each in names if is_addressed or each != "help"]
            if meant := nearest(name, own, TYPO_SIMILARITY):
                yield Typed(meant, rest, misspelt=meant != name)
            elif is_addressed or nearest(name, [PREFIX], TYPO_SIMILARITY):
                yield Typed("help")
