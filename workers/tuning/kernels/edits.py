"""Changes parts of Python source, and leaves its comments and layout alone."""

import ast
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from textwrap import indent

Node = ast.stmt | ast.expr | ast.keyword
INDENT = "    "
FORMAT_S = 30


@dataclass(frozen=True)
class Edit:
    """Places are a line counted from 1 and a column in bytes, as `ast` gives them."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def replacing(node: Node, text: str) -> Edit:
    return Edit((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0), text)


def before_line(line: int, lines: Iterable[str], column: int = 0) -> Edit:
    return Edit((line, 0), (line, 0), indent("".join(f"{each}\n" for each in lines), " " * column))


def before(statement: ast.stmt, lines: Iterable[str], text: str) -> Edit:
    """A comment stays with its statement."""
    line, above = statement.lineno, text.split("\n")
    while above[line - 2].lstrip().startswith("#"):
        line -= 1
    return before_line(line, lines, statement.col_offset)


def applied(text: str, edits: Iterable[Edit]) -> str:
    lines = text.encode().split(b"\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    whole = bytearray(text.encode())
    # Of two at one place, the one that was given first comes first.
    for edit in sorted(edits, key=lambda edit: edit.start)[::-1]:
        start, end = (starts[line - 1] + column for line, column in (edit.start, edit.end))
        whole[start:end] = edit.text.encode()
    return whole.decode()


def formatted_like(original: str, edited: str) -> str:
    """vLLM's hooks run `ruff format`. A file that does not follow it is left as it is."""
    return _formatted(edited) if _formatted(original) == original else edited


def _formatted(text: str) -> str:
    command = [sys.executable, "-P", "-m", "ruff", "format", "--isolated", "--no-cache", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=FORMAT_S, check=True)
    return done.stdout.decode()
