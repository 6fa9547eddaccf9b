"""A Celery worker that runs one job at a time, on its GPUs, with one toolkit, or on the CPU."""

import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from celery.exceptions import SecurityWarning
from redis import RedisError

from workers.core.cache import caches_in_use
from workers.core.queues import CPU_QUEUE, gpu_queue, nvcc_queue
from workers.core.report import Report
from workers.queue.attempt import Assignment
from workers.queue.connection import connect
from workers.queue.records import Lease
from workers.queue.runner_registry import RunnerRegistry
from workers.queue.store import LEASE_S, JobStore
from workers.queue.waking import WAKE, celery_app, celery_queue
from workers.runtime.gpus import LocalGpu
from workers.runtime.sandbox import Sandbox
from workers.runtime.toolchain import Nvcc

log = logging.getLogger(__name__)
LOG_BYTES = 16 * 1024
RENEWALS_PER_LEASE = 6
RENEWAL_TIMEOUT = 2 / 3
"""The share of a lease after which an attempt stops if it has heard of no renewal."""


@dataclass(frozen=True)
class Runner:
    redis_url: str
    sandbox: Sandbox
    gpu: LocalGpu | None = None
    lease_s: float = LEASE_S
    nvcc: Nvcc | None = None
    """With this it builds, and uses its GPU only to load what it built."""
    more_gpus: tuple[LocalGpu, ...] = ()

    @property
    def queue(self) -> str:
        if self.nvcc:
            return nvcc_queue(self.nvcc.toolkit)
        return gpu_queue(self.gpu.device.key, 1 + len(self.more_gpus)) if self.gpu else CPU_QUEUE

    def serve(self) -> None:
        name = f"{os.getpid()}@{socket.gethostname()}"
        threading.Thread(target=self._keep_announcing, args=[name], daemon=True).start()
        warnings.filterwarnings("ignore", category=SecurityWarning)  # about pickles, which are not used
        app = celery_app(self.redis_url)
        app.task(name=WAKE, shared=False)(self.run_next)
        log.info("Runner %s takes jobs from %s", name, self.queue)
        quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
        app.Worker(hostname=name, queues=[celery_queue(self.queue)], pool="solo", **quiet).start()

    def run_next(self) -> None:
        jobs = JobStore(connect(self.redis_url))
        with caches_in_use():
            if lease := jobs.claim(self.queue, self.lease_s):
                log.info("Job %s (%s for %s) started", lease.job.id, lease.job.task.work, lease.job.owner)
                with tempfile.TemporaryFile() as output:
                    stored = self._attempt(jobs, lease, output) and self._store(jobs, lease, output)
                log.info("Job %s %s", lease.job.id, "finished" if stored else "ended without a result")

    def _attempt(self, jobs: JobStore, lease: Lease, output: IO[bytes]) -> bool:
        """False if the job was cancelled, the lease was lost, or the attempt was killed."""
        with (
            tempfile.TemporaryDirectory(prefix="kernelwatch-") as scratch,  # a killed attempt cannot tidy up
            subprocess.Popen(
                [sys.executable, "-P", "-m", "workers.queue.attempt", lease.job.id],  # the id is for `ps`
                stdin=subprocess.PIPE,
                stdout=output,
                bufsize=0,
                start_new_session=True,
                env=os.environ | {"TMPDIR": scratch},
            ) as process,
        ):
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.write(self._assignment(lease, scratch).model_dump_json().encode() + b"\n")
                while not _ends_within(process, lease.seconds / RENEWALS_PER_LEASE):
                    with suppress(RedisError):  # the attempt decides how long a silence may last
                        if not jobs.renew(lease, _split(output)[0]):
                            break
                        process.stdin.write(b".")
            with suppress(ProcessLookupError):  # with whatever it left, if it was killed
                os.killpg(process.pid, signal.SIGKILL)
            return process.wait() == 0

    def _assignment(self, lease: Lease, scratch: str) -> Assignment:
        return Assignment(
            job=lease.job,
            sandbox=self.sandbox,
            gpu=self.gpu,
            more_gpus=self.more_gpus,
            nvcc=self.nvcc,
            timeout_s=lease.seconds * RENEWAL_TIMEOUT,
            scratch=scratch,
        )

    def _store(self, jobs: JobStore, lease: Lease, output: IO[bytes]) -> bool:
        """Waits out a short absence of Redis, since a report may have cost minutes of a GPU."""
        steps, report = _split(output)
        for _ in range(RENEWALS_PER_LEASE):
            with suppress(RedisError):
                return jobs.finish(lease, Report.model_validate_json(report), steps)
            time.sleep(lease.seconds / RENEWALS_PER_LEASE)
        return False

    def _keep_announcing(self, name: str) -> None:
        runners = RunnerRegistry(connect(self.redis_url))
        while True:
            with suppress(RedisError):
                runners.announce(self.queue, name, self.lease_s)
            time.sleep(self.lease_s / RENEWALS_PER_LEASE)


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _split(output: IO[bytes]) -> tuple[str, bytes]:
    """An attempt's last steps, and its report if it has one. The attempt's place in the file does not move."""
    steps, brace, rest = os.pread(output.fileno(), os.fstat(output.fileno()).st_size, 0).partition(b"\n{")
    return steps[-LOG_BYTES:].decode(errors="ignore").rstrip(), brace + rest
