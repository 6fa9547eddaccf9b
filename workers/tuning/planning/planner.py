"""Makes the plan of a deployment: the commit builds its layers, and the commit's loader names their tables."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from config_tables.families.base import TableName
from config_tables.families.down import DownWorkload
from config_tables.families.gemm import GemmName
from config_tables.families.moe import MoeName, MoeWorkload
from config_tables.hardware.gpus import Device, short_name
from config_tables.specs.deployment import Deployment
from workers.core.errors import CannotCheck
from workers.core.report import NotChecked, Report
from workers.core.wording import code
from workers.repo.tree import Tree
from workers.runtime.context import RunContext
from workers.runtime.loader import loader_of
from workers.tuning.naming import is_plain
from workers.tuning.planning.building import Builder
from workers.tuning.planning.needs import Need, Needs
from workers.tuning.planning.served import Server
from workers.tuning.planning.sizes import needs_by_sizes
from workers.tuning.results import BAD_SPLIT, PLANNED, PlannedTable

CHECK = "plan"
OPTIONS = "vllm/engine/arg_utils.py"
BY_SIZES = "from their sizes and without any padding that vLLM may add"


def plan(tree: Tree, deployments: Sequence[Deployment], device: Device, context: RunContext) -> Report:
    """`tree` must be trusted. Raises CannotCheck for a deployment that cannot be read."""
    with ExitStack() as running:
        planner = _Planner(tree, device, context, running)
        report = Report.merged(map(planner.plan, deployments))
    report.head = tree.label
    return report


class _Planner:
    def __init__(self, tree: Tree, device: Device, context: RunContext, running: ExitStack) -> None:
        self._tree, self._device = tree, device
        self._loader = running.enter_context(loader_of(tree, context.sandbox))
        self._server = Server(self._loader, device, context.sandbox, running)
        self._builder = Builder(tree, device, context, running, meanwhile=self._server.start)

    def plan(self, deployment: Deployment) -> Report:
        needs, tables = self._needs(deployment), dict[str, PlannedTable]()
        if not (checkpoint := deployment.checkpoint).states_format:
            needs.remarks.append(f"The name gives no dtype, so this assumes {checkpoint.formats[0]}.")
        for need in needs.tables:
            if (need.name.dtype or "").startswith("fp8") and self._device.sm and not self._device.has_fp8:
                needs.remarks.append(f"{short_name(self._device.key)} does not support fp8, so it reads no fp8 table.")
                continue
            for table in self._tables(deployment, need, needs):
                known = tables.setdefault(table.path, table)
                known.layers = list(dict.fromkeys([*known.layers, need.layer]))
        report = Report(
            notices=list(dict.fromkeys(needs.remarks)),
            not_checked=[NotChecked(check=CHECK, reason=gap) for gap in dict.fromkeys(needs.gaps)],
        )
        report.not_checked += [NotChecked(check=BAD_SPLIT, reason=reason) for reason in needs.bad_splits]
        # Experts take most of the time, so they are tuned first.
        report[PLANNED] = sorted(tables.values(), key=lambda table: not table.path.startswith(MoeName.FOLDER))
        return report

    def _needs(self, deployment: Deployment) -> Needs:
        checkpoint = deployment.checkpoint
        try:
            needs = self._builder.needs(deployment)
        except CannotCheck as obstacle:
            try:
                needs = needs_by_sizes(deployment, self._loader, self._device)
            except CannotCheck as reason:
                raise CannotCheck(f"{reason} {obstacle}" if checkpoint.unreadable else str(reason)) from None
            layers = "experts" if checkpoint.model else "four usual projections"
            needs.gaps.insert(0, f"Only the {layers} were planned, {BY_SIZES}. {obstacle}")
            return needs
        if checkpoint.model and needs.gaps and not (needs.has_experts or needs.bad_splits):
            needs.tables += needs_by_sizes(deployment, self._loader, self._device).tables
            needs.gaps.append(f"The experts were planned {BY_SIZES}.")
        if checkpoint.why_by_name:
            if needs.has_experts:  # the other layers have made-up sizes, so their errors mean nothing
                needs.gaps, needs.bad_splits = [], []
            needs.tables = [need for need in needs.tables if isinstance(need.name, MoeName)]
            needs.gaps.insert(0, f"Only the experts were planned. {checkpoint.why_by_name}")
        elif checkpoint.is_converted and checkpoint.precision == "fp8-block":
            needs.remarks.append(
                "This assumes that every linear layer is in block fp8. A real checkpoint may leave some out. "
                "For its exact tables, give its Hugging Face id."
            )
        return needs

    def _tables(self, deployment: Deployment, need: Need, needs: Needs) -> Iterator[PlannedTable]:
        if not (path := self._path(need.name)):
            needs.gaps.append(f"This vLLM looks for no table for {code(need.layer)} ({need.name}).")
            return
        table = PlannedTable(
            path=path,
            present=path in self._tree.paths,
            deployment=str(deployment),
            layers=[],
            preferred_backends=self._preferred_backends(need),
            triton_option=self._triton_option(need.name),
            reads_own_folder=self._loader.reads_own_folder(self._device, need.name),
            workload=need.workload,
        )
        yield table
        if isinstance(need.workload, MoeWorkload):
            yield from self._down_table(table, DownWorkload.beside(need.workload), needs)

    def _down_table(self, main: PlannedTable, workload: DownWorkload, needs: Needs) -> Iterator[PlannedTable]:
        if (path := self._path(workload.name(self._device.key))) in (None, main.path):
            return
        if (sought := self._server.sought(workload.main)) is None:
            needs.gaps.append("kernelwatch could not find out whether vLLM also looks for a `_down` table.")
        elif path in sought:
            if (is_used := self._server.uses(workload)) is None:
                needs.gaps.append("kernelwatch could not find out whether vLLM would use a `_down` table's rows.")
            elif not is_used:
                needs.remarks.append("vLLM reads the `_down` table, but would use none of its rows for this layer.")
            facts = {"path": path, "present": path in self._tree.paths, "workload": workload if is_used else None}
            yield main.model_copy(update=facts)

    def _preferred_backends(self, need: Need) -> list[str] | None:
        if isinstance(need.name, GemmName):
            return self._server.preferred_gemms
        # The built model lacks FlashInfer and DeepGEMM, so the commit's order of backends says more.
        ahead = self._loader.preferred_backends(self._device, need.workload) if need.workload else None
        return ahead or (ahead if need.backends is None else list(need.backends))

    def _triton_option(self, name: TableName) -> str:
        is_offered = name.BACKEND_FLAG and f'"{name.BACKEND_FLAG}"' in (self._tree.text(OPTIONS) or "")
        return f"{name.BACKEND_FLAG} triton" if is_offered else ""

    def _path(self, name: TableName) -> str | None:
        if not any(loader in self._tree.paths for loader in name.LOADERS):
            return None
        try:
            sought = self._loader.lookup(self._device, name).sought
        except CannotCheck:
            if self._loader.has_crashed:
                raise
            return None  # a release from before this family of tables
        return next((path for path in sought if is_plain(name, path)), None)
