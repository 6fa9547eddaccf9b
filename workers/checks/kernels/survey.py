"""The kernels of one tree, with no base: do they compile and fit?"""

import difflib
import math
from collections.abc import Sequence
from fnmatch import fnmatch

from config_tables.hardware.fakes import FakeGpu
from workers.checks.kernels.reporting import gpus_for, report_on
from workers.checks.kernels.source.changes import KernelChange
from workers.checks.kernels.source.graph import Graph
from workers.checks.kernels.source.modules import Definition
from workers.core.errors import CannotCheck
from workers.core.report import Report
from workers.core.wording import code, listed
from workers.repo.tree import Tree
from workers.runtime.context import RunContext


def survey(tree: Tree, names: Sequence[str], gpus: Sequence[FakeGpu], context: RunContext) -> Report:
    """With no names, every kernel. With no GPUs, the usual ones."""
    context.progress("Finding the kernels")
    graph = Graph(tree)
    kernels = [kernel for name in names for kernel in _named(name, graph)] if names else graph.kernels()
    if not kernels:
        raise CannotCheck(f"{code(tree.label)} has no Triton kernels.")
    changes = [KernelChange(None, kernel) for kernel in dict.fromkeys(kernels)]
    report = report_on(changes, None, graph, gpus or gpus_for(tree), context, math.inf)
    report.head, report.notices = tree.label, tree.notices
    return report


def _named(name: str, graph: Graph) -> list[Definition]:
    """By the name of the kernel, of its file or of a folder, or by a pattern."""

    def matches(kernel: Definition) -> bool:
        spellings = kernel.name, kernel.id, kernel.path, kernel.path.rpartition("/")[2]
        return any(fnmatch(each, name) for each in spellings) or kernel.path.startswith(f"{name.rstrip('/')}/")

    likely = [path for path, text in graph.texts.items() if name in path or name in text]
    if found := list(filter(matches, graph.kernels(likely if name.isidentifier() else None))):
        return found
    similar = difflib.get_close_matches(name, {kernel.name for kernel in graph.kernels()})
    hint = f"Similar names are {listed(map(code, similar))}." if similar else "Give a kernel's name, or its file."
    raise CannotCheck(f"{code(graph.tree.label)} launches no Triton kernel called {code(name)}. {hint}")
