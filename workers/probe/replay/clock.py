"""Times the Triton launches of a call. Its inputs are restored first, and the L2 cache is cold."""

import statistics
import time
from collections.abc import Callable
from typing import Any, Protocol

import torch

from workers.probe.launches import Launch
from workers.probe.machine import Machine
from workers.probe.replay.call import Call
from workers.probe.replay.launching import Hook, Run
from workers.probe.timing import LEAD_CYCLES

SAMPLE_US, MAX_REPEATS = 500, 7
MAX_LEAD_CYCLES = 2**25


class Stopwatch(Protocol):
    """It adds up the time between each start and its stop."""

    def start(self) -> None: ...

    def stop(self) -> None: ...


class Clock:
    def __init__(self) -> None:
        self._machine, self._lead = Machine(), LEAD_CYCLES

    def sample(self, call: Call, hook: Hook) -> float:
        """Microseconds. A short call is repeated."""
        times = [self.once(call, hook)]
        while sum(times) < SAMPLE_US and len(times) < MAX_REPEATS:
            times.append(self.once(call, hook))
        return round(statistics.median(times), 3)

    def once(self, call: Call, hook: Hook) -> float:
        return self._time(lambda stopwatch: call.run(timed(hook, stopwatch)))

    def overhead(self) -> float:
        """What a launch that does nothing takes."""

        def launch_nothing(stopwatch: Stopwatch) -> None:
            stopwatch.start()
            torch.cuda._sleep(0)
            stopwatch.stop()

        return 0 if self._machine.interpreted else statistics.median(self._time(launch_nothing) for _ in range(15))

    def _time(self, run_all: Callable[[Stopwatch], object]) -> float:
        if self._machine.interpreted:
            run_all(on_cpu := _CpuStopwatch())
            return on_cpu.microseconds
        run_all(on_gpu := _GpuStopwatch(self._machine, self._lead))
        torch.cuda.synchronize()
        if on_gpu.was_late and self._lead < MAX_LEAD_CYCLES:
            self._lead *= 2
            return self._time(run_all)
        self._lead = max(LEAD_CYCLES, self._lead * 31 // 32)
        return on_gpu.microseconds


def timed(hook: Hook, stopwatch: Stopwatch) -> Hook:
    """The stopwatch starts once Triton has the grid. A grid's function may copy tensors, and so wait for the GPU."""

    def on_launch(launch: Launch, run: Run) -> Any:
        def grid(arguments: dict[str, Any]) -> Any:
            sizes = launch.grid(arguments) if callable(launch.grid) else launch.grid
            stopwatch.start()
            return sizes

        result = hook(launch, lambda **keywords: run(grid=grid, **keywords))
        stopwatch.stop()
        return result

    return on_launch


class _GpuStopwatch:
    def __init__(self, machine: Machine, lead_cycles: int) -> None:
        self._machine, self._lead_cycles, self.was_late = machine, lead_cycles, False
        self._spans: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []

    def start(self) -> None:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(self._lead_cycles)  # Python must queue the launch before the GPU gets to it
        if not self._spans:
            self._machine.flush_cache()
        self._spans.append((start, end))
        start.record()

    def stop(self) -> None:
        start, end = self._spans[-1]
        end.record()
        self.was_late |= start.query()

    @property
    def microseconds(self) -> float:
        return 1000 * sum(start.elapsed_time(end) for start, end in self._spans)


class _CpuStopwatch:
    microseconds = 0.0

    def start(self) -> None:
        self.microseconds -= 1e6 * time.thread_time()

    def stop(self) -> None:
        self.microseconds += 1e6 * time.thread_time()
