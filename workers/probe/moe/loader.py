"""Questions for the commit's table loader. None needs torch."""

import inspect
from typing import Any, TypedDict

from workers.probe.commit import Commit
from workers.probe.observing import observe

PACKAGE = "vllm.model_executor.layers.fused_moe"
KERNELS = f"{PACKAGE}.fused_moe"
DTYPE_NAMERS = (f"{PACKAGE}.config:_get_config_dtype_str", f"{KERNELS}:get_config_dtype_str")
FLYDSL_LOADER = f"{PACKAGE}.fused_flydsl_moe:try_get_optimal_config"
FLAGS = {"fp8": "use_fp8_w8a8", "int8": "use_int8_w8a16", "int4": "use_int4_w4a16"}


class Name(TypedDict):
    experts: int
    width: int
    dtype: str | None
    block_shape: list[int] | None
    down: bool
    backend: str | None


class Shape(TypedDict):
    experts: int
    """On this GPU."""
    global_experts: int
    width: int
    hidden: int
    top_k: int
    gated: bool
    precision: str
    block_shape: list[int] | None
    """For int4, 0 and the group size."""


def dtype_names(commit: Commit) -> list[str | None] | None:
    import torch

    if not any(map(commit.has, DTYPE_NAMERS)):  # the earliest loaders were given the name by their callers
        return None
    name_dtype = commit.find(*DTYPE_NAMERS)
    flags = [{flag: True} for flag in inspect.signature(name_dtype).parameters if flag.startswith("use_")]
    dtypes = torch.bfloat16, torch.float16, torch.float32
    return list(dict.fromkeys(name_dtype(dtype=dtype, **flag) for flag in ({}, *flags) for dtype in dtypes))


def lookup(commit: Commit, name: Name) -> dict[str, Any]:
    load = commit.find(FLYDSL_LOADER if name["backend"] == "flydsl" else f"{KERNELS}:get_moe_configs")
    block_n, block_k = name["block_shape"] or (0, 0)
    offered = {"dtype": name["dtype"], "block_n": block_n, "block_k": block_k, "down_moe": name["down"]}
    arguments = {key: value for key, value in offered.items() if key in inspect.signature(load).parameters}
    return observe(commit, lambda: inspect.unwrap(load)(name["experts"], name["width"], **arguments))


def resolve(commit: Commit, shape: Shape, batches: list[int]) -> list[dict[str, Any]]:
    import torch

    choose = commit.find(f"{KERNELS}:try_get_optimal_moe_config")
    dtype = commit.find(*DTYPE_NAMERS)(dtype=torch.bfloat16, **flags(shape))
    up, down = weight_shapes(shape)
    block = {"block_shape": shape["block_shape"]} if shape["block_shape"] else {}
    return [choose(up, down, shape["top_k"], dtype, batch, **block) for batch in batches]


def weight_shapes(shape: Shape) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    experts, width, hidden = shape["experts"], shape["width"], shape["hidden"]
    packed = 2 if shape["precision"] == "int4" else 1
    return (experts, width * (2 if shape["gated"] else 1), hidden // packed), (experts, hidden, width // packed)


def flags(shape: Shape) -> dict[str, bool]:
    """The arguments by which the commit's functions are told of a precision."""
    flag = FLAGS.get(shape["precision"].partition("-")[0])
    return {flag: True} if flag else {}
