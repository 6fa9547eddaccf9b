"""Tunes a list of tables in one GPU session, so that they share its start and its compiled kernels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from config_tables.families.base import TableName, Workload
from config_tables.families.down import DownWorkload
from config_tables.families.moe import MoeWorkload
from config_tables.families.table import Config, parse_table
from workers.core.errors import CannotCheck
from workers.core.progress import Progress
from workers.core.report import Checked, Report
from workers.core.wording import code
from workers.kind import TUNE
from workers.measure.sides import Sides, batch_sizes, sides_of
from workers.repo.profiles import gpus_of
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.loader import describe_backends, loader_of
from workers.runtime.probing import ProbeError
from workers.tuning.naming import table_path
from workers.tuning.planning.planner import plan
from workers.tuning.results import PLANNED, PlannedTable, Tuning
from workers.tuning.tasks import NameTask, TuneTask

MAX_TABLES = 40


def name_tables(change: Change, task: NameTask, context: RunContext) -> Report:
    """On a CPU, so that a mistake is found before a GPU is asked."""
    device, workloads = gpus_of(change.base).device_for(task.device), list[Workload](task.workloads)
    if task.deployments:
        workloads += workloads_in(plan(change.base, task.deployments, device, context)[PLANNED])
    with loader_of(change.head, context.sandbox) as loader:
        return Report(table_paths=[table_path(loader, device, workload) for workload in workloads])


def tune(change: Change, task: TuneTask, context: RunContext) -> Report:
    with sides_of(change, task, context) as sides:  # its probe imports torch while the plan is made
        if not task.deployment:
            return Report.merged(tune_each(sides, task, context.progress))
        planned = plan(change.base, [task.deployment], sides.device, context)
        workloads = tuple(workloads_in(planned[PLANNED]))
        models = tuple({each.shard.model for each in workloads if isinstance(each, MoeWorkload)})
        task = task.model_copy(update={"workloads": workloads, "models": models})
        gaps = Report(not_checked=[each.model_copy(update={"check": TUNE}) for each in planned.not_checked])
        return Report.merged([gaps, *tune_each(sides, task, context.progress, planned[PLANNED])])


def workloads_in(tables: list[PlannedTable]) -> list[Workload]:
    """Raises CannotCheck if there are none, or too many."""
    workloads: list[Workload] = list({table.path: table.workload for table in tables if table.workload}.values())
    if not workloads:
        raise CannotCheck("This deployment looks for no table that kernelwatch can tune.")
    if len(workloads) > MAX_TABLES:
        raise CannotCheck(f"This would tune {len(workloads)} tables, and the limit for one command is {MAX_TABLES}.")
    return workloads


def tune_each(
    sides: Sides, task: TuneTask, progress: Progress, planned: Sequence[PlannedTable] = ()
) -> Iterator[Report]:
    """A report for each table as soon as it is ready. One that fails does not stop the others."""
    sides, tuned = replace(sides, task=task), dict[TableName, dict[int, Config]]()
    backends = {table.path: table.preferred_backends for table in planned}
    for workload in task.workloads:
        name = workload.name(sides.device.key)
        sides.session.crashes = 0
        try:
            tuning = _tune_after(tuned, sides, workload, progress)
        except (CannotCheck, ProbeError) as error:
            failed = f"vLLM's kernel failed with {code(error)}. Run it again to resume."
            reason = failed if isinstance(error, ProbeError) else str(error)
            yield Report.skipping(TUNE, f"{name}: {reason}" if task.workloads[1:] else reason)
        else:
            if (ahead := backends.get(tuning.path)) is not None:  # a plan can tell for GEMMs too
                tuning.backend = describe_backends(ahead)
            tuned[name] = parse_table(tuning.text.encode()).rows
            yield Report(tunings=[tuning], checked=[Checked(check=TUNE, summary=f"Tuned {tuning.title}.")])


def _tune_after(
    tuned: dict[TableName, dict[int, Config]], sides: Sides, workload: Workload, progress: Progress
) -> Tuning:
    """An earlier table gives hints to a similar one. A `_down` table is tuned for the main one that it will meet."""
    from workers.tuning.tuner import Tuner  # SciPy is imported while the probe imports torch

    if isinstance(workload, DownWorkload):
        main = workload.main
        rows = tuned.get(main.name(sides.device.key)) or sides.configs(sides.head, main, batch_sizes(main, ()))
        return Tuner(sides, workload.model_copy(update={"main_rows": tuple(rows.items())}), progress).run(rows)
    name = workload.name(sides.device.key)
    similar = (rows for other, rows in reversed(tuned.items()) if name.distance(other) < math.inf)
    return Tuner(sides, workload, progress).run(next(similar, {}))
