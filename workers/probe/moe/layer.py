"""One GPU's share of an MoE layer with random weights, run through the commit's own code."""

import inspect
import math
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from workers.probe.commit import Commit
from workers.probe.compiled_ops import FP8_MAX, quantize
from workers.probe.layer import MAX_VARIANTS, Config, Layer, distance, scaled
from workers.probe.machine import Machine
from workers.probe.moe.loader import KERNELS, PACKAGE, Shape, flags, weight_shapes
from workers.probe.moe.weights import Weights

MAX_ACTIVATION = 32.0  # sets the static scales; inputs and products have a spread of about 1
EXPERT_DRAWS = 32
"""With fewer, whether one expert's tokens happen to overflow a tile decides which tile seems best."""


class MoeLayer(Layer):
    def __init__(self, commit: Commit, machine: Machine, shape: Shape, max_tokens: int) -> None:
        self._shape, self._machine, self._is_fp8 = shape, machine, shape["precision"].startswith("fp8")
        # The reference does not round between the GEMMs, and fp8 moves a value there by up to a sixteenth.
        self.tolerance = 0.1 if self._is_fp8 else 0.02
        self._forward = commit.find(f"{KERNELS}:fused_experts_impl")
        self._override = commit.find(f"{PACKAGE}:override_config")
        self._tokens = machine.normal(max_tokens, shape["hidden"]).to(machine.half)
        self._routing = cache(self._draw_routing)

        self._up, self._down = (Weights(machine, shape, size) for size in weight_shapes(shape))
        self._bytes = self._up.values.nbytes + self._down.values.nbytes
        self._copies = machine.rotating(self._up.values, self._down.values)
        self._options = self._keywords()

    def variants(self, batch: int) -> int:
        shape = self._shape
        share_read = 1 - (1 - shape["top_k"] / shape["global_experts"]) ** batch
        return min(MAX_VARIANTS, math.ceil(self._machine.bytes_to_flush_cache / (self._bytes * share_read)))

    def routings(self, batch: int, *, is_quick: bool) -> int:
        for_verdict = 4 if batch <= 512 else 2
        return min(for_verdict, math.ceil(EXPERT_DRAWS / self._shape["experts"])) if is_quick else for_verdict

    def run(self, batch: int, config: Config, variant: int = 0) -> Tensor:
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

    def error(self, batch: int, config: Config) -> float:
        return distance(self.run(batch, config), self._expected[:batch])

    @cached_property
    def _expected(self) -> Tensor:
        """The first variant's output in float32. Tokens do not affect each other, so it serves every batch size."""
        shares, chosen = self._routing(0)
        tokens = self._rounded(self._tokens.float())
        output = torch.zeros_like(tokens)
        for expert in range(self._shape["experts"]):
            rows, slots = torch.where(chosen == expert)
            inner = tokens[rows] @ self._up.exact(expert).T
            if self._shape["gated"]:
                gate, up = inner.chunk(2, dim=-1)
                inner = torch.nn.functional.silu(gate) * up
            else:
                inner = inner.relu().square()
            result = inner @ self._down.exact(expert).T
            output.index_add_(0, rows, result * shares[rows, slots, None])
        return output

    def _keywords(self) -> dict[str, Any]:
        shape, options = self._shape, dict[str, Any](flags(self._shape))
        if self._up.scales is not None:
            options.update(w1_scale=self._up.scales, w2_scale=self._down.scales)
        if shape["precision"] == "fp8":
            options.update(a1_scale=self._static_scale, a2_scale=self._static_scale)
        if shape["precision"] == "fp8-channel":
            options.update(per_channel_quant=True)
        if shape["precision"] == "int8" and "per_out_ch_quant" in inspect.signature(self._forward).parameters:
            options.update(per_out_ch_quant=True)
        if shape["block_shape"]:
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
        return torch.full((1,), MAX_ACTIVATION / FP8_MAX, device=self._machine.device)

    def _draw_routing(self, variant: int) -> tuple[Tensor, Tensor]:
        scores = self._machine.normal(len(self._tokens), self._shape["global_experts"], seed=variant)
        # Under expert parallelism, even a batch of one must give the check some work.
        if variant == 0 and self._machine.has_values:
            scores[0, 0] = scores[0].max() + 0.1
        best, chosen = scores.topk(self._shape["top_k"])
        return best.softmax(-1), chosen.int()

    def _rounded(self, x: Tensor) -> Tensor:
        """Tokens as the kernel receives them."""
        if not self._is_fp8:
            return x
        rounded, scale = self._quantized(x)
        return scaled(rounded, scale.expand(len(x), -1), (1, x.size(-1) // scale.size(-1)))

    def _quantized(self, x: Tensor) -> tuple[Tensor, Tensor]:
        group = self._shape["block_shape"][1] if self._shape["block_shape"] else None
        return quantize(x, self._static_scale if self._shape["precision"] == "fp8" else None, group)
