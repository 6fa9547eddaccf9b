"""Which changed paths call for which work, and how each is done. Workers and the command line both come here."""

from collections.abc import Callable, Collection, Iterable

from config_tables.families import name_of
from config_tables.models import Model
from workers.archs import review as archs
from workers.building import review as building
from workers.kernels import layers, new_code
from workers.kernels import review as benchmark
from workers.kernels.disturbances import watched
from workers.launching import review as launching
from workers.profiles import review as profiles
from workers.report import CannotCheck, Report
from workers.serving import review as serving
from workers.source.tree import Change
from workers.tables import review as tables
from workers.task import Build, Task, Work, Workbench
from workers.tuning import naming

Doer = Callable[[Change, Task, Workbench], Report]


def _tune(change: Change, task: Task, bench: Workbench) -> Report:
    from workers.tuning.tuner import tune  # NumPy and SciPy are slow to import, and nothing else needs them

    return tune(change, task, bench)


def _on_a_quiet_gpu(work: Doer) -> Doer:
    return lambda change, task, bench: watched(bench.cards, lambda: work(change, task, bench))


WORK: dict[Work, Doer] = {
    "tables": tables.review,
    "compile": launching.review,
    "archs": archs.review,
    "benchmark": _on_a_quiet_gpu(benchmark.review),
    "kernels": _on_a_quiet_gpu(new_code.review),
    "layers": layers.review,
    "serving": serving.review,
    "build": building.review,
    "profiles": profiles.review,
    "name": naming.name_tables,
    "tune": _on_a_quiet_gpu(_tune),
}


def is_watched(path: str) -> bool:
    return tables.concerns(path) or archs.concerns(path) or profiles.concerns(path)


def tasks_for(paths: Collection[str], models: Iterable[Model] = ()) -> list[Task]:
    """One task for each check that the paths concern, and for benchmarks one for each kind of card."""
    models = tuple(models)
    tasks = [Task(work="tables", models=models)] if any(map(tables.concerns, paths)) else []
    tasks += [Task(work="compile")] if any(map(launching.concerns, paths)) else []
    tasks += [Task(work="archs")] if any(map(archs.concerns, paths)) else []
    tasks += [Task(work="profiles")] if any(map(profiles.concerns, paths)) else []
    devices = sorted({benchmark.device_of(path) for path in paths if name_of(path)}, key=str)
    return tasks + [Task(work="benchmark", models=models, device=device) for device in devices]


def audit_tasks(build: Build | None, devices: Iterable[str], *, compile_rows: bool) -> list[Task]:
    on_cpu: list[Work] = ["tables", "compile", "archs", "profiles"] if compile_rows else ["tables", "archs", "profiles"]
    on_gpu = [Task(work="benchmark", device=device, is_audit=True) for device in devices]
    return [Task(work=work, build=build, is_audit=True) for work in on_cpu] + on_gpu


def run_task(task: Task, change: Change, bench: Workbench) -> Report:
    try:
        report = WORK[task.work](change, task, bench)
    except CannotCheck as reason:
        report = Report.skipping(task.check, str(reason))
    report.base, report.head, report.conflict = change.base.label, change.head.label, change.conflict
    return report
