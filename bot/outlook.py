"""How busy the service is. Only open work is read, so the cost does not grow with history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

from redis import Redis

from bot.inbox import Inbox
from config_tables.gpus import built_in, short_name
from workers.jobs.agenda import Agenda
from workers.jobs.records import CPU_QUEUE, Record
from workers.jobs.roster import Roster
from workers.jobs.store import JobStore

OTHER = "other"
"""For queues that only a pull request's file name speaks of: there is no end to those, and some are private."""
LATE_S = 120


@dataclass(frozen=True)
class Queue:
    name: str
    runners: int
    running: Sequence[Record]
    waiting: Sequence[Record]

    @property
    def title(self) -> str:
        match self.name.partition("."):
            case "gpu", _, device:
                return short_name(device)
            case "gpus", _, rest:
                count, _, device = rest.partition(".")
                return f"{count}×{short_name(device)}"
            case "nvcc", _, version:
                return f"CUDA {version} builds"
        return {CPU_QUEUE: "CPU", OTHER: "Other GPUs"}.get(self.name, self.name)


@dataclass(frozen=True)
class Backlog:
    """What the scheduler has yet to do."""

    size: int
    overdue_s: float


@dataclass(frozen=True)
class Outlook:
    now: float
    queues: Sequence[Queue]
    events: Backlog
    reports: Backlog

    @classmethod
    def read(cls, redis: Redis) -> Self:
        jobs, inbox, runners = JobStore(redis), Inbox(redis), Roster(redis).queues()
        records = defaultdict(list, {name: list[Record]() for name in (CPU_QUEUE, *runners)})
        for record in sorted(jobs.records(jobs.open_ids()), key=lambda record: (record.job.priority, record.since)):
            queue, gpu = record.job.queue, record.job.task.gpu
            records[queue if queue in runners or not gpu or built_in().reporting(gpu) else OTHER].append(record)
        queues = [
            Queue(
                name,
                runners[name],
                *([each for each in own if each.state == state] for state in ("running", "waiting")),
            )
            for name, own in sorted(records.items())
        ]
        seconds, microseconds = redis.time()
        now = seconds + microseconds / 1e6
        events, reports = (
            _backlog(redis, now, inbox.agenda, inbox.urgent),
            _backlog(redis, now, jobs.changed, jobs.urgent),
        )
        return cls(now, queues, events, reports)

    @property
    def late_s(self) -> float:
        """How far the scheduler is behind; 0 if that is no more than usual."""
        overdue_s = max(self.events.overdue_s, self.reports.overdue_s)
        return overdue_s if overdue_s > LATE_S else 0


def _backlog(redis: Redis, now: float, *agendas: Agenda) -> Backlog:
    firsts = (cast(list[tuple[str, float]], redis.zrange(agenda.key, 0, 0, withscores=True)) for agenda in agendas)
    return Backlog(sum(map(len, agendas)), max([0, *(now - due for first in firsts for _, due in first)]))
