"""The random weights of one expert GEMM, stored as a checkpoint of that precision stores them."""

import math

import torch
from torch import Tensor

from workers.probe.layer import scaled
from workers.probe.machine import Machine
from workers.probe.moe.loader import Shape

INT4_ZERO = 8


class Weights:
    def __init__(self, machine: Machine, shape: Shape, size: tuple[int, int, int]) -> None:
        self._precision = shape["precision"]
        experts, outputs, inputs = size[0], size[1], size[2] * (2 if self._precision == "int4" else 1)
        stored_as = {"fp8": (machine.fp8, 1.0), "int8": (torch.int8, 32.0), "int4": (torch.uint8, 2.5)}
        dtype, spread = stored_as.get(self._precision.partition("-")[0], (machine.half, inputs**-0.5))
        self.values = torch.empty(size, dtype=dtype, device=machine.device)
        # One at a time, since the whole may not fit in float32.
        for expert in self.values if machine.has_values else ():
            expert.copy_(self._stored(machine.normal(outputs, inputs) * spread))

        block_n, block_k = shape["block_shape"] or (1, inputs)
        self._block = (outputs, inputs) if self._precision == "fp8" else (block_n or 1, block_k)
        self._scales = machine.scales(experts, math.ceil(outputs / self._block[0]), math.ceil(inputs / block_k))
        self._scales *= inputs**-0.5 / spread
        if self._precision == "int4":
            self._scales = self._scales.to(machine.half)

    @property
    def scales(self) -> Tensor | None:
        """In the shape that the kernel takes."""
        if self._precision == "bf16":
            return None
        return self._scales.squeeze({"fp8": (1, 2), "int8": (2,)}.get(self._precision, ()))

    def exact(self, expert: int) -> Tensor:
        values = self.values[expert]
        if self._precision == "bf16":
            return values.float()
        if self._precision == "int4":
            values = torch.stack([values & 15, values >> 4], dim=-1).flatten(-2).float() - INT4_ZERO
        return scaled(values, self._scales[expert], self._block)

    def _stored(self, values: Tensor) -> Tensor:
        if self._precision == "int4":
            nibbles = (values.round() + INT4_ZERO).clamp(0, 15).to(torch.uint8)
            return nibbles[:, ::2] | nibbles[:, 1::2] << 4
        return values.clamp(-127, 127) if self._precision == "int8" else values
