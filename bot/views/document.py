"""The parts that a report is shown in, whatever shows it. Text is plain, but for code between backticks."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    text: str
    url: str
    """Ours, and never someone else's."""


@dataclass(frozen=True)
class Paragraph:
    text: str = ""
    lead: str = ""
    """Stands out at the start."""
    icon: str = ""
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()


@dataclass(frozen=True)
class Fold:
    """Evidence, closed until someone wants it."""

    title: str
    blocks: Sequence[Paragraph | Table | Code]


Block = Paragraph | Table | Code | Fold


def spans(text: str) -> list[tuple[str, bool]]:
    """Each run of the text, and whether it is code."""
    return [(part, index % 2 == 1) for index, part in enumerate(text.split("`")) if part]
