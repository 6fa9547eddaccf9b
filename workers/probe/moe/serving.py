"""The MoE layer as a server runs it: through the commit's class of Triton experts."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from workers.probe.commit import Commit
from workers.probe.layer import Config
from workers.probe.machine import Machine
from workers.probe.moe.layer import MoeLayer
from workers.probe.moe.loader import KERNELS, PACKAGE, Shape

EXPERTS = (f"{PACKAGE}.experts.triton_moe:TritonExperts", f"{KERNELS}:TritonExperts")
GROUP_QUANTISED_EXPERTS = f"{PACKAGE}.oracle.int_wna16:TritonWNA16Experts"
"""Until vLLM chose this class there, it served such weights through `fused_experts`."""
QUANT_CONFIGS = {"fp8": "fp8_w8a8", "int8": "int8_w8a16", "int4": "int4_w4a16"}


def served_layer(commit: Commit, machine: Machine, shape: Shape, max_tokens: int) -> MoeLayer:
    is_functional = _has_groups(shape) and not commit.has(GROUP_QUANTISED_EXPERTS)
    return (MoeLayer if is_functional else ServedLayer)(commit, machine, shape, max_tokens)


class ServedLayer(MoeLayer):
    def __init__(self, commit: Commit, machine: Machine, shape: Shape, max_tokens: int) -> None:
        super().__init__(commit, machine, shape, max_tokens)
        if scheme := QUANT_CONFIGS.get(shape["precision"].partition("-")[0]):
            make = commit.find(f"{PACKAGE}.config:{scheme}_moe_quant_config")
            per_token = shape["precision"] == "fp8-channel"
            quant_config = _call(make, w1_zp=None, w2_zp=None, per_act_token_quant=per_token, **self._options)
        else:
            quant_config = commit.find(f"{PACKAGE}.config:FUSED_MOE_UNQUANTIZED_CONFIG")
        experts = commit.find(GROUP_QUANTISED_EXPERTS) if _has_groups(shape) else commit.find(*EXPERTS)
        self._deployment, self._inputs = _FakeDeployment(), cache(self._prepare_inputs)
        with self._deployment.in_use():
            self._experts = _call(experts, moe_config=self._deployment, quant_config=quant_config)
        activations = f"{PACKAGE}.activation:MoEActivation"
        self._activation = commit.find(activations)("silu") if commit.has(activations) else "silu"

    def run(self, batch: int, config: Config, variant: int = 0) -> Tensor:
        shape, (tokens, scale) = self._shape, self._inputs(batch)
        (up, down), (shares, chosen) = self._copies[variant % len(self._copies)], self._routing(variant)
        output = torch.empty_like(self._tokens[:batch])
        workspaces = output.new_empty(2, batch * shape["top_k"] * max(2 * shape["width"], shape["hidden"]))
        with self._configured(batch, config), self._deployment.in_use():
            _call(
                self._experts.apply,
                output=output,
                hidden_states=tokens,
                w1=up,
                w2=down,
                topk_weights=shares[:batch],
                topk_ids=chosen[:batch],
                activation=self._activation,
                global_num_experts=shape["global_experts"],
                expert_map=self._options.get("expert_map"),
                a1q_scale=scale,
                a2_scale=self._options.get("a2_scale"),
                workspace13=workspaces[0],
                workspace2=workspaces[1],
                expert_tokens_meta=None,
                apply_router_weight_on_input=False,
            )
        return output

    def _configured(self, batch: int, config: Config) -> AbstractContextManager[object]:
        overridden: AbstractContextManager[object] = self._override(config)
        return overridden

    def _prepare_inputs(self, batch: int) -> tuple[Tensor, Tensor | None]:
        """A server quantises the tokens before it calls the experts."""
        if not self._is_fp8:
            return self._tokens[:batch], None
        tokens, scale = self._quantized(self._tokens[:batch])
        return tokens.view(self._machine.fp8), scale


class _FakeDeployment:
    """Every option is None."""

    _last_read = ""

    def __getattr__(self, name: str) -> None:
        self._last_read = name

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Code that fails after it read an option may only need a real value."""
        self._last_read = ""
        try:
            yield
        except Exception as error:
            if self._last_read:
                raise NotImplementedError(f"moe_config.{self._last_read} needs a real deployment") from error
            raise


def _has_groups(shape: Shape) -> bool:
    return shape["block_shape"] is not None and shape["block_shape"][0] == 0


def _call(function: Callable[..., Any], **offered: Any) -> Any:
    """With those of the arguments that it takes at this commit."""
    taken = inspect.signature(function).parameters
    return function(**{key: value for key, value in offered.items() if key in taken})
