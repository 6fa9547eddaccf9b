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
from workers.core.collector import collect_less
from workers.core.errors import CannotCheck
from workers.core.progress import Progress
from workers.core.report import Report
from workers.core.wording import code, printable
from workers.queue.records import Job
from workers.registry import kind_of, run_task
from workers.repo import mirror
from workers.runtime.context import RunContext
from workers.runtime.gpus import LocalGpu
from workers.runtime.sandbox import Sandbox
from workers.runtime.toolchain import Nvcc


class Assignment(Frozen):
    job: Job
    sandbox: Sandbox
    gpu: LocalGpu | None
    more_gpus: tuple[LocalGpu, ...] = ()
    nvcc: Nvcc | None
    timeout_s: float
    scratch: str


class StepLog:
    def __init__(self) -> None:
        self._began, self._last = time.monotonic(), ""

    def __call__(self, step: str, share_done: float | None = None, /) -> None:
        if step != self._last:
            self._last = step
            print(f"{time.monotonic() - self._began:7.1f} s  {printable(step)}", flush=True)


def attempt(assignment: Assignment, progress: Progress) -> Report:
    task = assignment.job.task
    check = kind_of(task).check
    context = RunContext(
        assignment.sandbox, assignment.gpu, progress, assignment.nvcc, assignment.more_gpus, assignment.job.owner
    )
    try:
        progress("Fetching both commits")
        change = mirror.fetch(assignment.job.commits)
        progress(f"Checking {change.head.label} against {change.base.label}")
        return run_task(task, change, context)
    except CannotCheck as reason:
        return Report.skipping(check, str(reason))
    except Exception as error:
        logging.exception("Job %s failed", assignment.job.id)
        return Report.skipping(check, f"kernelwatch failed with {code(type(error).__name__)}; see the runner's log.")


def _watch(timeout_s: float, scratch: str) -> None:
    while select.select([0], [], [], timeout_s)[0] and os.read(0, 1024):
        pass
    # This stops the work at once, and still tidies up for a dead runner. The runner made this process a group
    # leader, and the sandbox dies with its parent.
    os.execl("/bin/sh", "sh", "-c", 'trap "" TERM; kill 0; rm -rf "$1"; kill -KILL 0', "sh", scratch)


if __name__ == "__main__":
    collect_less()
    given = Assignment.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_watch, args=[given.timeout_s, given.scratch], daemon=True).start()
    print(attempt(given, StepLog()).model_dump_json())
