"""What the time of a short launch can show."""

MIN_OVERHEADS = 2
NOISE_US = 0.3
"""Two processes that run the same code can differ by this much."""
PLACEMENT_US = 5
"""A smaller slowdown never fails a check, since where the tensors lie may have a part in it."""
HOST_MEMORY_US = 15
"""What that can cost a launch which reads host memory. `benchmarks/host_memory.py` measures it."""


def is_too_small(microseconds: float, launches: int, overhead_us: float) -> bool:
    return microseconds < MIN_OVERHEADS * launches * overhead_us


def resolution(microseconds: float, launches: int) -> float:
    return launches * NOISE_US / microseconds
