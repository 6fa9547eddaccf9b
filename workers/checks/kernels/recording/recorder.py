"""One tree in the sandbox, with a recording probe for each platform."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from config_tables.hardware.fakes import FakeGpu
from workers.checks.kernels.recording import bytecode
from workers.checks.kernels.recording.events import Event, Failure, Recording
from workers.repo.tree import Tree
from workers.runtime.probing import Probe, ProbeError
from workers.runtime.sandbox import CORES, GIB, Access, Sandbox
from workers.runtime.tritons import Triton, package_folders

REQUEST_S = 1800
JOBS_PER_REQUEST = min(4 * CORES, 32)
ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    **dict.fromkeys(("HF_HUB_OFFLINE", "TORCHDYNAMO_DISABLE", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"), "1"),
    "PYTHONHASHSEED": "0",
    "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",  # or importing xgrammar compiles C++ for a minute
    "MALLOC_MMAP_THRESHOLD_": "65536",  # a large tensor then starts as zeros, and takes no memory until it is written
}
NO_DEVICES = {"cuda": {"CUDA_VISIBLE_DEVICES": ""}, "rocm": {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}}
"""With these, vLLM uses Triton although no driver is active."""


@dataclass(frozen=True)
class Job:
    gpu: FakeGpu
    file: str
    request: Mapping[str, Any]
    uses_guest: bool = False
    """Whether to run the other side's version of the test file."""


class Recorder:
    def __init__(
        self,
        tree: Tree,
        triton: Triton,
        packages: Path,
        sandbox: Sandbox,
        running: ExitStack,
        guests: Mapping[str, str],
    ) -> None:
        """`guests` has the other side's version of test files that differ."""
        self.tree, self.guests = tree, guests
        self._packages = [*filter(None, [triton.folder]), packages, *package_folders()]
        self._sandbox, self._running, self._probes = sandbox, running, dict[str, tuple[Probe, ThreadPoolExecutor]]()

    def start(self, platform: str) -> tuple[Probe, ThreadPoolExecutor]:
        """Importing vLLM takes seconds, and this does not wait for it."""
        if platform not in self._probes:
            environment = ENVIRONMENT | NO_DEVICES[platform] | {"PYTHONPATH": os.pathsep.join(map(str, self._packages))}
            access = Access(
                [self._root, bytecode.folder(), *self._packages], [], [], environment, memory_bytes=12 * GIB
            )
            probe = Probe(self._sandbox, "recording", [self._root, platform, bytecode.folder()], access)
            self._probes[platform] = probe, (thread := self._running.enter_context(ThreadPoolExecutor(1)))
            self._running.callback(probe.stop)
            probe.start()
            if platform == "rocm" and "cuda" in self._probes:
                cuda, its_thread = self._probes["cuda"]
                libraries = its_thread.submit(cuda.ask, "libraries", list[str], REQUEST_S)
                thread.submit(lambda: probe.ask("load", type(None), REQUEST_S, names=libraries.result()))
        return self._probes[platform]

    def submit(self, jobs: Sequence[Job]) -> list[Future[list[tuple[Job, Recording]]]]:
        futures = []
        platforms = sorted({job.gpu.platform for job in jobs})
        for platform, (probe, thread) in zip(platforms, list(map(self.start, platforms)), strict=True):
            own = [job for job in jobs if job.gpu.platform == platform]
            for first in range(0, len(own), JOBS_PER_REQUEST):
                futures.append(thread.submit(self._run, probe, own[first : first + JOBS_PER_REQUEST]))
        return futures

    def run(self, jobs: Sequence[Job]) -> list[tuple[Job, Recording]]:
        return [each for future in self.submit(jobs) for each in future.result()]

    def keep_bytecode(self) -> None:
        for probe in (probe for probe, _ in self._probes.values() if probe.is_running):
            with suppress(ProbeError):
                bytecode.add(probe.ask("compiled", list[str]), self._root, self._packages)

    def _run(self, probe: Probe, jobs: Sequence[Job]) -> list[tuple[Job, Recording]]:
        requests = [
            {
                "gpu": job.gpu,
                "file": job.file,
                "path": _as_guest(job.file) if job.uses_guest else job.file,
                **job.request,
            }
            for job in jobs
        ]
        try:
            answers = probe.ask("run", list[list[Event]], REQUEST_S, jobs=requests, parallel=CORES)
        except ProbeError as error:
            answers = [[Event(failure=Failure(error=str(error)))]] * len(jobs)
        return list(zip(jobs, map(Recording.of, answers), strict=False))

    @cached_property
    def _root(self) -> Path:
        root = Path(self._running.enter_context(self.tree.exported(_is_needed)))
        for path, text in self.guests.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / _as_guest(path)).write_text(text)
        return root


def _as_guest(path: str) -> str:
    return path.removesuffix(".py") + "_of_head.py"


def _is_needed(path: str) -> bool:
    return path.startswith(("vllm/", "tests/", "benchmarks/")) and path.endswith((".py", ".json", ".txt", ".yaml"))
