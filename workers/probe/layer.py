"""What the bench needs of a family's layer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor

Config = dict[str, Any]
MAX_VARIANTS = 64
NO_NUMBER = 1e9


class NotTriton(Exception):
    """The commit hands this call to a compiled kernel."""


class Layer(ABC):
    """Random weights and inputs, run through the commit's own code. Made of a commit, a machine and a shape."""

    tolerance: float
    max_quick_variants = MAX_VARIANTS
    """For a search. Where the L2 cache could hold so few, it is flushed before each sample."""

    @abstractmethod
    def variants(self, batch: int) -> int:
        """How many inputs must take turns for none to find its data in the L2 cache."""

    def routings(self, batch: int, *, is_quick: bool) -> int:
        """How many must take turns where the time depends on the input's values. A search needs fewer."""
        return 1

    @abstractmethod
    def run(self, batch: int, config: Config, variant: int = 0) -> Tensor:
        """With an empty config, the commit makes its own choice."""

    @abstractmethod
    def error(self, batch: int, config: Config) -> float:
        """Runs the first variant, and returns its `distance` from a float32 reference."""


def distance(output: Tensor, expected: Tensor) -> float:
    """The worst row's distance, as a share of its size."""
    sizes = expected.norm(dim=-1)
    worst = ((output.float() - expected).norm(dim=-1) / sizes.clamp(min=sizes.mean())).max().item()
    return float(worst) if math.isfinite(worst) else NO_NUMBER


def scaled(matrix: Tensor, scales: Tensor, block_shape: Sequence[int]) -> Tensor:
    """In float32, from a matrix with one scale for each block."""
    for dimension, block in enumerate(block_shape):
        scales = scales.repeat_interleave(block, dimension).narrow(dimension, 0, matrix.size(dimension))
    return matrix.float() * scales
