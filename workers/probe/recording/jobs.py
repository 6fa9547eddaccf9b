"""Runs jobs side by side, each in a process of its own, so that a crash, a hang or a flood costs one case."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from workers.probe.recording.forking import hand_down

Job = dict[str, Any]
Event = dict[str, Any]
SILENT_S = 150
"""A job that reports nothing for this long is stuck where its own timer cannot stop it."""
MAX_RESTARTS, MAX_EVENT_BYTES = 2, 4 * 1024**2
END = {"end": True}
CRASHED, HUNG, FLOODED = "it crashed Python, or ran too long", "it hung", "it printed too much"


def run(tree: socket.socket, jobs: list[Job], parallel: int) -> list[list[Event]]:
    """Each job's events."""
    with ThreadPoolExecutor(parallel) as pool:
        return list(pool.map(partial(_events_of, tree), jobs))


class Connection:
    """A job's own end."""

    def __init__(self, connection: socket.socket) -> None:
        self._lines = connection.makefile("rw")
        self.emit({"pid": os.getpid()})
        self.job: Job = json.loads(self._lines.readline())

    def emit(self, event: Event) -> None:
        print(json.dumps(event), file=self._lines, flush=True)


def _events_of(tree: socket.socket, job: Job) -> list[Event]:
    """After a crash, a new process goes on with the next case."""
    events: list[Event] = []
    for _ in range(1 + MAX_RESTARTS):
        known = len(events)
        if not (cause := _attempt(tree, job | {"begun": _begun(events)}, events)):
            break
        last = next(reversed(_begun(events[known:])), None)
        events.append({"failure": {"error": cause, "kind": "unknown", "input": last}})
        if last is None or cause == FLOODED:
            break
    return events


def _attempt(tree: socket.socket, job: Job, events: list[Event]) -> str | None:
    """Adds to `events`, and says why the job did not come to its end."""
    ours, theirs = socket.socketpair()
    with theirs:
        hand_down(tree, {name: job[name] for name in ("root", "platform", "gpu")}, theirs.fileno())
    with ours, ours.makefile("rb") as lines:
        if not (greeting := lines.readline(MAX_EVENT_BYTES)):
            return CRASHED
        ours.settimeout(SILENT_S)
        try:
            ours.sendall(json.dumps(job).encode() + b"\n")
            room = MAX_EVENT_BYTES
            while (line := lines.readline(room)).endswith(b"}\n"):
                if (event := json.loads(line)) == END:
                    return None
                events.append(event)
                room -= len(line)
            return FLOODED if len(line) == room else CRASHED
        except TimeoutError:
            return HUNG
        except (OSError, ValueError):
            return CRASHED
        finally:
            with suppress(ProcessLookupError):
                os.killpg(json.loads(greeting)["pid"], signal.SIGKILL)


def _begun(events: list[Event]) -> list[Event]:
    return [each["begun"] for each in events if "begun" in each]
