"""Every kind of job. Runners, the scheduler and the command line find them here."""

from importlib import import_module
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from workers.core.errors import CannotCheck
from workers.core.report import Location, Report
from workers.core.task import Task
from workers.kind import TUNE, JobKind, Scope
from workers.repo.tree import Change
from workers.runtime.context import RunContext

PACKAGES = (
    "workers.checks.tables",
    "workers.checks.archs",
    "workers.checks.benchmark",
    "workers.checks.kernels",
    "workers.checks.build",
    "workers.checks.profiles",
    "workers.tuning",
)
"""Each declares `KINDS`. Checks are shown in this order."""

KINDS: dict[str, JobKind[Any]] = {kind.work: kind for name in PACKAGES for kind in import_module(name).KINDS}
CHECKS = tuple(dict.fromkeys(kind.check for kind in KINDS.values() if kind.check != TUNE))
LOCAL_KINDS = [kind for kind in KINDS.values() if kind.concerns and not kind.needs_trust]
"""What `review` and `audit` run. The others take minutes, and have commands of their own."""


def kind_of(task: Task) -> JobKind[Any]:
    return KINDS[task.work]


def _as_its_kind(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    if (work := stored.get("work")) not in KINDS:
        raise ValueError(f"this release has no kind of job called {work!r}")
    return KINDS[work].task.model_validate(stored)


AnyTask = Annotated[SerializeAsAny[Task], BeforeValidator(_as_its_kind)]


def is_watched(path: str) -> bool:
    return any(kind.concerns and kind.concerns(path) for kind in LOCAL_KINDS)


def local_tasks(scope: Scope) -> list[Task]:
    return [task for kind in LOCAL_KINDS for task in kind.tasks_for(scope)]


def run_task(task: Task, change: Change, context: RunContext) -> Report:
    kind = kind_of(task)
    try:
        report = kind.run(change, task, context)
    except CannotCheck as reason:
        report = Report.skipping(kind.check, str(reason))
    report.base, report.head, report.conflict = change.base.label, change.head.label, change.conflict
    report.notices = change.notices
    for finding in report.findings:  # people and GitHub know only the commit that was pushed
        finding.locations = [
            Location(path=at.path, line=change.head.pushed_line(at.path, at.line)) for at in finding.locations
        ]
    return report
