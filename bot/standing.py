"""Where a pull request stands: its stored reports, and what is still to come."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from bot.planning import ASKED
from bot.reviews import Acceptance, Plan, Review
from bot.tunes import TuneState, states_of
from config_tables.gpus import short_name
from workers.jobs.records import CPU_QUEUE, Record, queue_for
from workers.jobs.roster import Roster
from workers.jobs.store import MOST_ATTEMPTS, JobStore
from workers.report import Check, Finding, Report
from workers.wording import code, gpus, listed


@dataclass(frozen=True)
class Place:
    """Where a command stands in its GPU's queue."""

    jobs_ahead: int
    runners: int


@dataclass(frozen=True)
class Standing:
    plan: Plan
    records: Sequence[Record]
    queues_online: Collection[str]
    accepted: Mapping[str, Acceptance] = field(default_factory=dict)
    tunes: Sequence[TuneState] = ()
    places: Mapping[str, Place] = field(default_factory=dict)
    """By the id of a request to tune."""

    @classmethod
    def read(cls, review: Review, jobs: JobStore, roster: Roster) -> Self:
        tunes, places = states_of(review, jobs), {}
        for state in (state for state in tunes if not state.is_finished):
            queue, own = queue_for(state.request.tasks[0].gpu), [record.job.id for record in state.records]
            places[state.request.id] = Place(jobs.count_ahead(queue, ASKED, own), roster.queues()[queue])
        return cls(review.plan, jobs.records(review.plan.jobs), roster.queues(), review.accepted, tunes, places)

    def of(self, check: Check) -> Self:
        held_back = [entry for entry in self.plan.held_back if entry.check == check]
        records = [record for record in self.records if record.job.task.check == check]
        return replace(self, plan=self.plan.model_copy(update={"held_back": held_back}), records=records, tunes=())

    @property
    def every_record(self) -> list[Record]:
        """Those of tuning too."""
        return [*self.records, *(each for state in self.tunes for each in (state.naming, *state.records) if each)]

    @property
    def pending(self) -> list[Record]:
        """A job with no runner in sight holds nothing up. It stays queued in case one comes."""
        return [record for record in self.records if record.is_open and not self._lacks_runner(record)]

    @property
    def report(self) -> Report:
        whole = Report.merged([*map(self.report_of, self.records), Report(not_checked=self.plan.held_back)])
        whole.base, whole.head = whole.base or self.plan.commits.base[:7], whole.head or self.plan.commits.head[:7]
        return whole

    def report_of(self, record: Record) -> Report:
        """A job that gave no report gets one that says why."""
        if record.report:
            return record.report.model_copy(update={"findings": list(map(self._as_accepted, record.report.findings))})
        task = record.job.task
        runner = f"{gpus(task.gpu, task.gpu_count)} runner" if task.gpu else "runner"
        again = "Ask again to retry." if task.check == "tune" or task.asked_in else "Re-run the check to try again."
        if task.gpu and self._lacks_runner(record):
            reason = self.no_runner_for(task.gpu, task.gpu_count)
        elif self._lacks_runner(record):
            reason = f"No runner with CUDA {task.cuda} is online. The job waits a day for one."
        else:
            reason = {
                "expired": f"No {runner} took the job in time. {again}",
                "crashed": f"The job was lost with its runner {MOST_ATTEMPTS} times. {again}",
                "cancelled": "The job was cancelled.",
            }.get(record.state, "")
        return Report.skipping(task.check, reason) if reason else Report()

    def no_runner_for(self, device: str, count: int = 1) -> str:
        online = sorted(queue.removeprefix("gpu.") for queue in self.queues_online if queue.startswith("gpu."))
        others = f", only {listed(map(short_name, online))}" if online else ""
        return f"No {gpus(device, count)} runner is online{others}. The job waits a day for one."

    def _lacks_runner(self, record: Record) -> bool:
        return record.state == "waiting" and record.job.queue not in {CPU_QUEUE, *self.queues_online}

    def _as_accepted(self, finding: Finding) -> Finding:
        if finding.severity != "warning" or not (acceptance := self.accepted.get(finding.fingerprint)):
            return finding
        detail = f"Accepted by {acceptance.by}: {code(acceptance.reason)}"
        return finding.model_copy(update={"severity": "note", "detail": detail})
