"""Sets up the sides of a review: their Triton, their packages and their sandboxes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

from packaging.version import Version

from workers.checks.kernels.recording.recorder import Recorder, RecordingProbe, exported
from workers.checks.kernels.side import Side
from workers.checks.kernels.source.graph import Graph
from workers.repo.pins import pinned_triton
from workers.runtime.compiler import Compiler
from workers.runtime.context import RunContext
from workers.runtime.install.packages import packages_for
from workers.runtime.tritons import Triton, install, own_triton

OLDEST_TRITON = Version("3.5")
"""Earlier ones describe a launch's arguments in other ways."""


@contextmanager
def sides(
    base: Graph | None, head: Graph, context: RunContext, extras: Sequence[str] = ()
) -> Iterator[tuple[Side | None, Side]]:
    """The packages are those that the base names, since the head may be a stranger's."""
    own_triton()
    packages = packages_for((base or head).tree, context.progress, extras)
    guests: dict[Graph, dict[str, str]] = {head: {}}
    if base:
        tests = (path for path in head.texts if path.startswith("tests/"))
        guests[base] = {path: head.texts[path] for path in tests if base.texts.get(path) != head.texts[path]}
    with ExitStack() as running:
        roots = {graph: running.enter_context(exported(graph.tree, own)) for graph, own in guests.items()}

        @cache
        def tools_with(triton: Triton) -> tuple[RecordingProbe, Compiler]:
            probe = running.enter_context(RecordingProbe(list(roots.values()), triton, packages, context.sandbox))
            return probe, Compiler(triton, context.sandbox, running)

        def side(graph: Graph) -> Side:
            pinned = pinned_triton(graph.tree)
            triton = (pinned and Version(pinned) >= OLDEST_TRITON and install(pinned, context.progress)) or own_triton()
            probe, compiler = tools_with(triton)
            return Side(graph, Recorder(probe, roots[graph], guests[graph]), compiler, triton.version)

        yield side(base) if base else None, side(head)
