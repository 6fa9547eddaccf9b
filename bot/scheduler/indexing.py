"""Has idle runners renew the kernel index of each branch that pull requests target."""

import time

from redis import Redis

from bot.reviews.branches import Branch, BranchStore
from bot.reviews.records import Review
from workers.checks.kernels.results import REACH
from workers.checks.kernels.tasks import IndexTask
from workers.core.queues import CPU_QUEUE
from workers.queue.delay_queue import DelayQueue
from workers.queue.records import FOLLOW_UP, Job, job_id
from workers.queue.runner_registry import RunnerRegistry
from workers.queue.store import JobStore

FIRST_STEP_S, NEXT_STEP_S = 600, 20


class Indexing:
    def __init__(self, redis: Redis) -> None:
        self._branches, self._jobs, self._runners = BranchStore(redis), JobStore(redis), RunnerRegistry(redis)
        self.queue = DelayQueue(redis, "indexing")

    def follow(self, review: Review) -> None:
        """Notes the target's tip, as a pull request has just pinned it."""
        tip = review.plan.commits.model_copy(update={"head": review.plan.commits.base})
        branch = Branch(repository=review.pull.repository, name=review.plan.branch, tip=tip)
        branch = self._branches.get(branch.key) or branch
        self._branches.put(branch.model_copy(update={"tip": tip, "is_private": review.is_private}))
        if branch.key not in self.queue and branch.indexed != tip.base:
            self.queue.add(branch.key, FIRST_STEP_S)

    def step(self, key: str) -> None:
        if not (branch := self._branches.get(key)):
            return
        for record in self._jobs.records([branch.job] if branch.job else []):
            if record.is_open:
                self.queue.add(key, NEXT_STEP_S)
                return
            branch.job = None
            branch.reach = next(iter(record.report[REACH]), None) if record.report else None
            # After a failure, it is tried again only when the branch has moved.
            if not (branch.reach and branch.reach.waiting):
                branch.indexed = record.job.commits.base
        if branch.indexed != branch.tip.base:
            if self._has_spare_runner():
                branch.job = new = job_id(key, branch.tip, time.time())
                self._jobs.submit(Job(id=new, owner=key, commits=branch.tip, task=IndexTask(), priority=FOLLOW_UP))
            self.queue.add(key, NEXT_STEP_S)
        self._branches.put(branch)

    def _has_spare_runner(self) -> bool:
        """One always stays free for the next pull request."""
        busy = sum(record.job.queue == CPU_QUEUE for record in self._jobs.records(self._jobs.open_ids()))
        return self._runners.queues()[CPU_QUEUE] - busy >= 2
