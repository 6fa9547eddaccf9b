"""One attempt at a job, in a process of its own, which owns the sandbox and is its watchdog.

Standard input brings the assignment, then a byte for each renewal of the lease. When those stop, the attempt
ends with all that it started, before the lease runs out and another runner may begin: even if the runner that
started it is frozen. The report goes to standard output.
"""

import logging
import os
import select
import signal
import sys
import threading

from config_tables.catalogue import Frozen
from workers.building.toolchain import Nvcc
from workers.jobs.records import Job
from workers.report import CannotCheck, Report
from workers.review import run_task
from workers.source import mirror
from workers.source.cards import Card
from workers.source.sandbox import Sandbox
from workers.task import Workbench
from workers.wording import code


class Assignment(Frozen):
    job: Job
    sandbox: Sandbox
    card: Card | None
    more_cards: tuple[Card, ...] = ()
    nvcc: Nvcc | None
    patience_s: float


def attempt(assignment: Assignment) -> Report:
    task = assignment.job.task
    try:
        return run_task(
            task,
            mirror.fetch(assignment.job.commits),
            Workbench(assignment.sandbox, assignment.card, nvcc=assignment.nvcc, more_cards=assignment.more_cards),
        )
    except CannotCheck as reason:
        return Report.skipping(task.check, str(reason))
    except Exception as error:
        logging.exception("Job %s failed", assignment.job.id)
        return Report.skipping(
            task.check, f"kernelwatch failed with {code(type(error).__name__)}; see the runner's log."
        )


def _watch(patience_s: float) -> None:
    while select.select([0], [], [], patience_s)[0] and os.read(0, 1024):
        pass
    os.killpg(0, signal.SIGKILL)  # the runner made this process a group's leader; the sandbox dies with its parent


if __name__ == "__main__":
    given = Assignment.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_watch, args=[given.patience_s], daemon=True).start()
    print(attempt(given).model_dump_json())
