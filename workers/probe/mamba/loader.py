"""Questions for the commit's loader of mamba tables. None needs torch."""

import inspect
from typing import Any, TypedDict

from workers.probe.commit import Commit
from workers.probe.observing import observe

KERNELS = "vllm.model_executor.layers.mamba.ops.mamba_ssm"


class Name(TypedDict):
    headdim: int
    dstate: int
    dtype: str


class Shape(Name):
    heads: int


def dtype_names(commit: Commit) -> list[str]:
    """The launcher passes on the name of the state's own type."""
    return ["float16", "bfloat16", "float32"]


def lookup(commit: Commit, name: Name) -> dict[str, Any]:
    load = inspect.unwrap(commit.find(f"{KERNELS}:get_ssm_configs"))
    return observe(commit, lambda: load(name["headdim"], name["dstate"], name["dtype"]))


def resolve(commit: Commit, shape: Shape, batches: list[int]) -> list[dict[str, Any]]:
    choose, heads = commit.find(f"{KERNELS}:try_get_optimal_ssm_config"), shape["heads"]
    is_blackwell = (commit.device["sm"] or 0) // 10 == 10
    chosen = (
        choose(shape["headdim"], shape["dstate"], key // heads, heads, shape["dtype"], is_blackwell) for key in batches
    )
    return [{"BLOCK_SIZE_M": tile, "num_warps": warps} for tile, warps in chosen]
