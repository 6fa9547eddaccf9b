"""Runs each job in a copy of this process, so that vLLM is imported once, and a crash costs one case."""

import json
import os
import signal
import tempfile
import time
from dataclasses import dataclass, field
from typing import IO, Any

from workers.probe.protocol import serve

Job = dict[str, Any]
SILENT_S = 150
"""A job that reports nothing for this long is stuck where its own timer cannot stop it."""
MAX_RESTARTS, MAX_EVENT_BYTES = 2, 4 * 1024**2


@dataclass
class Forked(BaseException):
    """Leaves the serving loop, in the copy that is to do this job."""

    job: Job
    events: IO[str]


@dataclass
class _Run:
    job: Job
    events: list[Job] = field(default_factory=list)
    restarts: int = 0

    def start(self) -> None:
        self._log = tempfile.TemporaryFile("a+", buffering=1)  # noqa: SIM115
        self._pid = os.fork()
        if not self._pid:
            os.setsid()  # so that what a test starts can be ended with it
            raise Forked(self.job | {"begun": [each["begun"] for each in self.events if "begun" in each]}, self._log)

    def is_over(self) -> bool:
        status = os.fstat(self._log.fileno())
        is_stuck = time.time() - status.st_mtime > SILENT_S or status.st_size > MAX_EVENT_BYTES
        if not (is_stuck or os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            return False
        os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        with self._log:
            self._log.seek(0)
            events = [json.loads(line) for line in self._log.readlines(MAX_EVENT_BYTES) if line.endswith("}\n")]
        self.events += events
        if events[-1:] == [{"end": True}]:
            return True
        last = next((each["begun"] for each in reversed(events) if "begun" in each), None)
        cause = "it hung or printed too much" if is_stuck else "it crashed Python, or ran too long"
        self.events.append({"failure": {"error": cause, "kind": "unknown", "input": last}})
        if last is None or self.restarts >= MAX_RESTARTS or status.st_size > MAX_EVENT_BYTES:
            return True
        self.restarts += 1
        self.start()
        return False


def run(jobs: list[Job], parallel: int) -> list[list[Job]]:
    """Each job's events."""
    runs = list(map(_Run, jobs))
    waiting, running = runs[::-1], list[_Run]()
    while waiting or running:
        while waiting and len(running) < parallel:
            running.append(waiting.pop())
            running[-1].start()
        time.sleep(0.02)
        running = [each for each in running if not each.is_over()]
    return [each.events for each in runs]


def next_job(replies: int, **operations: Any) -> Forked:
    """Serves requests. It returns only in a copy of this process."""
    os.dup2(replies, 1)
    try:
        serve({"run": run, **operations})
    except Forked as forked:
        os.close(replies)
        silence()
        return forked
    os._exit(0)


def silence() -> None:
    """What tests print is of no use, and must not fill anything."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
