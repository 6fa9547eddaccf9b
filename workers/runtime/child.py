"""A child process that cannot be trusted to end, or to stop printing or forking."""

import os
import re
import selectors
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from workers.core.errors import CannotCheck

MAX_OUTPUT_BYTES = 16 * 1024**2
WATCH_S = 0.05


class ChildStopped(CannotCheck):
    """The child died, or exceeded a limit."""


@dataclass(frozen=True)
class Usage:
    """What a process and its descendants use together. `ulimit` cannot limit their memory, or root's processes."""

    tasks: int
    """Processes and threads."""
    memory_bytes: int

    def excess_over(self, limit: "Usage") -> str | None:
        if self.tasks > limit.tasks:
            return f"it started more than its limit of {limit.tasks} processes and threads"
        if self.memory_bytes > limit.memory_bytes:
            return f"its processes used more than their limit of {limit.memory_bytes / 1024**3:.3g} GiB together"
        return None


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], folder: Path, limit: Usage) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, env=environment, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
        assert self._process.stdin
        assert self._process.stdout
        assert self._process.stderr
        self._stdin = self._process.stdin
        os.set_blocking(self._stdin.fileno(), False)
        self._unsent, self._stdout, self._stderr = bytearray(), bytearray(), bytearray()
        self._streams = selectors.DefaultSelector()
        self._streams.register(self._process.stdout, selectors.EVENT_READ, self._stdout)
        self._streams.register(self._process.stderr, selectors.EVENT_READ, self._stderr)
        self._excess: str | None = None
        self._is_over = threading.Event()
        threading.Thread(target=self._watch, args=[limit], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._kill()
        self._streams.close()
        self._process.__exit__(None, None, None)

    def ask(self, line: bytes, timeout_s: float) -> bytes:
        """Sends one line, and returns the next that the child prints."""
        self._stderr.clear()
        self._unsent += line + b"\n"
        self._streams.register(self._stdin, selectors.EVENT_WRITE)
        self._pump(timeout_s, until=lambda: b"\n" in self._stdout and not self._unsent)
        reply, newline, rest = self._stdout.partition(b"\n")
        if not newline:
            last_line = self._stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ChildStopped(f"it died ({last_line[:300] or 'with no error message'})")
        self._stdout[:] = rest
        return bytes(reply)

    def finish(self, timeout_s: float) -> tuple[str, str]:
        """Everything that the child prints on standard output and standard error."""
        self._stdin.close()
        self._pump(timeout_s, until=lambda: False)
        return self._stdout.decode(errors="replace"), self._stderr.decode(errors="replace")

    def _watch(self, limit: Usage) -> None:
        """Also runs between requests. A large process tree is polled less often, to avoid disturbing timings."""
        pause = WATCH_S
        while not self._is_over.wait(pause):
            began = time.thread_time()
            if excess := _usage_under(self._process.pid, limit).excess_over(limit):
                self._excess = excess
                self._kill()
                return
            pause = max(WATCH_S, 20 * (time.thread_time() - began))

    def _kill(self) -> None:
        if self._process.poll() is not None:  # no children are left, and psutil reads every process to find them
            return
        with suppress(psutil.NoSuchProcess):
            descendants = psutil.Process(self._process.pid).children(recursive=True)
            for descendant in descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
        self._process.kill()

    def _pump(self, timeout_s: float, until: Callable[[], bool]) -> None:
        deadline = time.monotonic() + timeout_s
        while self._streams.get_map() and not until():
            if (left := deadline - time.monotonic()) <= 0:
                raise ChildStopped(f"it ran longer than its limit of {timeout_s:g} s")
            for stream, _ in self._streams.select(left):
                if not self._move(stream):
                    self._streams.unregister(stream.fileobj)
            if len(self._stdout) + len(self._stderr) > MAX_OUTPUT_BYTES:
                raise ChildStopped(f"it printed more than its limit of {MAX_OUTPUT_BYTES // 1024**2} MiB")
        if self._excess:
            raise ChildStopped(self._excess)

    def _move(self, stream: selectors.SelectorKey) -> bool:
        """Moves some bytes, and says whether more may follow."""
        if stream.data is not None:
            chunk = os.read(stream.fd, 1 << 16)
            stream.data.extend(chunk)
            return bool(chunk)
        try:
            del self._unsent[: os.write(stream.fd, self._unsent)]
        except BrokenPipeError:
            self._unsent.clear()
        return bool(self._unsent)


def _usage_under(pid: int, limit: Usage) -> Usage:
    """Stops counting past the limit. It reads only this tree: psutil would read every process of the machine."""
    tasks, memory, unseen = 0, 0, [str(pid)]
    while unseen and tasks + len(unseen) <= limit.tasks:
        process = Path("/proc", unseen.pop())
        with suppress(OSError):  # it has ended
            threads = os.listdir(process / "task")  # noqa: PTH208
            tasks += len(threads)
            sizes = re.findall(rb"^Rss(?:Anon|Shmem):\s+(\d+)", (process / "status").read_bytes(), re.MULTILINE)
            memory += 1024 * sum(map(int, sizes))
            for thread in threads:
                with suppress(OSError):
                    unseen += (process / "task" / thread / "children").read_text().split()
    return Usage(tasks + len(unseen), memory)
