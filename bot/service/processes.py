"""Runs the parts of the service side by side, and ends them together."""

import ctypes
import logging
import multiprocessing
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

log = logging.getLogger(__name__)
GRACE_S = 3
PR_SET_PDEATHSIG = 1


def supervise(parts: Mapping[str, Callable[[], None]]) -> int:
    """Returns when one part ends, with a status for whatever restarts the service."""
    exit_on_sigterm()
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=_run, args=[part], name=name) for name, part in parts.items()]
    try:
        for process in processes:
            process.start()
        ended = wait([process.sentinel for process in processes])
        log.error(
            "Stopping all parts because %s exited", " and ".join(p.name for p in processes if p.sentinel in ended)
        )
        return 1
    except KeyboardInterrupt:
        return 0
    finally:
        running = [process for process in processes if process.is_alive()]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + GRACE_S
        for process in running:
            process.join(max(0, deadline - time.monotonic()))
            process.kill()  # a job that is cut short runs again elsewhere


def heartbeat(file: Path | None) -> Callable[[], None]:
    """For a loop to call on each turn, so that a probe can tell when it is stuck."""
    return file.touch if file else lambda: None


def exit_on_sigterm() -> None:
    """By an exception, so that what was started gets stopped."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def free_port() -> int:
    """Below the ports that Linux gives to outgoing connections, one of which could take it before it is used."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := 12_000 + secrets.randbelow(20_000))):
            return port


def _run(part: Callable[[], None]) -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the supervisor answers it
    part()
