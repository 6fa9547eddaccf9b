"""One block-quantised linear layer with random weights, run through the commit's own launcher."""

import math
import sys
from contextlib import nullcontext
from unittest import mock

from torch import Tensor

from workers.probe.commit import Commit
from workers.probe.drivers import always
from workers.probe.gemm.loader import LAUNCHERS, Shape
from workers.probe.layer import Config, Layer, distance, scaled
from workers.probe.machine import Machine


class GemmLayer(Layer):
    tolerance = 0.02
    max_quick_variants = 8

    def __init__(self, commit: Commit, machine: Machine, shape: Shape, max_tokens: int) -> None:
        self._launcher, self._half, self._block = commit.find(*LAUNCHERS), machine.half, shape["block_shape"]
        self._machine = machine
        outputs, inputs, (block_n, block_k) = shape["outputs"], shape["inputs"], self._block
        groups = math.ceil(inputs / block_k)
        self._tokens = machine.normal(max_tokens, inputs).to(machine.fp8)
        self._token_scales = machine.scales(max_tokens, groups)
        self._copies = machine.rotating(machine.normal(outputs, inputs).to(machine.fp8))
        self._scales = machine.scales(math.ceil(outputs / block_n), groups) * inputs**-0.5

    def variants(self, batch: int) -> int:
        """Each variant writes an output of its own, which fills the cache too."""
        outputs, inputs = self._copies[0][0].shape
        own_bytes = outputs * (inputs + batch * self._half.itemsize)
        return min(len(self._copies), math.ceil(self._machine.bytes_to_flush_cache / own_bytes))

    def run(self, batch: int, config: Config, variant: int = 0) -> Tensor:
        [weight] = self._copies[variant]
        operands = self._tokens[:batch], weight, self._token_scales[:batch], self._scales
        # This family has no override, so its loader is given a table of one row.
        module = sys.modules[self._launcher.__module__]
        override = mock.patch.object(module, "get_w8a8_block_fp8_configs", always({batch: config}))
        with override if config else nullcontext():
            output: Tensor = self._launcher(*operands, self._block, self._half)
        return output

    def error(self, batch: int, config: Config) -> float:
        tokens = scaled(self._tokens[:batch], self._token_scales[:batch], (1, self._block[1]))
        return distance(self.run(batch, config), tokens @ scaled(self._copies[0][0], self._scales, self._block).T)
