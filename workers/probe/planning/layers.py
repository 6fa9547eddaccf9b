"""Those layers of a built model that a table may serve, in the sizes that one GPU holds."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import torch

from workers.probe.isolating import Facts
from workers.probe.planning.building import FAILURE
from workers.probe.protocol import describe

FP8 = (torch.float8_e4m3fn, torch.float8_e4m3fnuz)
WITHOUT_TABLES = re.compile(r"\.layers\.attention\.|Norm\w*$")
"""These often need a real GPU, and hold no layer that reads a table."""
# By the commit's flags for a layer's number format. Its Triton kernel serves these, and unquantised weights.
PRECISIONS = {"use_fp8_w8a8": "fp8", "use_int8_w8a16": "int8", "use_int4_w4a16": "int4", "use_int8_w8a8": None}


def layers_of(model: torch.nn.Module) -> Facts:
    layers: dict[str, Facts] = {}
    failures: dict[str, str] = {}
    for path, module in model.named_modules():
        name = re.split(r"\.\d+\.", path)[-1].removesuffix(".routed_experts") or type(module).__name__
        try:
            if FAILURE in vars(module):
                if not WITHOUT_TABLES.search(f"{type(module).__module__}.{type(module).__name__}"):
                    failures.setdefault(name, vars(module)[FAILURE])
                continue
            for layer in (*_experts(module), *_block_gemm(module), *_state_update(module)):
                layers.setdefault(repr((name, layer)), {"name": name, **layer})
        except Exception as error:
            failures.setdefault(name, describe(error))
    return {"layers": list(layers.values()), "failures": failures}


def _experts(layer: Any) -> Iterator[Facts]:
    if not (hasattr(layer, "moe_config") and any(name.startswith("w2_") for name in layer._parameters)):
        return
    config, method = layer.moe_config, layer.quant_method
    scales = method.get_fused_moe_quant_config(layer)
    backend = getattr(method, "experts_cls", None)
    is_triton = backend is None or "TritonExperts" in [each.__name__ for each in backend.__mro__]
    flag = next((flag for flag in PRECISIONS if getattr(scales, flag, False)), None)
    is_plain = scales.quant_dtype is None and scales.weight_quant_dtype is None
    precision = PRECISIONS[flag] if flag else "bf16" if is_plain else None
    if precision == "fp8":
        precision = "fp8-block" if scales.block_shape else "fp8-channel" if scales.per_act_token_quant else "fp8"

    def size(name: str) -> int:
        """Another backend's padding does not apply where Triton serves the layer."""
        return int((not is_triton and getattr(config, f"{name}_unpadded", None)) or getattr(config, name))

    yield {
        "family": "moe",
        "experts": config.num_local_experts,
        "width": size("intermediate_size_per_partition"),
        "hidden": size("hidden_dim"),
        "top_k": config.experts_per_token,
        "gated": config.is_act_and_mul,
        "dtype": scales.config_name(config.in_dtype),
        "block_shape": scales.block_shape,
        "precision": precision,
        "reads_table": bool(flag or is_plain or (backend and is_triton)),
        "backends": [re.sub("Experts.*", "", backend.__name__)] if backend and not is_triton else [],
    }


def _block_gemm(layer: Any) -> Iterator[Facts]:
    weight, block = layer._parameters.get("weight"), getattr(layer, "weight_block_size", None)
    is_weight_only = "A16" in type(getattr(layer, "scheme", None)).__name__
    has_other_kernel = is_weight_only or getattr(layer, "is_bmm", False)
    is_fp8 = weight is not None and weight.numel() and weight.dtype in FP8  # a config may give a layer no size
    if is_fp8 and block and min(block) > 1 and not has_other_kernel:
        yield {"family": "gemm", "outputs": weight.size(0), "inputs": weight.size(1), "block_shape": list(block)}


def _state_update(layer: Any) -> Iterator[Facts]:
    modules = (vars(sys.modules[kind.__module__]) for kind in type(layer).__mro__)
    if hasattr(layer, "get_state_shape") and any("selective_state_update" in names for names in modules):
        headdim, dstate = layer.get_state_shape()[1][-2:]
        dtype = str(layer.get_state_dtype()[1]).removeprefix("torch.")
        settings = getattr(sys.modules["vllm.config"].get_current_vllm_config(), "mamba_config", None)
        backends = [settings.backend.name] if settings and settings.backend.name != "TRITON" else []
        yield {"family": "mamba", "headdim": headdim, "dstate": dstate, "dtype": dtype, "backends": backends}
