"""A kind of job, declared once. Planning, trust, quotas, cancelling, replies and the command line all read this."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Generic, Literal, TypeVar

from config_tables.hardware.builds import Build
from config_tables.models.moe import Model
from workers.core.report import Report
from workers.core.task import Task
from workers.repo.tree import Change
from workers.runtime.context import RunContext

T = TypeVar("T", bound=Task)
TUNE = "tune"
"""In place of a check. Tuning only gives advice, so it neither holds up a merge nor passes one."""


@dataclass(frozen=True)
class Scope:
    """What a review covers, and what there is to run it on."""

    paths: Collection[str] | None
    """The changed files. None where any file may have changed."""
    models: tuple[Model, ...] = ()
    """Those that the pull request or the user names."""
    build: Build | None = None
    """One to check beside the release builds."""
    queues: Sequence[str] = ()
    """Those that have a runner."""
    is_local: bool = True
    """On the command line, where the kinds that need trust do not start by themselves."""
    is_audit: bool = False
    """The base is the head without its tables, and no limit is set on the work."""
    found: Report = field(default_factory=Report)
    """What the jobs that have finished report."""


@dataclass(frozen=True)
class Quota:
    name: str
    """`KERNELWATCH_{NAME}_PER_DAY` sets the limit."""
    per_day: int
    """The default limit: how many tasks one person may ask for in any 24 hours."""


def lazily(name: str) -> Callable[[Change, Task, RunContext], Report]:
    """For `run`: `module:function`, imported when it is called. Every job and every command imports all the kinds."""

    def run(change: Change, task: Task, context: RunContext) -> Report:
        report: Report = resolve_name(name)(change, task, context)
        return report

    return run


@dataclass(frozen=True, kw_only=True)
class JobKind(Generic[T]):
    task: type[T]
    """Its typed spec. The task's `queue` says what it runs on."""
    run: Callable[[Change, T, RunContext], Report]
    check: str
    """The check that shows its report."""
    activity: str
    """What a runner does meanwhile, such as "compiling rows"."""
    noun: str = "job"
    """What a reply calls one task."""

    concerns: Callable[[str], bool] | None = None
    """Whether a change to this path starts it. Without this or `follows`, only a command does."""
    follows: Callable[[Report], bool] | None = None
    """Whether another job's report starts it."""
    plan: Callable[[Scope], Iterable[T]] | None = None
    """The tasks that such a change gets; by default, one with no arguments. It may raise CannotCheck."""
    trusted_command: Callable[[T], str] | None = None
    """Set where it runs the pull request's own code on a GPU or in a real build. It then runs only at a trusted
    commit, and this gives the command by which a maintainer starts it."""
    is_slow: bool = False
    """It is queued after a pull request's other jobs, so that their results need not wait for it."""
    quota: Quota | None = None
    on_push: Literal["cancel", "restart"] = "cancel"
    """A job that restarts on the new commit belongs to no one commit, so it cannot be part of a check."""
    prepare: Callable[[Sequence[T]], Task] | None = None
    """For a kind that restarts: a quick task whose result is shown before a command's tasks are queued."""
    follow_up: Callable[[Task, Report], Iterable[T]] | None = None
    """For a kind that restarts: what idle runners should do, given another job's report."""

    good_news: Collection[str] = ()
    """Its rules whose findings get a tick."""
    minor_rules: Collection[str] = ()
    """Its rules whose notes are folded away."""
    subject: Callable[[Collection[str]], str] | None = None
    """Names what the changed paths leave unexamined if it does not run. It then waits without a comment."""

    @property
    def work(self) -> str:
        return str(self.task.model_fields["work"].default)

    @property
    def needs_trust(self) -> bool:
        return self.trusted_command is not None

    def is_started_by(self, paths: Collection[str] | None) -> bool:
        return self.concerns is not None and (paths is None or any(map(self.concerns, paths)))

    def is_called_for(self, scope: Scope) -> bool:
        return self.is_started_by(scope.paths) or bool(self.follows and self.follows(scope.found))

    def tasks_for(self, scope: Scope) -> list[T]:
        if not self.is_called_for(scope):
            return []
        return list(self.plan(scope)) if self.plan else [self.task.model_validate({})]
