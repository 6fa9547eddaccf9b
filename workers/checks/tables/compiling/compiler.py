"""One tree's kernels and one Triton, in the sandbox. Nothing is started for what the cache can answer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property

from pydantic import BaseModel

from config_tables.families.base import Workload
from config_tables.hardware.gpus import Device
from workers.checks.tables.compiling.rows import Row
from workers.core.memo import Memo
from workers.repo.tree import Tree
from workers.runtime.compiler import KERNELS_PER_REQUEST, Compiler, Needs, Program
from workers.runtime.probing import Probe, ProbeError, probe_digest, python_digest, python_of
from workers.runtime.sandbox import Sandbox
from workers.runtime.tritons import Triton, triton_probe

PLAN_S = 300


class Plan(BaseModel):
    """What the commit's launcher makes of a row."""

    kernels: list[Program] = []
    k_tile: int = 0
    error: str | None = None
    """The launcher raised this."""
    reached_kernel: bool = False
    """The error came from the kernel, which refused the launcher's arguments."""
    obstacle: str | None = None
    """The layer could not be built, whatever the row."""

    @property
    def is_repeatable(self) -> bool:
        """A failure may be this machine's, and be fixed later."""
        return not (self.error or self.obstacle) and all(kernel.is_repeatable for kernel in self.kernels)


class RowCompiler:
    def __init__(self, tree: Tree, triton: Triton, sandbox: Sandbox, running: ExitStack) -> None:
        self.tree, self.triton, self._sandbox, self._running = tree, triton, sandbox, running
        # Untrusted code could lie about its launches, so only identical code reads them.
        self._memo = Memo(probe_digest(), triton.version, python_digest(tree))
        self._compiler = Compiler(triton, sandbox, running)

    def plans(self, rows: Sequence[Row]) -> list[Plan]:
        stored = self._memo.get([row.key for row in rows if not row.is_down])  # those depend on a second table
        known = {key: Plan.model_validate_json(plan) for key, plan in stored.items()}
        known |= self._plan([row for row in rows if row.key not in known])
        return [known[row.key] for row in rows]

    def needs(self, rows: Sequence[Row], plans: Sequence[Plan], progress: Callable[[int, int], None]) -> list[Needs]:
        launches = [[(kernel, row.device) for kernel in plan.kernels] for row, plan in zip(rows, plans, strict=True)]
        wanted = list({(kernel.digest, gpu): (kernel, gpu) for own in launches for kernel, gpu in own}.values())
        for start in range(0, len(wanted), KERNELS_PER_REQUEST):
            progress(start, len(wanted))
            self._compiler.compile(wanted[start : start + KERNELS_PER_REQUEST], "registers")
        return [Needs.of_all([needs for each in own if (needs := self._compiler.needs(*each))]) for own in launches]

    def _plan(self, rows: Sequence[Row]) -> dict[str, Plan]:
        layers: dict[tuple[Device, Workload, bool], list[Row]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.device.name):  # the commit is imported afresh for each device
            layers[row.device, row.workload, row.is_served].append(row)
        plans: dict[str, Plan] = {}
        for (device, workload, served), alike in layers.items():
            cases = [(row.batch, {} if row.is_down else row.config) for row in alike]
            layer = {"device": device, "shape": workload.shape, "served": served}
            answers = self._probe.ask("plan", list[Plan], PLAN_S, cases=cases, **layer)
            if len(answers) != len(alike):
                raise ProbeError("the probe answered for other rows")
            plans |= {row.key: plan for row, plan in zip(alike, answers, strict=True)}
        self._memo.put({key: plan.model_dump_json() for key, plan in plans.items() if plan.is_repeatable})
        return plans

    @cached_property
    def _probe(self) -> Probe:
        return self._running.enter_context(triton_probe(self._sandbox, "rows", python_of(self.tree), self.triton))
