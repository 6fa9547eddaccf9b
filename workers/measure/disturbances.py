"""Keeps others off the GPUs while something is measured, and notices what still disturbs the times."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import pynvml

from config_tables.hardware.gpus import short_name
from workers.core.errors import retry_on_runner
from workers.core.report import Finding, Report
from workers.core.wording import listed
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.gpus import LocalGpu, nvml

T = TypeVar("T")
BUSY_PERCENT = 10
SETTLING_S = 3
"""The driver averages a GPU's use over as much as a second, so our own last kernel lingers in it."""
POLL_S = 0.2
# The power cap is left out: a whole model meets it, in serving too. Tables and layers pause to stay under it.
THROTTLES = {
    pynvml.nvmlClocksThrottleReasonHwSlowdown | pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown: (
        "throttled by its hardware"
    ),
    pynvml.nvmlClocksThrottleReasonSwThermalSlowdown | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown: (
        "throttled because it was too hot"
    ),
}


def on_quiet_gpus(run: Callable[[Change, T, RunContext], Report]) -> Callable[[Change, T, RunContext], Report]:
    return lambda change, task, context: monitored(context.gpus, lambda: run(change, task, context))


def monitored(gpus: Sequence[LocalGpu], measure: Callable[[], Report]) -> Report:
    """On a disturbed GPU, no slowdown is certain enough to fail a check, so a runner measures it again."""
    gpus = sorted((gpu for gpu in gpus if not gpu.is_interpreter), key=lambda gpu: gpu.uuid)
    if not gpus:
        return measure()
    with ExitStack() as held:
        for gpu in gpus:  # always in one order, so that two holders never wait for each other
            held.enter_context(gpu.held())
        with _monitoring(gpus) as disturbances:
            report = measure()
    if disturbances and report.evidence:
        headline = f"The {short_name(gpus[0].device.key)} was {listed(sorted(disturbances))}"
        for finding in report.findings:
            if (finding.rule, finding.severity) == ("slower", "error"):
                retry_on_runner(headline, "a slowdown was measured meanwhile")
                finding.severity = "warning"
        detail = "The times may be wrong, so no slowdown fails the check. Run it again on an idle, cool GPU."
        report.findings.insert(
            0, Finding(check="benchmark", rule="disturbed", severity="note", headline=headline, detail=detail)
        )
    return report


@contextmanager
def _monitoring(gpus: Sequence[LocalGpu]) -> Iterator[set[str]]:
    """Throttling shows at any time. Another program shows only before and after, while ours is not running."""
    disturbances, done = set[str](), threading.Event()

    def poll_throttling() -> None:
        with suppress(pynvml.NVMLError):
            while not done.wait(POLL_S):
                for reasons in map(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handles):
                    disturbances.update(words for mask, words in THROTTLES.items() if reasons & mask)

    with nvml():
        handles = [pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid) for gpu in gpus]
        was_busy = any(map(_stays_busy, handles))
        (poller := threading.Thread(target=poll_throttling, daemon=True)).start()
        try:
            yield disturbances
            if was_busy or any(map(_stays_busy, handles)):
                disturbances.add("busy with another program")
        finally:
            done.set()
            poller.join()


def _stays_busy(handle: Any) -> bool:
    deadline = time.monotonic() + SETTLING_S
    with suppress(pynvml.NVMLError):
        while pynvml.nvmlDeviceGetUtilizationRates(handle).gpu >= BUSY_PERCENT:
            if time.monotonic() > deadline:
                return True
            time.sleep(0.05)
    return False
