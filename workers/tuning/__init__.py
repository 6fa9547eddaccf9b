"""Finds a better table, or better settings for a kernel, on one GPU."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from config_tables.families import name_of
from config_tables.families.base import CannotRun
from config_tables.hardware.gpus import gpu_word
from workers.core.report import Report
from workers.core.task import GpuTask, Task
from workers.kind import TUNE, JobKind, Quota, lazily
from workers.measure.disturbances import on_quiet_gpus
from workers.measure.results import COMPARISONS
from workers.tuning import results  # noqa: F401 - it declares the sections
from workers.tuning.tasks import NameTask, RankTask, TuneKernelTask, TuneTask

QUOTA = Quota("tunes", per_day=20)


def _name_first(tasks: Sequence[TuneTask]) -> NameTask:
    return NameTask(
        device=tasks[0].device or "",
        workloads=tuple(each for task in tasks for each in task.workloads),
        deployments=tuple(task.deployment for task in tasks if task.deployment),
    )


def _timed_tables(task: Task, report: Report) -> Iterator[TuneTask]:
    for timed in report[COMPARISONS]:
        if isinstance(task, GpuTask) and (name := name_of(timed.path)) and timed.head_uses != timed.DEFAULT:
            with suppress(CannotRun):
                yield TuneTask(device=task.device, workloads=(name.workloads(task.models)[0],), models=task.models)


KINDS = [
    JobKind(
        task=NameTask,
        run=lazily("workers.tuning.session:name_tables"),
        check=TUNE,
        activity="finding which tables to tune",
        on_push="restart",
    ),
    JobKind(
        task=TuneTask,
        run=on_quiet_gpus(lazily("workers.tuning.session:tune")),
        check=TUNE,
        activity="tuning",
        noun="tuning job",
        quota=QUOTA,
        on_push="restart",
        prepare=_name_first,
        follow_up=_timed_tables,
    ),
    # It runs the pull request's own code. So a push must end it, as it ends a benchmark.
    JobKind(
        task=TuneKernelTask,
        run=on_quiet_gpus(lazily("workers.tuning.kernels.tuner:tune")),
        check=TUNE,
        activity="tuning a kernel",
        noun="tuning job",
        trusted_command=lambda task: f"/tune {gpu_word(task.device or '')} kernel={task.kernel}",
        quota=QUOTA,
    ),
    JobKind(
        task=RankTask,
        run=on_quiet_gpus(lazily("workers.tuning.kernels.ranking:rank")),
        check="benchmark",
        activity="ranking kernels",
    ),
]
