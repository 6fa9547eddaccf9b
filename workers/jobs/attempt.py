"""One attempt at a job, in a process of its own, which owns the sandbox and is its watchdog.

Standard input brings the assignment, then a byte for each renewal of the lease. When those stop, the attempt
ends with all that it started, before the lease runs out and another runner may begin: even if the runner that
started it is frozen. Standard output gets a line for each step, and then the report.
"""

import logging
import os
import select
import sys
import threading
import time

from config_tables.catalogue import Frozen
from workers.building.toolchain import Nvcc
from workers.jobs.records import Job
from workers.report import CannotCheck, Report
from workers.review import run_task
from workers.source import mirror
from workers.source.cards import Card
from workers.source.sandbox import Sandbox
from workers.task import Progress, Workbench
from workers.wording import code, printable


class Assignment(Frozen):
    job: Job
    sandbox: Sandbox
    card: Card | None
    more_cards: tuple[Card, ...] = ()
    nvcc: Nvcc | None
    patience_s: float
    scratch: str


class Steps:
    def __init__(self) -> None:
        self._began, self._last = time.monotonic(), ""

    def __call__(self, step: str, share_done: float | None = None, /) -> None:
        if step != self._last:
            self._last = step
            print(f"{time.monotonic() - self._began:7.1f} s  {printable(step)}", flush=True)


def attempt(assignment: Assignment, progress: Progress) -> Report:
    task = assignment.job.task
    bench = Workbench(assignment.sandbox, assignment.card, progress, assignment.nvcc, assignment.more_cards)
    try:
        progress("Fetching both commits")
        change = mirror.fetch(assignment.job.commits)
        progress(f"Checking {change.head.label} against {change.base.label}")
        return run_task(task, change, bench)
    except CannotCheck as reason:
        return Report.skipping(task.check, str(reason))
    except Exception as error:
        logging.exception("Job %s failed", assignment.job.id)
        return Report.skipping(
            task.check, f"kernelwatch failed with {code(type(error).__name__)}; see the runner's log."
        )


def _watch(patience_s: float, scratch: str) -> None:
    while select.select([0], [], [], patience_s)[0] and os.read(0, 1024):
        pass
    # This stops the work at once, and still tidies up for a dead runner. The runner made this process a group's
    # leader, and the sandbox dies with its parent.
    os.execl("/bin/sh", "sh", "-c", 'trap "" TERM; kill 0; rm -rf "$1"; kill -KILL 0', "sh", scratch)


if __name__ == "__main__":
    given = Assignment.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_watch, args=[given.patience_s, given.scratch], daemon=True).start()
    print(attempt(given, Steps()).model_dump_json())
