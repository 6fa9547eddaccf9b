"""One GPU's share of an MoE layer with random weights, run through the commit's own code."""

import inspect
import math
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from workers.probe.commit import Commit
from workers.probe.compiled_ops import FP8, FP8_MAX, quantize
from workers.probe.machine import Machine
from workers.probe.moe.loader import KERNELS, PACKAGE, Shape, weight_shapes

LARGEST_ACTIVATION = 32.0  # sets the static scales; inputs and products have a spread of about 1


class MoeLayer:
    def __init__(self, commit: Commit, machine: Machine, shape: Shape, most_tokens: int) -> None:
        self._shape, self._machine = shape, machine
        self._forward = commit.find(f"{KERNELS}:fused_experts_impl")
        self._override = commit.find(f"{PACKAGE}:override_config")
        self._tokens = machine.normal(most_tokens, shape["hidden"]).to(machine.half)
        self._routing = cache(self._draw_routing)

        sizes = weight_shapes(shape)
        weights, self._scales = zip(*map(self._draw_weights, sizes), strict=True)
        self._bytes = sum(weight.nbytes for weight in weights)
        # In a real model the other layers push this one's weights out of the L2 cache. Here its copies do.
        spares = math.ceil(machine.bytes_to_flush_cache / self._bytes) - 1
        self._copies = [weights, *(tuple(weight.clone() for weight in weights) for _ in range(min(spares, 63)))]
        self._options = self._keywords()

    def variants(self, batch: int) -> int:
        """How many routings must take turns for none to find its weights in the cache."""
        shape = self._shape
        share_read = 1 - (1 - shape["top_k"] / shape["global_experts"]) ** batch
        needed = math.ceil(self._machine.bytes_to_flush_cache / (self._bytes * share_read))
        return min(64, max(needed, 4 if batch <= 512 else 2))

    def run(self, batch: int, config: dict[str, Any], variant: int = 0) -> Tensor:
        up, down = self._copies[variant % len(self._copies)]
        shares, chosen = self._routing(variant)
        with self._override(config):
            output: Tensor = self._forward(
                hidden_states=self._tokens[:batch],
                w1=up,
                w2=down,
                topk_weights=shares[:batch],
                topk_ids=chosen[:batch],
                **self._options,
            )
        return output

    @cached_property
    def expected(self) -> Tensor:
        """The first variant's output in float32. Tokens do not affect each other, so it serves every batch size."""
        shares, chosen = self._routing(0)
        tokens = self._rounded(self._tokens.float())
        output = torch.zeros_like(tokens)
        for expert in range(self._shape["experts"]):
            rows, slots = torch.where(chosen == expert)
            inner = tokens[rows] @ self._exact_weight(0, expert).T
            if self._shape["gated"]:
                gate, up = inner.chunk(2, dim=-1)
                inner = torch.nn.functional.silu(gate) * up
            else:
                inner = inner.relu().square()
            result = inner @ self._exact_weight(1, expert).T
            output.index_add_(0, rows, result * shares[rows, slots, None])
        return output

    @property
    def tolerance(self) -> float:
        """The reference does not round between the GEMMs, and fp8 moves a value there by up to a sixteenth."""
        return 0.1 if self._shape["scales"] else 0.02

    def _keywords(self) -> dict[str, Any]:
        shape, options = self._shape, dict[str, Any]()
        if shape["scales"]:
            options.update(use_fp8_w8a8=True, w1_scale=self._scales[0], w2_scale=self._scales[1])
        if shape["scales"] == "tensor":
            options.update(a1_scale=self._static_scale, a2_scale=self._static_scale)
        if shape["scales"] == "channel":
            options.update(per_channel_quant=True)
        if shape["scales"] == "block":
            options.update(block_shape=shape["block_shape"])
        if not shape["gated"]:
            options.update(activation="relu2_no_mul")
        if shape["experts"] < shape["global_experts"]:
            places = torch.arange(shape["global_experts"], dtype=torch.int32, device=self._machine.device)
            options.update(expert_map=places.where(places < shape["experts"], -1), global_num_experts=len(places))
        if "inplace" in inspect.signature(self._forward).parameters:
            options.update(inplace=False)
        return options

    @cached_property
    def _static_scale(self) -> Tensor:
        return torch.full((1,), LARGEST_ACTIVATION / FP8_MAX, device=self._machine.device)

    def _draw_routing(self, variant: int) -> tuple[Tensor, Tensor]:
        scores = self._machine.normal(len(self._tokens), self._shape["global_experts"], seed=variant)
        if variant == 0:  # under expert parallelism, even a batch of one must give the check some work
            scores[0, 0] = scores[0].max() + 0.1
        best, chosen = scores.topk(self._shape["top_k"])
        return best.softmax(-1), chosen.int()

    def _draw_weights(self, size: tuple[int, int, int]) -> tuple[Tensor, Tensor | None]:
        experts, outputs, inputs = size
        scales, spread = self._shape["scales"], inputs**-0.5
        weight = torch.empty(size, dtype=FP8 if scales else self._machine.half, device=self._machine.device)
        for expert in weight:  # one at a time, since the whole may not fit in float32
            expert.copy_(self._machine.normal(outputs, inputs) * (1 if scales else spread))
        if not scales:
            return weight, None
        block_n, block_k = self._shape["block_shape"] or (1, inputs)
        grid = () if scales == "tensor" else (math.ceil(outputs / block_n), math.ceil(inputs / block_k))
        # Scales differ widely, so that a tile which takes its neighbour's gives a wrong answer.
        return weight, (1 + self._machine.normal(experts, *grid).tanh() / 2) * spread

    def _exact_weight(self, gemm: int, expert: int) -> Tensor:
        weight: Tensor = self._copies[0][gemm][expert].float()
        if self._scales[gemm] is None:
            return weight
        scale: Tensor = self._scales[gemm][expert]
        for dimension, block in enumerate(self._shape["block_shape"] or ()):
            scale = scale.repeat_interleave(block, dimension).narrow(dimension, 0, weight.size(dimension))
        return weight * scale

    def _rounded(self, x: Tensor) -> Tensor:
        """Tokens as the kernel receives them."""
        if not self._shape["scales"]:
            return x
        group = self._shape["block_shape"][1] if self._shape["block_shape"] else x.size(-1)
        rounded, scale = quantize(x, self._static_scale if self._shape["scales"] == "tensor" else None, group)
        return rounded.float() * scale.repeat_interleave(group, -1)
