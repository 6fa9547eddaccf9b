"""Times calls: on a GPU in a CUDA graph, as vLLM serves with, and on the CPU by the clock."""

import itertools
import math
import time
from collections.abc import Callable, Sequence

import torch

SAMPLE_US = 2000  # long enough that the timer's resolution is under 0.1%
Call = Callable[[], object]


def captured(calls: Sequence[Call]) -> Call:
    """Launching from Python takes longer than a small kernel runs."""
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        try:
            for call in calls:
                call()
        finally:
            graph.capture_end()
    return graph.replay


def elapsed(replays: Sequence[Call], repeats: int) -> list[float]:
    """Queues everything before it waits, so that the GPU never idles inside a sample."""
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(len(replays) + 1)]
    marks[0].record()
    for replay, mark in zip(replays, marks[1:], strict=True):
        for _ in range(repeats):
            replay()
        mark.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) * 1000 / repeats for start, end in itertools.pairwise(marks)]


def clocked(calls: Sequence[Call]) -> float:
    start = time.perf_counter()
    for call in calls:
        call()
    return (time.perf_counter() - start) * 1e6


class Turn:
    """Calls that are ready to be timed whenever this process has its turn. They go through `variants` inputs."""

    def __init__(self, calls: Sequence[Call], variants: int, *, on_gpu: bool) -> None:
        self._calls, self._variants = calls, variants  # the graph needs their tensors
        self._replay = captured(calls) if on_gpu else None
        self._repeats = math.ceil(SAMPLE_US / elapsed([self._replay] * 2, 1)[1]) if self._replay else 1

    def take(self) -> float:
        """Microseconds for one input. An untimed pass comes first, since the other side has just had the GPU."""
        us = elapsed([self._replay] * 2, self._repeats)[1] if self._replay else clocked(self._calls)
        return round(us / self._variants, 3)
