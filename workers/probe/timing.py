"""Times calls: on a GPU in a CUDA graph, as vLLM does when it serves, and on the CPU by the clock."""

import math
import time
from collections.abc import Callable, Sequence

import torch

SAMPLE_US = 2000  # long enough that the timer's resolution is under 0.1%
BRIEF_SAMPLE_US = 500
COMPUTE_BOUND_BATCH = 256
LEAD_CYCLES = 2**18
"""The GPU spins for so long before a short sample, so that Python can queue all of it first."""
PAUSE_CYCLES_PER_US = 1000
"""About half a sample. At its power cap a GPU has one lower clock for all sides, whichever drew the power."""
Flush = Callable[[], object] | None
"""Empties the L2 cache, where the variants are too few to push each other out of it."""


class Replay:
    """Calls that are ready to be timed. Together they go through `variants` inputs, and a time is for one input."""

    def __init__(
        self,
        calls: Sequence[Callable[[], object]],
        variants: int,
        batch: int,
        flush: Flush = None,
        *,
        on_gpu: bool,
        is_brief: bool = False,
    ) -> None:
        self.calls, self.variants, self.flush = calls, variants, flush  # the graph needs the calls' tensors
        self._sample_us = BRIEF_SAMPLE_US if is_brief else SAMPLE_US
        self.graph = _capture(calls) if on_gpu else None
        self.pause_cycles = 0
        # The first replay uploads the graph.
        self.rough_us = _time_on_gpu([self] * 2, [1, 1])[1] if on_gpu else math.inf
        if on_gpu and batch >= COMPUTE_BOUND_BATCH:
            self.pause_cycles = round(PAUSE_CYCLES_PER_US * self.rough_us * variants * self.repeats)

    @property
    def repeats(self) -> int:
        """For one sample. After a flush, only the first would find the cache cold."""
        return 1 if self.flush else math.ceil(self._sample_us / (self.rough_us * self.variants))

    def quick_time(self, cutoff_us: float) -> float:
        if self.graph is None:
            return _time_on_cpu(self)
        if self.rough_us > cutoff_us:
            return self.rough_us
        return min(self.rough_us, *_time_on_gpu([self] * 2, [self.repeats] * 2))


def sample(replays: Sequence[Replay]) -> list[float]:
    """Microseconds for each. An untimed pass comes first, because the GPU was idle or another process had it."""
    if replays[0].graph is None:
        return [round(_time_on_cpu(replay), 3) for replay in replays]
    replays = [replays[0], *replays]
    return [round(us, 3) for us in _time_on_gpu(replays, [replay.repeats for replay in replays])[1:]]


def _capture(calls: Sequence[Callable[[], object]]) -> torch.cuda.CUDAGraph:
    """Launching from Python takes longer than a small kernel runs."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        try:
            for call in calls:
                call()
        finally:
            graph.capture_end()
    return graph


def _time_on_gpu(replays: Sequence[Replay], repeats: Sequence[int]) -> list[float]:
    """Queues everything before it waits, so that the GPU never idles inside a sample."""
    spans = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in replays]
    samples = list(zip(replays, repeats, spans, strict=True))
    for replay, count, (start, end) in samples:
        assert replay.graph is not None
        if replay.flush:
            torch.cuda._sleep(LEAD_CYCLES)
            replay.flush()
        start.record()
        for _ in range(count):
            replay.graph.replay()
        end.record()
        if replay.pause_cycles:
            torch.cuda._sleep(replay.pause_cycles)  # one spinning thread keeps the clocks up, and draws little
    torch.cuda.synchronize()
    return [start.elapsed_time(end) * 1000 / count / replay.variants for replay, count, (start, end) in samples]


def _time_on_cpu(replay: Replay) -> float:
    start = time.perf_counter()
    for call in replay.calls:
        call()
    return (time.perf_counter() - start) * 1e6 / replay.variants
