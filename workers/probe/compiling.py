"""Compiles launches on every core, into Triton's cache on disk, where the launching process then finds them."""

import json
import multiprocessing
import os
import pkgutil
import queue
import signal
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
from triton.compiler import ASTSource

from workers.probe.commit import Commit
from workers.probe.drivers import Device
from workers.probe.isolating import MAX_WORKERS, TIMEOUT_S
from workers.probe.launches import Launch
from workers.probe.protocol import describe

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
"""The interpreter compiles nothing."""
PATIENCE, MIN_PATIENCE_S = 3, 5
"""A config that compiles so many times longer than most is full of spills, and would only hold up a search."""


@dataclass(frozen=True)
class Specialisation:
    """A launch without its tensors: all that the compiler needs."""

    kernel: str
    signature: dict[str, Any]
    constants: dict[Any, Any]
    attributes: dict[Any, Any]
    options: dict[str, Any]
    target: Any


class Compilers:
    """Each compiler has a process to itself, so a crash or a hang costs one kernel and no more."""

    def __init__(self, commit: tuple[Path, Device] | None, *, drops_slow: bool = False) -> None:
        """With None, they are forks of this process, and find the kernels that it has imported."""
        self._commit, self._drops_slow, self._seconds = commit, drops_slow, list[float]()
        self._count = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
        self._threads = ThreadPoolExecutor(self._count)
        self._idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
        self._results: dict[str, Future[str | None]] = {}
        self._calls: dict[str, list[Future[str | None]]] = {}
        self._needs_start = not INTERPRETED
        if self._needs_start and commit:  # the first launch needs a hash of Triton, which is made while torch loads
            self._threads.submit(triton.runtime.cache.triton_key)

    def start(self) -> None:
        for _ in range(self._count if self._needs_start else 0):
            self._idle.put(self._new_worker())
        self._needs_start = False

    def submit_all(self, key: str, record: Callable[[], list[Launch]]) -> list[Future[str | None]]:
        """The launches of one call, which is recorded only the first time. Each result is an error, or None."""
        if key not in self._calls:
            try:
                self._calls[key] = [self._submit(launch) for launch in record() if not INTERPRETED]
            except Exception as error:
                self._calls[key] = [refused := Future[str | None]()]
                refused.set_result(describe(error))
        return self._calls[key]

    def _submit(self, launch: Launch) -> Future[str | None]:
        self.start()
        key, needed = _specialise(launch)
        if key not in self._results:
            self._results[key] = self._threads.submit(self._compile, needed)
        return self._results[key]

    def _new_worker(self) -> ProcessPoolExecutor:
        worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn" if self._commit else "fork"))
        worker.submit(_prepare, self._commit)
        return worker

    def _compile(self, needed: Specialisation | None) -> str | None:
        if needed is None:
            return None
        worker, start = self._idle.get(), time.monotonic()
        try:
            if not (error := worker.submit(_compile, needed, self._patience_s()).result()):
                self._seconds.append(time.monotonic() - start)
            return error
        except BrokenProcessPool:
            worker = self._new_worker()
            return f"Triton's compiler crashed or ran for more than {TIMEOUT_S} s"
        finally:
            self._idle.put(worker)

    def _patience_s(self) -> float:
        is_known = self._drops_slow and self._seconds
        return max(MIN_PATIENCE_S, PATIENCE * statistics.median(self._seconds)) if is_known else TIMEOUT_S


def first_error(futures: Iterable[Future[str | None]]) -> str | None:
    return next(filter(None, map(Future.result, futures)), None)


def _specialise(launch: Launch) -> tuple[str, Specialisation | None]:
    """Lets Triton work out what it would compile, and stops it there. None if no compiler need or can find it."""
    seen: dict[str, Any] = {}

    def intercept(*, fn: Any, compile: dict[str, Any], **_: object) -> bool:
        seen.update(compile, function=fn.jit_function.fn)
        return True

    triton.knobs.runtime.jit_cache_hook = intercept
    try:
        launch(only_compile=True)
    finally:
        triton.knobs.runtime.jit_cache_hook = None
    if not seen or "<locals>" in seen["function"].__qualname__:
        return "", None
    kernel = f"{seen['function'].__module__}:{seen['function'].__qualname__}"
    options = json.loads(seen["specialization_data"])["options"]
    return kernel + seen["key"], Specialisation(
        kernel,
        seen["signature"],
        seen["constants"],
        seen["configs"][0],
        {name: _as_tuples(value) for name, value in options.items()},
        triton.runtime.driver.active.get_current_target(),
    )


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


_find: Callable[[str], Any]


def _prepare(commit: tuple[Path, Device] | None) -> None:
    global _find
    _find = Commit(*commit).find if commit else pkgutil.resolve_name
    signal.signal(signal.SIGALRM, _give_up)
    triton.runtime.cache.triton_key()  # hashes all of Triton; better done while the probe imports torch


def _give_up(*_: object) -> None:
    raise TimeoutError("Triton's compiler took too long")


def _compile(needed: Specialisation, patience_s: float) -> str | None:
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT_S)  # nothing else interrupts the compiler's native code
    try:
        signal.setitimer(signal.ITIMER_REAL, patience_s)  # this stops ptxas too, and the process lives on
        kernel = _find(needed.kernel)
        while not isinstance(kernel, triton.JITFunction):  # heuristics wrap it
            kernel = kernel.fn
        source = ASTSource(kernel, needed.signature, needed.constants, needed.attributes)
        triton.compile(source, target=needed.target, options=needed.options)
    except Exception as error:
        return describe(error)
    finally:
        signal.alarm(0)
    return None
