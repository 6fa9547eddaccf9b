"""Times the tables that a change touches against what the base would use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from config_tables import moe
from config_tables.gpus import short_name
from config_tables.models import Shard
from config_tables.moe import MoeName, is_moe_table, row_faults
from config_tables.table import Table, TableError
from config_tables.workload import Workload, likeliest_shard, workloads
from workers.kernels.comparing import Failure, Pair, batch_sizes, compare, time_pair
from workers.kernels.findings import failure_findings, is_far_slower, speed_findings
from workers.kernels.rig import Rig, rig_for
from workers.report import CannotCheck, Checked, Comparison, Location, NotChecked, Report
from workers.source.cards import Card
from workers.source.pins import pinned_triton
from workers.source.probing import ProbeError
from workers.source.tree import Change, Tree
from workers.tables.backends import describe_backends, preferred_backends
from workers.tables.faults import read_table
from workers.tables.loader import Loader, loader_of
from workers.task import Task, Workbench
from workers.wording import code, counted, file_names, listed

MOST_TABLES = 24


def device_of(path: str) -> str | None:
    """The card on which a changed file must be timed."""
    name = MoeName.parse(path) if is_moe_table(path) else None
    return name.device if name else None


def concerns(path: str) -> bool:
    return device_of(path) is not None


def review(change: Change, task: Task, bench: Workbench) -> Report:
    paths = change.paths(lambda path: device_of(path) == task.device)
    card = bench.card
    if card is None:
        return Report.skipping("benchmark", f"This machine has no {short_name(task.device or '')} to time tables on.")
    reports = []
    # The head's code only names configs, on the CPU. What reaches the GPU is the base's kernel.
    with (
        loader_of(change.base, bench.sandbox) as base,
        loader_of(change.head, bench.sandbox) as head,
        rig_for(base.root, card, bench.sandbox) as rig,
    ):
        timer = _Timer(change, task, bench, card, base, head, rig)
        for path in paths[:MOST_TABLES]:
            try:
                reports.append(timer.review(path))
            except (CannotCheck, ProbeError) as error:
                reason = error if isinstance(error, CannotCheck) else f"vLLM's kernel stopped with {code(error)}."
                reports.append(Report.skipping("benchmark", f"{file_names([path])} was not timed. {reason}"))
    if rest := paths[MOST_TABLES:]:
        reason = f"At most {MOST_TABLES} tables are timed on a GPU, which leaves out {file_names(rest)}."
        reports.append(Report.skipping("benchmark", reason))
    return Report.merged(reports)


@dataclass(frozen=True)
class _Timer:
    change: Change
    task: Task
    bench: Workbench
    card: Card
    base: Loader
    head: Loader
    rig: Rig

    def review(self, path: str) -> Report:
        name = MoeName.parse(path)
        assert name
        shard = self._shard(path, name)
        before, after = (_table(tree, path) for tree in (self.change.base, self.change.head))
        batches = self.task.batch_sizes or batch_sizes(row for table in (before, after) if table for row in table.rows)
        title = f"{name} on {short_name(name.device)}"
        report, failures, reproduced = Report(), dict[int, Failure](), False
        for workload in workloads(name, shard):
            pairs = self._pairs(workload, batches)
            label = f"{title}, {workload.precision}"
            self.bench.progress(f"{label}: starting")
            self.rig.load(workload, max(batches))
            outcome = compare(self.rig, pairs, lambda step, label=label: self.bench.progress(f"{label}: {step}"))  # type: ignore[misc]
            if len(outcome.base_failures) == len(pairs) == len(outcome.head_failures):
                raise CannotCheck(f"Both sides fail at every batch size: {outcome.base_failures[batches[0]].cause}.")
            failures |= {
                batch: why for batch, why in outcome.head_failures.items() if batch not in outcome.base_failures
            }
            if outcome.base_failures:
                first = next(iter(outcome.base_failures.values()))
                reason = f"{label} has no times at batch {listed(outcome.base_failures)}: on the base, {first.cause}."
                report.not_checked.append(NotChecked(check="benchmark", reason=reason))
            if not outcome.rows:
                continue
            suspects = [Pair(row.batch, row.base_config, row.head_config) for row in outcome.rows if is_far_slower(row)]
            if suspects and not reproduced and not self._doubt(shard):
                reproduced = self._reproduces(suspects, len(pairs))
            report.comparisons.append(
                Comparison(
                    path=path,
                    title=title,
                    workload=workload.precision,
                    model=str(shard),
                    model_assumed=shard.model not in self.task.models,
                    base_uses="the old table" if before else "the default heuristic",
                    head_uses="the new table" if after else "the default heuristic",
                    backend=describe_backends(preferred_backends(self.head, self.card.device, workload)),
                    conditions=self.rig.conditions,
                    rows=outcome.rows,
                )
            )

        def locate(batches: Sequence[int]) -> list[Location]:
            if not after or not after.rows:
                return []
            rows = {min(after.rows, key=lambda row: abs(row - batch)) for batch in batches}
            return [Location(path=path, line=after.line_of(row)) for row in sorted(rows)]

        report.findings += failure_findings(path, title, failures, self._kernel_caveat, locate)
        if report.comparisons:
            doubt = self._doubt(shard) or (None if reproduced else "It did not happen again in a fresh process.")
            report.findings += speed_findings(report.comparisons, doubt, locate)
        summary = f"Ran {title} at {counted(len(batches), 'batch size')} on the base's own Triton kernel."
        report.checked.append(Checked(check="benchmark", summary=f"{summary} {self._kernel_caveat}".strip()))
        return report

    def _shard(self, path: str, name: MoeName) -> Shard:
        shard = likeliest_shard(name, self.task.models)
        if shard is None:
            raise CannotCheck("No model in the catalogue has this shape, so its hidden size and top-k are unknown.")
        if not workloads(name, shard):
            raise CannotCheck("Only plain bf16 and fp8 tables can be timed.")
        if name.precision != "bf16" and (self.card.device.sm or 0) < 89:
            raise CannotCheck("This GPU has no fp8 arithmetic.")
        owner = self.head if path in self.change.head.paths else self.base
        lookup = owner.lookup(self.card.device, name)
        if path not in lookup.sought or lookup.error or (name.block_shape and not name.dtype):
            raise CannotCheck("vLLM does not load it.")
        return shard

    def _pairs(self, workload: Workload, batches: Sequence[int]) -> list[Pair]:
        sides: list[list[Any]] = [
            loader.resolve(self.card.device, workload, batches) for loader in (self.base, self.head)
        ]
        for configs in sides:
            if len(configs) != len(batches):
                raise CannotCheck("Its loader did not name one config for each batch size.")
            if fault := next((fault for config in configs for fault in row_faults(config, moe.TILES)), None):
                raise CannotCheck(f"Only known keys with plain values reach a GPU, and here {fault.cause}.")
        return [Pair(*row) for row in zip(batches, *sides, strict=True)]

    def _reproduces(self, suspects: Sequence[Pair], rows: int) -> bool:
        self.bench.progress("Measuring the slower rows again in a fresh process")
        self.rig.restart()
        return any(is_far_slower(time_pair(self.rig, pair, rows)) for pair in suspects)

    def _doubt(self, shard: Shard) -> str | None:
        """Why even a reproduced slowdown might not be what users get."""
        pinned, used = pinned_triton(self.change.head), self.rig.conditions.triton
        if shard.model not in self.task.models:
            return "If the table is for another model, name it."
        if pinned != used.partition("+")[0]:
            return f"This ran on Triton {used}, and the commit pins {pinned or 'none'}."
        return self._kernel_caveat or None

    @property
    def _kernel_caveat(self) -> str:
        changed = self.change.paths(lambda path: path.startswith(moe.PACKAGE) and path.endswith(".py"))
        return f"The change to {file_names(changed)} did not run on the GPU." if changed else ""


def _table(tree: Tree, path: str) -> Table | None:
    with suppress(TableError):
        return read_table(tree, path) if path in tree.paths else None
    raise CannotCheck(f"It is not valid JSON in {code(tree.label)}.")
