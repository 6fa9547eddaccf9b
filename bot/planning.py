"""Brings a pull request's jobs in line with its present state."""

import hashlib
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from bot.benches import benches_for, offer_for
from bot.github.api import MOST_LISTED_FILES, Pull, PullApi
from bot.reviews import Plan, Review
from bot.trust import is_trusted
from config_tables.models import models_named_in
from workers.building import review as building
from workers.jobs.records import Job
from workers.jobs.store import JobStore
from workers.report import Check, NotChecked
from workers.review import tasks_for
from workers.task import Task, Work

MOST_GPU_JOBS = 16
NAMING, ASKED, UNASKED = -2, -1, 1
"""Priorities, around the checks' 0."""


def replan(
    api: PullApi,
    jobs: JobStore,
    review: Review | None,
    toolkits: Sequence[str],
    cause: str,
    rerun: Collection[Check] = (),
    devices: Sequence[str] = (),
) -> Plan | None:
    """Keeps the jobs that still apply, cancels the rest, and submits what is missing.

    Job ids derive from `cause`, so handling an event a second time after a crash makes no second job.
    """
    pull, old = api.read(), review.plan if review else None
    records = jobs.records(old.jobs if old else ())
    if not pull.is_open:
        for record in records:
            jobs.cancel(record.job.id)
        return old and old.model_copy(update={"is_closed": True})

    # The base stays pinned until the pull request itself moves: a new title should not cost an hour of GPU.
    unmoved = old and not old.is_closed and (old.commits.head, old.branch) == (pull.head, pull.branch)
    preferences = api.preferences
    if old and unmoved and not rerun:
        commits, thresholds = old.commits, old.thresholds
    else:
        commits, thresholds = api.pin(), preferences.thresholds
    paths = None if (changed := api.paths()) is None else preferences.watched(changed)
    tasks, held_back = _tasks(pull, paths)
    # A build that has its toolkit keeps it, whoever has come or gone since.
    toolkits = [
        *(record.job.task.cuda for record in records if record.job.task.cuda and record.job.commits == commits),
        *toolkits,
    ]
    match _build(api, review, paths, toolkits):
        case Task() as build:
            tasks.append(build)
        case str() as reason:
            held_back.append(NotChecked(check="build", reason=reason))
    # So does the timing of a changed kernel keep its GPU.
    in_use = [task.gpu for record in records if (task := record.job.task).work == "kernels" and task.gpu]
    benches, reasons = benches_for(api, review, paths or [], [*in_use, *devices])
    tasks += benches
    tasks = [
        task.model_copy(update={"thresholds": thresholds}) if task.check == "benchmark" else task for task in tasks
    ]
    held_back += [entry for reason in reasons for entry in _held_back(reason)]
    kept = {
        record.job.task: record.job
        for record in records
        if record.job.commits == commits and record.state != "cancelled" and record.job.task.check not in rerun
    }
    occasion = cause, bool(old and old.is_closed)  # an event that is handled again after a reopening needs new jobs
    wanted = [
        kept.get(task)
        or Job(
            id=job_id(occasion, commits, task),
            owner=str(api.ref),
            commits=commits,
            task=task,
            priority=ASKED if _was_asked_for(task, review, pull.head) else 0,
        )
        for task in tasks
    ]
    for record in records:
        if record.job not in wanted:
            jobs.cancel(record.job.id)
    for job in wanted:
        jobs.submit(job)
    seen_at = old.head_seen_at if old and old.commits.head == pull.head else datetime.now(UTC)
    return Plan(
        url=pull.url,
        branch=pull.branch,
        commits=commits,
        head_seen_at=seen_at,
        jobs=[job.id for job in wanted],
        held_back=held_back,
        unwatched=len(changed or ()) - len(paths or ()),
        title=pull.title,
        updated_at=pull.updated_at,
        thresholds=thresholds,
        blocking=sorted(preferences.blocking),
        trouble=preferences.trouble,
        offer=None if any(task.bench for task in tasks) else offer_for(pull, paths or [], devices),
    )


def job_id(*identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:20]


def _was_asked_for(task: Task, review: Review | None, head: str) -> bool:
    return bool(task.asked_in or (task.work == "build" and review and review.build and review.build.head == head))


def _tasks(pull: Pull, paths: list[str] | None) -> tuple[list[Task], list[NotChecked]]:
    models = tuple(models_named_in(pull.text))
    if paths is None:  # the workers find the changes with git
        reason = f"GitHub lists no more than {MOST_LISTED_FILES} changed files, so the GPUs concerned are unknown."
        unlisted: list[Work] = ["tables", "compile", "archs", "profiles"]
        return [Task(work=work, models=models) for work in unlisted], _held_back(reason)
    tasks = tasks_for(paths, models)
    on_cpu, on_gpu = [task for task in tasks if not task.gpu], [task for task in tasks if task.gpu]
    if on_gpu and pull.is_draft:
        return on_cpu, _held_back("Drafts use no GPU. Mark the pull request as ready to have its tables timed.")
    if len(on_gpu) > MOST_GPU_JOBS:
        return on_cpu, _held_back(f"The tables are for more than the limit of {MOST_GPU_JOBS} kinds of GPU.")
    return tasks, []


def _build(api: PullApi, review: Review | None, paths: list[str] | None, toolkits: Sequence[str]) -> Task | str | None:
    """The task, or why there is none although the change calls for one."""
    if review and review.build and review.build.head == api.read().head:
        asked = review.build
        return (
            "The build was cancelled." if asked.is_cancelled else Task(work="build", cuda=asked.cuda, archs=asked.archs)
        )
    if paths is not None and not any(map(building.concerns, paths)):
        return None
    if not toolkits:
        return "No runner with nvcc is online."
    if api.read().is_draft or not is_trusted(api, review):
        return "A build waits until a maintainer approves this commit out of draft, or replies `/build`."
    return Task(work="build", cuda=toolkits[0])


def _held_back(reason: str) -> list[NotChecked]:
    return [NotChecked(check="benchmark", reason=reason)]
