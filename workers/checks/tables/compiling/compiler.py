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
from workers.runtime.compiler import COMPILE_S, KERNELS_PER_REQUEST, Needs
from workers.runtime.probing import Probe, ProbeError, probe_digest, python_digest, python_of
from workers.runtime.sandbox import Sandbox
from workers.runtime.tritons import Triton, triton_probe

PLAN_S = 300


class Plan(BaseModel):
    """What the commit's launcher makes of a row."""

    kernels: list[str] = []
    k_tile: int = 0
    error: str | None = None
    """The launcher raised this."""
    reached_kernel: bool = False
    """The error came from the kernel, which refused the launcher's arguments."""
    obstacle: str | None = None
    """The layer could not be built, whatever the row."""


class Compiler:
    def __init__(self, tree: Tree, triton: Triton, sandbox: Sandbox, running: ExitStack, *, is_trusted: bool) -> None:
        self.tree, self.triton, self._sandbox, self._running = tree, triton, sandbox, running
        self._own = Memo(probe_digest(), triton.version, python_digest(tree))
        # Untrusted code could lie about any kernel, so only identical code reads its answers.
        self._shared = Memo(probe_digest(), triton.version)
        self._for_kernels = self._shared if is_trusted else self._own
        self._planned_here: set[str] = set()

    def plans(self, rows: Sequence[Row]) -> list[Plan]:
        stored = self._own.get([row.key for row in rows if not row.is_down])  # those depend on a second table
        known = {key: Plan.model_validate_json(plan) for key, plan in stored.items()}
        known |= self._plan([row for row in rows if row.key not in known])
        return [known[row.key] for row in rows]

    def needs(self, rows: Sequence[Row], progress: Callable[[int, int], None] = lambda *_: None) -> list[Needs]:
        plans = self.plans(rows)
        kernels = list(dict.fromkeys(kernel for plan in plans for kernel in plan.kernels))
        stored = self._own.get(kernels) | self._shared.get(kernels)
        known = {kernel: Needs.model_validate_json(needs) for kernel, needs in stored.items()}
        # Only a probe that has planned a row can compile it.
        self._plan(
            [row for row, plan in zip(rows, plans, strict=True) if {*plan.kernels} - known.keys() - self._planned_here]
        )
        missing = [kernel for kernel in kernels if kernel not in known]
        for start in range(0, len(missing), KERNELS_PER_REQUEST):
            progress(start, len(missing))
            asked = missing[start : start + KERNELS_PER_REQUEST]
            found = self._probe.ask("compile", dict[str, Needs], COMPILE_S, kernels=asked)
            if found.keys() != set(asked):
                raise ProbeError("the probe answered for other kernels")
            self._for_kernels.put(
                {kernel: needs.model_dump_json() for kernel, needs in found.items() if needs.is_repeatable}
            )
            known |= found
        return [Needs.of_all([known[kernel] for kernel in plan.kernels]) for plan in plans]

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
        # A failure may be this machine's, and be fixed later.
        self._own.put({key: plan.model_dump_json() for key, plan in plans.items() if not (plan.error or plan.obstacle)})
        self._planned_here.update(kernel for plan in plans.values() for kernel in plan.kernels)
        return plans

    @cached_property
    def _probe(self) -> Probe:
        probe = triton_probe(self._sandbox, "rows", python_of(self.tree), self.triton)
        self._running.callback(probe.stop)
        return probe
