"""Sends jobs to the recording probe, in the sandbox."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from config_tables.hardware.fakes import FakeGpu
from workers.checks.kernels.recording.events import Event, Failure, Recording
from workers.runtime.bytecode import keep_bytecode, with_bytecode
from workers.runtime.probing import Probe, ProbeError
from workers.runtime.sandbox import CORES, GIB, Access, Sandbox
from workers.runtime.testing import ENVIRONMENT, as_guest
from workers.runtime.tritons import Triton, package_folders

REQUEST_S = 1800
JOBS_PER_REQUEST = min(8 * CORES, 32)
LAZY_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "65536"}
"""A large tensor then starts as zeros, and takes no memory until it is written."""


@dataclass(frozen=True)
class Job:
    gpu: FakeGpu
    file: str
    request: Mapping[str, Any]
    uses_guest: bool = False
    """Whether to run the other side's version of the test file."""


class RecordingProbe:
    """Trees that pin the same Triton share one, so that torch and the other libraries are imported once."""

    def __init__(self, roots: Sequence[Path], triton: Triton, packages: Path, sandbox: Sandbox) -> None:
        self._roots, self._packages = roots, [*filter(None, [triton.folder]), packages, *package_folders()]
        environment = ENVIRONMENT | LAZY_MEMORY | {"PYTHONPATH": os.pathsep.join(map(str, self._packages))}
        access = Access([*roots, *self._packages], environment=environment, memory_bytes=12 * GIB)
        self._probe = Probe(sandbox, "recording", roots, with_bytecode(access))

    def __enter__(self) -> Self:
        self._probe.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if not error_type:
                keep_bytecode(self._probe, self._roots, self._packages)
        finally:
            self._probe.stop()

    def run(self, requests: Sequence[Mapping[str, Any]]) -> list[Recording]:
        try:
            answers = self._probe.ask("run", list[list[Event]], REQUEST_S, jobs=requests, parallel=CORES)
        except ProbeError as error:
            answers = [[Event(failure=Failure(error=str(error)))]] * len(requests)
        return [Recording.of(request["file"], events) for request, events in zip(requests, answers, strict=False)]


@dataclass(frozen=True)
class Recorder:
    """Of one tree."""

    probe: RecordingProbe
    root: Path
    guests: Collection[str]
    """The test files of which `root` also has the other side's version."""

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Recording]]:
        for first in range(0, len(jobs), JOBS_PER_REQUEST):
            some = jobs[first : first + JOBS_PER_REQUEST]
            yield from zip(some, self.probe.run(list(map(self._request, some))), strict=False)

    def _request(self, job: Job) -> dict[str, Any]:
        path = as_guest(job.file) if job.uses_guest else job.file
        route = {"root": self.root, "platform": job.gpu.platform, "gpu": job.gpu}
        return {**route, "file": job.file, "path": path, **job.request}
