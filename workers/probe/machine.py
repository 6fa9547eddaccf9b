"""Where kernels run: a GPU, or Triton's interpreter on the CPU."""

import itertools
import math
import os
import sys
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from workers.probe.compiled_ops import FP8
from workers.probe.layer import MAX_VARIANTS


class Machine:
    has_values = True
    fp8 = FP8
    bytes_to_flush_cache = 1

    def __init__(self) -> None:
        self.interpreted = os.environ.get("TRITON_INTERPRET") == "1"
        self.device = torch.device("cpu" if self.interpreted else "cuda")
        # The interpreter computes nonsense in bf16, and does not say so.
        self.half = torch.float16 if self.interpreted else torch.bfloat16
        gpu: Any = None if self.interpreted else torch.cuda.get_device_properties()
        self.bytes_to_flush_cache = 4 * gpu.L2_cache_size if gpu else 1
        self.shared_bytes = gpu.shared_memory_per_block_optin if gpu else sys.maxsize
        self._seeds = itertools.count(1000)

    def normal(self, *size: int, seed: int | None = None) -> Tensor:
        generator = torch.Generator(self.device).manual_seed(next(self._seeds) if seed is None else seed)
        return torch.randn(size, device=self.device, generator=generator)

    def scales(self, *size: int) -> Tensor:
        """They differ widely, so that a tile which takes its neighbour's gives a wrong answer."""
        return 1 + self.normal(*size).tanh() / 2

    def rotating(self, *weights: Tensor) -> list[tuple[Tensor, ...]]:
        """In a real model the other layers push one layer's weights out of the L2 cache. Here its copies do."""
        copies = min(MAX_VARIANTS, math.ceil(self.bytes_to_flush_cache / sum(weight.nbytes for weight in weights)))
        return [weights, *(tuple(weight.clone() for weight in weights) for _ in range(copies - 1))]

    def flush_cache(self) -> None:
        self._other_data.sum()

    @cached_property
    def _other_data(self) -> Tensor:
        return torch.zeros(self.bytes_to_flush_cache // 4, dtype=torch.float32, device=self.device)
