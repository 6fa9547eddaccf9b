"""Finds a better table for a GPU."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from config_tables.families import name_of
from config_tables.families.base import CannotRun
from workers.core.report import Report
from workers.core.task import GpuTask, Task
from workers.kind import JobKind, Quota, lazily
from workers.measure.disturbances import on_quiet_gpus
from workers.measure.results import COMPARISONS
from workers.tuning import results  # noqa: F401 - it declares the sections
from workers.tuning.naming import name_tables
from workers.tuning.tasks import NameTask, TuneTask


def _name_first(tasks: Sequence[TuneTask]) -> NameTask:
    return NameTask(device=tasks[0].device or "", workloads=tuple(each for task in tasks for each in task.workloads))


def _timed_tables(task: Task, report: Report) -> Iterator[TuneTask]:
    for timed in report[COMPARISONS]:
        if isinstance(task, GpuTask) and (name := name_of(timed.path)) and timed.head_uses != timed.DEFAULT:
            with suppress(CannotRun):
                yield TuneTask(device=task.device, workloads=(name.workloads(task.models)[0],), models=task.models)


KINDS = [
    JobKind(task=NameTask, run=name_tables, check="tune", activity="naming the tables", on_push="restart"),
    JobKind(
        task=TuneTask,
        run=on_quiet_gpus(lazily("workers.tuning.tuner:tune")),
        check="tune",
        activity="tuning",
        noun="tuning job",
        quota=Quota("tunes", per_day=20),
        on_push="restart",
        prepare=_name_first,
        follow_up=_timed_tables,
    ),
]
