"""The truth about jobs. Each change of state is one script, and tells the job's owner in the same step.

waiting ──claim──▶ running ──finish──▶ done
   │  ▲               │
   │  └─lease ran out─┴──too often──▶ crashed
   └──no runner came──▶ expired              (and any open job ──▶ cancelled)
"""

import secrets
from collections.abc import Collection, Iterable
from typing import Any, cast

from redis import Redis

from workers.jobs.agenda import Agenda
from workers.jobs.connection import run_script
from workers.jobs.records import Job, Lease, Record
from workers.report import Report

LEASE_S = 30
MOST_ATTEMPTS = 3
LONGEST_WAIT_S = 24 * 3600

SHARED = """
local function field(id, name) return redis.call('HGET', 'job:' .. id, name) end
local function become(id, state)
    redis.call('HSET', 'job:' .. id, 'state', state, 'token', '')
    redis.call('ZREM', 'jobs:leases', id)
    redis.call('ZREM', 'jobs:deadlines', id)
    redis.call('ZREM', 'jobs:waiting:' .. field(id, 'queue'), id)
    if state == 'waiting' then
        redis.call('ZADD', 'jobs:waiting:' .. field(id, 'queue'), field(id, 'rank'), id)
        redis.call('ZADD', 'jobs:deadlines', field(id, 'deadline'), id)
    end
    redis.call('ZADD', 'jobs:changed', now, field(id, 'owner'))
end
"""
SUBMIT = """
local id, job, owner, queue, priority, wait = unpack(ARGV)
if field(id, 'state') then return end
redis.call('HSET', 'job:' .. id, 'job', job, 'owner', owner, 'queue', queue, 'attempts', 0,
           'rank', priority * 1e9 + now, 'deadline', now + wait)
become(id, 'waiting')
"""
CLAIM = """
local queue, token, seconds = unpack(ARGV)
local id = redis.call('ZRANGE', 'jobs:waiting:' .. queue, 0, 0)[1]
if not id then return nil end
become(id, 'running')
redis.call('HSET', 'job:' .. id, 'token', token)
redis.call('HINCRBY', 'job:' .. id, 'attempts', 1)
redis.call('ZADD', 'jobs:leases', now + seconds, id)
return field(id, 'job')
"""
RENEW = """
local id, token, seconds = unpack(ARGV)
if field(id, 'token') ~= token then return 0 end
redis.call('ZADD', 'jobs:leases', now + seconds, id)
return 1
"""
FINISH = """
local id, token, report = unpack(ARGV)
if field(id, 'token') ~= token then return 0 end
redis.call('HSET', 'job:' .. id, 'report', report)
become(id, 'done')
return 1
"""
CANCEL = """
local state = field(ARGV[1], 'state')
if state == 'waiting' or state == 'running' then become(ARGV[1], 'cancelled') end
"""
SWEEP = """
for _, id in ipairs(redis.call('ZRANGEBYSCORE', 'jobs:leases', '-inf', now)) do
    become(id, tonumber(field(id, 'attempts')) < tonumber(ARGV[1]) and 'waiting' or 'crashed')
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', 'jobs:deadlines', '-inf', now)) do become(id, 'expired') end
"""
AHEAD = "return redis.call('ZRANGEBYSCORE', 'jobs:waiting:' .. ARGV[1], '-inf', ARGV[2] * 1e9 + now)"
WAITING_ON = """
for _, id in ipairs(redis.call('ZRANGE', 'jobs:waiting:' .. ARGV[1], 0, -1)) do
    redis.call('ZADD', 'jobs:changed', 'NX', now, field(id, 'owner'))
end
"""


class JobStore:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self.changed = Agenda(redis, "jobs:changed")
        """The owners who have news."""

    def submit(self, job: Job, longest_wait_s: float = LONGEST_WAIT_S) -> None:
        """Does nothing if the id is known, so it is safe to repeat."""
        self._run(SUBMIT, job.id, job.model_dump_json(), job.owner, job.queue, job.priority, longest_wait_s)

    def claim(self, queue: str, seconds: float = LEASE_S) -> Lease | None:
        token = secrets.token_hex(16)
        job = self._run(CLAIM, queue, token, seconds)
        return Lease(job=Job.model_validate_json(job), token=token, seconds=seconds) if job else None

    def renew(self, lease: Lease) -> bool:
        """False once the job is cancelled, or another runner's."""
        return bool(self._run(RENEW, lease.job.id, lease.token, lease.seconds))

    def finish(self, lease: Lease, report: Report) -> bool:
        return bool(self._run(FINISH, lease.job.id, lease.token, report.model_dump_json()))

    def cancel(self, job_id: str) -> None:
        self._run(CANCEL, job_id)

    def sweep(self) -> None:
        """Takes back the jobs of silent runners, and ends those that have waited too long."""
        self._run(SWEEP, MOST_ATTEMPTS)

    def tell_those_waiting_on(self, queue: str) -> None:
        self._run(WAITING_ON, queue)

    def waiting(self, queue: str) -> list[str]:
        """Job ids, in the order that they will run."""
        return cast(list[str], self._redis.zrange(f"jobs:waiting:{queue}", 0, -1))

    def count_ahead(self, queue: str, priority: int, own: Collection[str] = ()) -> int:
        """The waiting jobs that go before the first of one's own, or before a new one of this priority."""
        waiting: list[str] = self._run(AHEAD, queue, priority)
        return next((place for place, job_id in enumerate(waiting) if job_id in own), 0 if own else len(waiting))

    def records(self, job_ids: Iterable[str]) -> list[Record]:
        stored = (cast(dict[str, str], self._redis.hgetall(f"job:{job_id}")) for job_id in job_ids)
        return [
            Record.model_validate(
                {
                    **fields,
                    "job": Job.model_validate_json(fields["job"]),
                    "report": Report.model_validate_json(fields["report"]) if "report" in fields else None,
                }
            )
            for fields in stored
            if fields
        ]

    def _run(self, lua: str, *arguments: str | float) -> Any:
        return run_script(self._redis, SHARED + lua, *arguments)
