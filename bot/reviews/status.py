"""A pull request's status: its stored reports, and what is still to come."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from bot.reviews.records import Acceptance, Plan, Review
from bot.reviews.requests import RequestState, states_of
from workers.core.queues import CPU_QUEUE, hardware_of
from workers.core.report import Finding, Report
from workers.core.wording import code, listed
from workers.queue.records import REQUESTED, RUNNER_STOPPED, Record
from workers.queue.runner_registry import RunnerRegistry
from workers.queue.store import JobStore
from workers.registry import CHECKS


@dataclass(frozen=True)
class ReviewStatus:
    plan: Plan
    records: Sequence[Record]
    """Of the plan's jobs that are part of a check."""
    runners: Mapping[str, int]
    """How many are online, by queue."""
    accepted: Mapping[str, Acceptance] = field(default_factory=dict)
    requests: Sequence[RequestState] = ()
    jobs_ahead: Mapping[str, int] = field(default_factory=dict)
    """In its queue, by the id of an unfinished request."""

    @classmethod
    def read(cls, review: Review, jobs: JobStore, runners: RunnerRegistry) -> Self:
        records = jobs.records(review.plan.jobs)
        states = states_of(review, jobs, records)
        ahead = {
            state.request.id: jobs.count_ahead(task.queue, REQUESTED, [record.job.id for record in state.records])
            for state in states
            for task in state.tasks_left[:1]
        }
        of_checks = [record for record in records if record.check in CHECKS]
        return cls(review.plan, of_checks, runners.queues(), review.accepted, states, ahead)

    def of(self, check: str) -> Self:
        not_checked = [entry for entry in self.plan.not_checked if entry.check == check]
        records = [record for record in self.records if record.check == check]
        awaits_runner = [each for each in self.plan.awaits_runner if each == check]
        plan = self.plan.model_copy(update={"not_checked": not_checked, "awaits_runner": awaits_runner})
        return replace(self, plan=plan, records=records, requests=())

    @property
    def background(self) -> list[Record]:
        """The records that belong to no check."""
        return [record for state in self.requests for record in state.every_record if record.check not in CHECKS]

    @property
    def every_record(self) -> list[Record]:
        return [*self.records, *self.background]

    @property
    def pending(self) -> list[Record]:
        """A job that no runner could take holds nothing up. It stays queued in case one comes."""
        return [record for record in self.records if record.is_open and not self._lacks_runner(record)]

    @property
    def failed(self) -> list[Record]:
        """The jobs that runners tried and could not finish."""
        return list(filter(_has_failed, self.records))

    @property
    def unmet_runner(self) -> bool:
        """Whether a check was not run for want of a runner, and the repository's settings require one."""
        unrun = [each.check for each in self.records if each.state == "expired" or self._lacks_runner(each)]
        return any(check in self.plan.require_runner for check in [*unrun, *self.plan.awaits_runner])

    @cached_property
    def report(self) -> Report:
        whole = Report.merged([*map(self.report_of, self.records), Report(not_checked=self.plan.not_checked)])
        whole.base, whole.head = whole.base or self.plan.commits.base[:7], whole.head or self.plan.commits.head[:7]
        return whole

    def report_of(self, record: Record) -> Report:
        """A job that gave no report gets one that says why."""
        if record.report:
            return record.report.model_copy(update={"findings": list(map(self._as_accepted, record.report.findings))})
        was_requested = record.check not in CHECKS or record.job.task.asked_in
        retry = f"To try again, {'repeat the command' if was_requested else 'press Re-run on the check'}."
        if _has_failed(record):
            tries = f"tried {record.attempts} times, and could" if record.attempts > 1 else "could"
            cause = record.fault or RUNNER_STOPPED
            return Report.skipping(record.check, f"kernelwatch {tries} not finish. {cause} {retry}")
        reason = {
            "waiting": self._lacks_runner(record) and why_no_runner(record.job.queue, self.runners),
            "expired": f"No {hardware_of(record.job.queue)} runner took the job within a day. {retry}",
            "cancelled": "The job was cancelled.",
        }.get(record.state)
        return Report.skipping(record.check, reason) if reason else Report()

    def _lacks_runner(self, record: Record) -> bool:
        """A job that has lost its runner is still pending, or that fault would pass."""
        is_new = record.state == "waiting" and not record.attempts
        return is_new and why_no_runner(record.job.queue, self.runners) is not None

    def _as_accepted(self, finding: Finding) -> Finding:
        if finding.severity != "warning" or not (acceptance := self.accepted.get(finding.fingerprint)):
            return finding
        detail = f"Accepted by {acceptance.by}: {code(acceptance.reason)}"
        return finding.model_copy(update={"severity": "note", "detail": detail})


def _has_failed(record: Record) -> bool:
    return record.state == "crashed" or (record.state == "expired" and record.fault is not None)


def why_no_runner(queue: str, online: Collection[str]) -> str | None:
    """None where a runner is expected. A CPU runner always is, since no check works without one."""
    if queue in (CPU_QUEUE, *online):
        return None
    family = "gpu." if queue.startswith("gpu") else "nvcc."
    alike = sorted(hardware_of(other) for other in online if other.startswith(family))
    others = f", only {listed(alike)}" if alike else ""
    return f"No {hardware_of(queue)} runner is online{others}. The job will wait up to a day for one."
