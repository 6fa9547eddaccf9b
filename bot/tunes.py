"""Tuning on a pull request, asked for or not: its jobs, and how far they are."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from bot.planning import ASKED, NAMING, UNASKED, job_id
from bot.reviews import Review, TuneRequest
from config_tables.families import name_of
from config_tables.families.base import CannotRun
from workers.jobs.records import Job, Record
from workers.jobs.store import JobStore
from workers.task import Task


@dataclass(frozen=True)
class TuneState:
    """A command's tables are named on a CPU first, and tuned only once those names are shown."""

    request: TuneRequest
    naming: Record | None
    records: list[Record]

    @property
    def paths(self) -> list[str]:
        return self.naming.report.table_paths if self.naming and self.naming.report else []

    @property
    def naming_failed(self) -> bool:
        return self.naming is not None and not self.naming.is_open and not self.paths

    @property
    def tables_left(self) -> int:
        return len(self.request.tasks) - sum(not record.is_open for record in self.records)

    @property
    def is_finished(self) -> bool:
        return self.request.is_cancelled or self.naming_failed or not self.tables_left


def states_of(review: Review, jobs: JobStore) -> list[TuneState]:
    return [
        TuneState(
            request,
            next(iter(jobs.records([_naming_job(review, request).id])), None),
            jobs.records(job.id for job in _tuning_jobs(review, request)),
        )
        for request in review.tunes
    ]


def follow_plan(review: Review, jobs: JobStore, most_unasked: int) -> None:
    """Moves unfinished requests to the newest head, and adds those that the timed tables call for."""
    for state in states_of(review, jobs):
        request = state.request
        if not state.is_finished and (review.plan.is_closed or request.commits != review.plan.commits):
            _cancel(state, jobs)
            if request.author and not review.plan.is_closed:
                request.commits = review.plan.commits
            elif request.author or any(record.attempts for record in state.records):
                request.is_cancelled = True
            else:  # it cost nothing, so it does not count
                review.tunes.remove(request)
    for task in _timed_tables(review, jobs):
        taken = [(known.device, known.workloads) for request in review.tunes for known in request.tasks]
        unasked = sum(request.author is None for request in review.tunes)
        if unasked < most_unasked and (task.device, task.workloads) not in taken:
            review.tunes.append(TuneRequest(id=f"unasked.{unasked}", commits=review.plan.commits, tasks=[task]))


def advance(review: Review, jobs: JobStore) -> None:
    """Submits or cancels what each request needs next. It is safe to repeat."""
    for state in states_of(review, jobs):
        if state.request.is_cancelled:
            _cancel(state, jobs)
        elif state.request.author and not state.paths:
            jobs.submit(_naming_job(review, state.request))
        elif not state.request.author or state.request.names_shown:
            for job in _tuning_jobs(review, state.request):
                jobs.submit(job)


def _timed_tables(review: Review, jobs: JobStore) -> Iterator[Task]:
    for record in [] if review.plan.is_closed else jobs.records(review.plan.jobs):
        task = record.job.task
        for comparison in record.report.comparisons if record.report else ():
            if (name := name_of(comparison.path)) and comparison.head_uses != comparison.DEFAULT:
                with suppress(CannotRun):
                    workload = name.workloads(task.models)[0]
                    yield Task(work="tune", device=task.device, workloads=(workload,), models=task.models)


def _cancel(state: TuneState, jobs: JobStore) -> None:
    for record in filter(None, [state.naming, *state.records]):
        jobs.cancel(record.job.id)


def _naming_job(review: Review, request: TuneRequest) -> Job:
    workloads = tuple(workload for task in request.tasks for workload in task.workloads)
    return _job(review, request, Task(work="name", device=request.tasks[0].device, workloads=workloads), NAMING)


def _tuning_jobs(review: Review, request: TuneRequest) -> list[Job]:
    return [_job(review, request, task, ASKED if request.author else UNASKED) for task in request.tasks]


def _job(review: Review, request: TuneRequest, task: Task, priority: int) -> Job:
    identity = str(review.pull), request.id, request.commits.base, request.commits.head, task.work
    place = request.tasks.index(task) if task in request.tasks else None
    return Job(
        id=job_id(*identity, place), owner=str(review.pull), commits=request.commits, task=task, priority=priority
    )
