"""The statements that a change adds to a file or removes from it. Comments, docstrings and layout do not count."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from workers.checks.tables.loaders.imports import UNPARSABLE
from workers.repo.tree import Change, Tree

BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")


@dataclass(frozen=True)
class Statement:
    """A simple statement, the header of a compound one, or a whole Triton kernel."""

    text: str
    path: str
    function: str = field(compare=False)
    line: int = field(compare=False)
    evidence: Sequence[int] = field(compare=False)
    """It ran if one of these lines did. A kernel has minus its first line, which the probe reports for a launch."""
    top_line: int | None = field(compare=False)
    """Where its top-level statement begins, if it runs at import."""

    def is_among(self, executed: Collection[tuple[str, int]]) -> bool:
        return any((self.path, line) in executed for line in self.evidence)


def changed_statements(change: Change, paths: Collection[str]) -> tuple[list[Statement], list[Statement]]:
    """Those that only the base has, with nothing in their place, and those that are new."""
    removed, added = list[Statement](), list[Statement]()
    for path in paths:
        old, new = _statements(change.base, path), _statements(change.head, path)
        for action, start, stop, new_start, new_stop in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            removed += old[start:stop] if action == "delete" else []
            added += new[new_start:new_stop] if action != "equal" else []
    return removed, added


def changes_code(change: Change, path: str) -> bool:
    """False if only comments and layout differ."""
    try:
        old, new = (tree.text(path) for tree in (change.base, change.head))
        return old is None or new is None or ast.dump(ast.parse(old)) != ast.dump(ast.parse(new))
    except UNPARSABLE:
        return True


def _statements(tree: Tree, path: str) -> list[Statement]:
    try:
        body = ast.parse(tree.text(path) or "").body
        return [each for node in body for each in _flattened(node, path, "", "", node.lineno)]
    except UNPARSABLE:
        return []


def _flattened(node: ast.AST, path: str, place: str, function: str, top_line: int | None) -> Iterator[Statement]:
    if _is_inert(node) or (top_line is None and isinstance(node, ast.AnnAssign) and not node.value):
        return
    anchor = node.pattern if isinstance(node, ast.match_case) else node
    first, last = getattr(anchor, "lineno", 0), getattr(anchor, "end_lineno", 0)
    blocks = [(name, child) for name in BLOCKS for child in getattr(node, name, ())]
    inner_top_line = top_line
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        function, inner_top_line = function or node.name, None
        if any("triton.jit" in ast.unparse(each) for each in node.decorator_list):
            yield Statement(_kernel_text(node), path, function, first, [-node.decorator_list[0].lineno], None)
            return
        evidence = range(node.body[0].lineno, last + 1)  # only a call shows whether a signature works
    elif blocks and not isinstance(node, ast.Try | ast.match_case | ast.Match):
        evidence = range(first, max(blocks[0][1].lineno, first + 1))
    else:
        evidence = range(first, last + 1)
    header = [_dump(value) for name, value in ast.iter_fields(node) if name not in BLOCKS]
    yield Statement(f"{function} {place} {type(node).__name__} {header}", path, function, first, evidence, top_line)
    for name, child in blocks:
        yield from _flattened(child, path, f"{place}/{name}", function, inner_top_line)


def _is_inert(node: ast.AST) -> bool:
    """Imports from vLLM have a check of their own."""
    match node:
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.Expr(value=ast.Constant()):
            return True
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return True
        case ast.ImportFrom(module=module, level=level):
            return level > 0 or str(module).partition(".")[0] in ("vllm", "__future__")
        case ast.Import(names=names):
            return all(alias.name.partition(".")[0] == "vllm" for alias in names)
    return False


def _kernel_text(node: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    return _dump([*node.decorator_list, node.args, *node.body[bool(ast.get_docstring(node)) :]])


def _dump(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_dump, value))
    return ast.dump(value) if isinstance(value, ast.AST) else repr(value)
