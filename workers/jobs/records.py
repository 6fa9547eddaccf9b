"""Jobs, as Redis keeps them."""

from typing import Literal

from config_tables.catalogue import Frozen
from workers.report import Report
from workers.source.mirror import Commits
from workers.task import Task

CPU_QUEUE = "cpu"
State = Literal["waiting", "running", "done", "cancelled", "crashed", "expired"]


def queue_for(device: str | None, cuda: str | None = None, gpu_count: int = 1) -> str:
    if cuda or not device:
        return f"nvcc.{cuda}" if cuda else CPU_QUEUE
    return f"gpu.{device}" if gpu_count == 1 else f"gpus.{gpu_count}.{device}"


class Job(Frozen):
    format: Literal[1] = 1
    id: str
    owner: str
    """Whom to tell when it changes; workers do not look inside."""
    commits: Commits
    task: Task
    priority: int = 0
    """Lower goes first."""

    @property
    def queue(self) -> str:
        return queue_for(self.task.gpu, self.task.cuda, self.task.gpu_count)


class Record(Frozen):
    job: Job
    state: State
    attempts: int = 0
    report: Report | None = None
    since: float = 0
    """When it came into this state, by Redis's clock."""
    log: str = ""
    """The steps of its last attempt."""

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "running")


class Lease(Frozen):
    job: Job
    token: str
    seconds: float
