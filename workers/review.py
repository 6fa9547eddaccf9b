"""The checks: which changed paths call for each, and how each is run. Workers and the command line both come here."""

from collections.abc import Collection, Iterable
from typing import Protocol

from config_tables.models import Model
from workers.archs import review as archs
from workers.kernels import review as benchmark
from workers.report import CannotCheck, Check, Report
from workers.source.tree import Change
from workers.tables import review as tables
from workers.task import Task, Workbench


class Reviewer(Protocol):
    def concerns(self, path: str) -> bool: ...

    def review(self, change: Change, task: Task, bench: Workbench) -> Report: ...


REVIEWERS: dict[Check, Reviewer] = {"tables": tables, "archs": archs, "benchmark": benchmark}


def is_watched(path: str) -> bool:
    return any(reviewer.concerns(path) for reviewer in REVIEWERS.values())


def tasks_for(paths: Collection[str], models: Iterable[Model] = ()) -> list[Task]:
    """One task for each check that the paths concern, and for benchmarks one for each kind of card."""
    models = tuple(models)
    tasks = [Task(check="tables", models=models)] if any(map(tables.concerns, paths)) else []
    tasks += [Task(check="archs")] if any(map(archs.concerns, paths)) else []
    devices = sorted(set(filter(None, map(benchmark.device_of, paths))))
    return tasks + [Task(check="benchmark", models=models, device=device) for device in devices]


def run_task(task: Task, change: Change, bench: Workbench) -> Report:
    try:
        report = REVIEWERS[task.check].review(change, task, bench)
    except CannotCheck as reason:
        report = Report.skipping(task.check, str(reason))
    report.base, report.head, report.conflict = change.base.label, change.head.label, change.conflict
    return report
