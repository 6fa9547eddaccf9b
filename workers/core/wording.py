"""Small helpers for the sentences in reports."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from config_tables.hardware.gpus import short_name

WORKING_TREE = "working tree"


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def code(text: object, limit: int = 300) -> str:
    """Someone else's text, as one span of code."""
    plain = printable(str(text)).replace("`", "'")
    return f"`{plain if len(plain) <= limit else plain[:limit] + '…'}`"


def tree_name(label: str) -> str:
    return f"the {label}" if label == WORKING_TREE else code(label)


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


def gpu_label(device: str, count: int = 1) -> str:
    return short_name(device) if count == 1 else f"{count}×{short_name(device)}"


def spans(chosen: Iterable[int], among: Iterable[int]) -> str:
    """`1–4 and 96`, where every size from 1 to 4 is among those chosen."""
    chosen = sorted(set(chosen))
    sizes, runs = sorted({*chosen, *among}), list[list[int]]()
    for size in chosen:
        if runs and sizes.index(size) == sizes.index(runs[-1][-1]) + 1:
            runs[-1].append(size)
        else:
            runs.append([size])
    return listed((f"{run[0]}–{run[-1]}" if run[1:] else run[0] for run in runs), most=8)


def numbered(labels: Iterable[str]) -> list[str]:
    """A label that comes again gets its number."""
    seen, found = Counter[str](), []
    for label in labels:
        seen[label] += 1
        found.append(f"{label} ({seen[label]})" if seen[label] > 1 else label)
    return found
