"""Where a pull request's checks stand: its stored reports, and what is still to come."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from bot.reviews import Plan
from config_tables.gpus import short_name
from workers.jobs.records import CPU_QUEUE, Record, queue_for
from workers.jobs.store import MOST_ATTEMPTS
from workers.report import Check, Report
from workers.wording import listed


@dataclass(frozen=True)
class Standing:
    plan: Plan
    records: Sequence[Record]
    devices_online: Collection[str]

    def of(self, check: Check) -> Self:
        held_back = [entry for entry in self.plan.held_back if entry.check == check]
        records = [record for record in self.records if record.job.task.check == check]
        return type(self)(self.plan.model_copy(update={"held_back": held_back}), records, self.devices_online)

    @property
    def pending(self) -> list[Record]:
        """A job with no runner in sight holds nothing up. It stays queued in case one comes."""
        return [record for record in self.records if record.is_open and not self._lacks_runner(record)]

    @property
    def report(self) -> Report:
        reports = [record.report or self._in_place_of_report(record) for record in self.records]
        whole = Report.merged([*reports, Report(not_checked=self.plan.held_back)])
        whole.base, whole.head = whole.base or self.plan.commits.base[:7], whole.head or self.plan.commits.head[:7]
        return whole

    def _lacks_runner(self, record: Record) -> bool:
        return record.state == "waiting" and record.job.queue not in {CPU_QUEUE, *map(queue_for, self.devices_online)}

    def _in_place_of_report(self, record: Record) -> Report:
        task = record.job.task
        runner = f"{short_name(task.device)} runner" if task.device else "runner"
        if self._lacks_runner(record):
            others = listed(map(short_name, self.devices_online))
            reason = f"No {runner} is online{f', only {others}' if others else ''}. The job waits a day for one."
        else:
            reason = {
                "expired": f"No {runner} took the job in time. Re-run the check to try again.",
                "crashed": f"The job was lost with its runner {MOST_ATTEMPTS} times. Re-run the check to try again.",
                "cancelled": "The job was cancelled.",
            }.get(record.state, "")
        return Report.skipping(task.check, reason) if reason else Report()
