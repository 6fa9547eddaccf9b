"""Small helpers for the sentences in reports."""

from collections import Counter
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
    return listed(map(code, short_paths(paths).values()), most)


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each file's name, with its folder where the name alone says too little."""
    files = {path: PurePosixPath(path) for path in paths}
    uses = Counter(file.name for file in files.values())
    vague = {path for path, file in files.items() if uses[file.name] > 1 or "/*" in path or "helion/configs" in path}
    return {path: "/".join(file.parts[-2 if path in vague else -1 :]) for path, file in files.items()}


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
