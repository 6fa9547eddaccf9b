"""Torch versions of the compiled ops that run around vLLM's Triton kernels. They are never timed."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from workers.probe.layer import NotTriton

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0


def quantize(x: Tensor, scale: Tensor | None = None, group: int | None = None) -> tuple[Tensor, Tensor]:
    """To fp8, by the given scale, or else by one scale for each `group` values of a row."""
    groups = x.float().unflatten(-1, (-1, group or x.size(-1)))
    if scale is None:
        scale = groups.abs().amax(-1).clamp(min=1e-10) / FP8_MAX
    return (groups / scale.unsqueeze(-1)).clamp(-FP8_MAX, FP8_MAX).flatten(-2).to(FP8), scale


def align(
    topk_ids: Tensor,
    experts: int,
    block: int,
    sorted_ids: Tensor,
    block_experts: Tensor,
    padded_total: Tensor,
    expert_map: Tensor | None = None,
    scatter_index: None = None,
) -> None:
    """Sorts tokens by expert, and pads each expert's share to whole blocks."""
    chosen = topk_ids.flatten().long()
    chosen, tokens = (chosen if expert_map is None else expert_map[chosen].long()).sort(stable=True)
    if expert_map is not None:
        chosen, tokens = chosen[chosen >= 0], tokens[chosen >= 0]
    counts = torch.zeros(experts, dtype=torch.long, device=chosen.device).index_add_(0, chosen, torch.ones_like(chosen))
    padding = -counts % block
    places = torch.arange(len(chosen), device=chosen.device) + (padding.cumsum(0) - padding)[chosen]
    sorted_ids.fill_(topk_ids.numel())[places] = tokens.int()
    ends = (counts + padding).cumsum(0)
    block_starts = torch.arange(len(block_experts), device=chosen.device) * block
    block_experts.copy_(torch.searchsorted(ends, block_starts, right=True) % experts)
    padded_total.copy_(ends[-1:])


def silu_and_mul(out: Tensor, x: Tensor) -> None:
    gate, up = x.chunk(2, dim=-1)
    torch.mul(torch.nn.functional.silu(gate), up, out=out)


def _not_triton(*_: object, **__: object) -> None:
    raise NotTriton("vLLM calls a CUDA kernel here")


def supply(
    align: Callable[..., None] = align, quantize: Callable[..., Any] = quantize
) -> dict[str, Callable[..., Any]]:
    torch.ops._C.silu_and_mul = silu_and_mul  # type: ignore[attr-defined]
    return {
        "vllm._custom_ops.moe_align_block_size": align,
        "sgl_moe_align_block_size": align,
        "moe_align_block_size_triton": align,
        "vllm._custom_ops.moe_wna16_gemm": _not_triton,
        "vllm._custom_ops.moe_sum": lambda x, out: torch.sum(x, dim=1, out=out),
        "scaled_fp8_quant": lambda x, scale=None, **_: quantize(x, scale, x.size(-1)),
        "per_token_group_quant_fp8": lambda x, group, **_: quantize(x, None, group),
    }
