"""Compiles rows on one tree, with the Triton that it pins where that can compile for the GPU."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property

from config_tables.hardware.gpus import Catalogue
from workers.checks.tables.compiling.compiler import Plan, RowCompiler
from workers.checks.tables.compiling.rows import Row
from workers.repo.pins import pinned_triton
from workers.repo.tree import Tree
from workers.runtime.compiler import Needs
from workers.runtime.context import RunContext
from workers.runtime.loader import Loader, LoaderFailed, loader_of
from workers.runtime.probing import ProbeError
from workers.runtime.tritons import install, own_triton

CONTROL_BATCH = 1024


@dataclass(frozen=True)
class Outcome:
    row: Row
    plan: Plan
    needs: Needs
    triton: str
    is_pinned: bool
    """False on AMD's GPUs too: vLLM builds a Triton of its own for those."""

    excused: "Outcome | None" = None
    """What it was, before it turned out that the default config fails too."""

    @property
    def error(self) -> str | None:
        return self.plan.error or self.needs.error


class Side:
    def __init__(self, tree: Tree, context: RunContext, running: ExitStack, gpus: Catalogue) -> None:
        self._tree, self._context, self._running = tree, context, running
        self._gpus, self.pinned = gpus, pinned_triton(tree)

    def run(self, rows: Sequence[Row], *, compiling: bool = True) -> list[Outcome]:
        """A row that no available Triton can compile has an obstacle in its plan."""
        if not rows:
            return []
        *first_choices, last_resort = self._compilers
        known: dict[str, Outcome] = {}
        for compiler in first_choices:
            with suppress(ProbeError):  # such as a Triton that this Python cannot import
                outcomes = self._with(compiler, rows, compiling)
                known = {outcome.row.key: outcome for outcome in outcomes if not outcome.plan.obstacle}
        rest = [row for row in rows if row.key not in known]
        known |= {outcome.row.key: outcome for outcome in self._with(last_resort, rest, compiling)}
        return [replace(known[row.key], row=row) for row in rows]

    @cached_property
    def loader(self) -> Loader:
        return self._running.enter_context(loader_of(self._tree, self._context.sandbox, self._gpus))

    @cached_property
    def _compilers(self) -> list[RowCompiler]:
        own = own_triton()
        tritons = dict.fromkeys([(self.pinned and install(self.pinned, self._context.progress)) or own, own])
        sandbox = self._context.sandbox
        return [RowCompiler(self._tree, triton, sandbox, self._running) for triton in tritons]

    def _with(self, compiler: RowCompiler, rows: Sequence[Row], compiling: bool) -> list[Outcome]:
        """One row for each kind of kernel goes first, since a Triton that does not know a GPU fails every row."""
        samples = self._with_controls(compiler, list({_kind(row): row for row in rows}.values()), compiling)
        blocked = {_kind(sample.row): sample for sample in samples if sample.plan.obstacle}
        tried = self._with_controls(compiler, [row for row in rows if _kind(row) not in blocked], compiling)
        return [*tried, *(replace(blocked[_kind(row)], row=row) for row in rows if _kind(row) in blocked)]

    def _with_controls(self, compiler: RowCompiler, rows: Sequence[Row], compiling: bool) -> list[Outcome]:
        """Where the commit's default config fails too, the cause is kernelwatch or this Triton, and not the row."""
        outcomes = self._outcomes(compiler, rows, compiling)
        failed = {_kind(outcome.row): outcome.row for outcome in outcomes if outcome.error}
        controls = self._outcomes(compiler, list(map(self._control_for, failed.values())), compiling)
        broken = {_kind(control.row) for control in controls if control.error}
        return [
            replace(each, plan=Plan(obstacle=each.error), needs=Needs(), excused=each)
            if each.error and _kind(each.row) in broken
            else each
            for each in outcomes
        ]

    def _control_for(self, row: Row) -> Row:
        """The default config in the row's place. Where the commit cannot be asked, the row itself."""
        with suppress(LoaderFailed, ValueError):
            [default] = self.loader.defaults(row.device, row.workload, [CONTROL_BATCH])
            return replace(row, batches=(CONTROL_BATCH,), config=default, table=None)
        return row

    def _outcomes(self, compiler: RowCompiler, rows: Sequence[Row], compiling: bool) -> list[Outcome]:
        version = compiler.triton.version

        def progress(done: int, total: int) -> None:
            self._context.progress(f"Compiling with Triton {version}: {done} of {total} kernels", done / total)

        plans = compiler.plans(rows)
        needs = compiler.needs(rows, plans, progress) if compiling else [Needs()] * len(rows)
        return [
            Outcome(row, plan, needed, version, version == self.pinned and row.device.platform == "cuda")
            for row, plan, needed in zip(rows, plans, needs, strict=True)
        ]


def _kind(row: Row) -> tuple[str, str, str]:
    return row.device.target, row.workload.family, row.workload.label
