"""Small helpers for the sentences in reports."""

from collections.abc import Iterable
from pathlib import PurePosixPath


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def code(text: object, limit: int = 300) -> str:
    """Someone else's text, as one span of code."""
    plain = printable(str(text)).replace("`", "'")
    return f"`{plain if len(plain) <= limit else plain[:limit] + '…'}`"


def listed(items: Iterable[object], most: int = 6) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def file_names(paths: Iterable[str], most: int = 3) -> str:
    return listed((code(PurePosixPath(path).name) for path in paths), most)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
