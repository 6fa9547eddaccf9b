"""Sets up the sides of a review: their Triton, their packages and their sandboxes."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from packaging.version import Version

from workers.checks.kernels.recording.recorder import Recorder
from workers.checks.kernels.side import Side
from workers.checks.kernels.source.graph import Graph
from workers.repo.pins import pinned_triton
from workers.runtime.compiler import Compiler
from workers.runtime.context import RunContext
from workers.runtime.install.packages import packages_for
from workers.runtime.tritons import Triton, install, own_triton

OLDEST_TRITON = Version("3.5")
"""Earlier ones cannot print their IR without source lines."""


@contextmanager
def sides(base: Graph | None, head: Graph, context: RunContext) -> Iterator[tuple[Side | None, Side]]:
    """The packages are those that the base names, since the head may be a stranger's."""
    own_triton()
    packages = packages_for((base or head).tree, context.progress)
    with ExitStack() as running:
        empty = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="kernelwatch-")))

        @cache
        def compiler_with(triton: Triton) -> Compiler:
            running.callback((compiler := Compiler(triton, context.sandbox, empty)).probe.stop)
            return compiler

        def side(graph: Graph, guests: dict[str, str]) -> Side:
            pinned = pinned_triton(graph.tree)
            triton = (pinned and Version(pinned) >= OLDEST_TRITON and install(pinned, context.progress)) or own_triton()
            recorder = Recorder(graph.tree, triton, packages, context.sandbox, running, guests)
            return Side(graph, recorder, compiler_with(triton), triton.version)

        tests = {path: text for path, text in head.texts.items() if path.startswith("tests/")}
        old = side(base, {path: text for path, text in tests.items() if base.texts.get(path) != text}) if base else None
        yield old, (new := side(head, {}))
        for each in filter(None, (old, new)):
            each.recorder.keep_bytecode()
