"""Questions for the commit's table loader. None needs torch."""

import inspect
from collections.abc import Callable
from typing import Any, TypedDict

from workers.probe.commit import Commit
from workers.probe.observing import observe

PACKAGE = "vllm.model_executor.layers.fused_moe"
KERNELS = f"{PACKAGE}.fused_moe"


class Name(TypedDict):
    experts: int
    width: int
    dtype: str | None
    block_shape: list[int] | None
    down: bool


class Shape(TypedDict):
    experts: int
    """On this GPU."""
    global_experts: int
    width: int
    hidden: int
    top_k: int
    gated: bool
    scales: str | None
    """For fp8: "tensor", "channel" or "block"."""
    block_shape: list[int] | None


def dtype_names(commit: Commit) -> list[str | None]:
    """Every dtype that the commit can put in a file name."""
    import torch

    name_dtype = _dtype_namer(commit)
    flags = [{flag: True} for flag in inspect.signature(name_dtype).parameters if flag.startswith("use_")]
    dtypes = torch.bfloat16, torch.float16, torch.float32
    return list(dict.fromkeys(name_dtype(dtype=dtype, **flag) for flag in ({}, *flags) for dtype in dtypes))


def lookup(commit: Commit, name: Name) -> dict[str, Any]:
    """Runs the loader for what a file name means, and tells which files it sought and whether it could read them."""
    load = commit.find(f"{KERNELS}:get_moe_configs")
    block_n, block_k = name["block_shape"] or (0, 0)
    offered = {"block_n": block_n, "block_k": block_k, "down_moe": name["down"]}
    arguments = {key: value for key, value in offered.items() if key in inspect.signature(load).parameters}
    return observe(commit, lambda: inspect.unwrap(load)(name["experts"], name["width"], name["dtype"], **arguments))


def resolve(commit: Commit, shape: Shape, batches: list[int]) -> list[dict[str, Any]]:
    """The config that the commit would launch at each batch size."""
    import torch

    choose = commit.find(f"{KERNELS}:try_get_optimal_moe_config")
    dtype = _dtype_namer(commit)(dtype=torch.bfloat16, use_fp8_w8a8=shape["scales"] is not None)
    up, down = weight_shapes(shape)
    block = {"block_shape": shape["block_shape"]} if shape["block_shape"] else {}
    return [choose(up, down, shape["top_k"], dtype, batch, **block) for batch in batches]


def weight_shapes(shape: Shape) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    experts, width, hidden = shape["experts"], shape["width"], shape["hidden"]
    return (experts, width * (2 if shape["gated"] else 1), hidden), (experts, hidden, width)


def _dtype_namer(commit: Commit) -> Callable[..., str | None]:
    namer: Callable[..., str | None] = commit.find(
        f"{PACKAGE}.config:_get_config_dtype_str", f"{KERNELS}:get_config_dtype_str"
    )
    return namer
