"""A fake GPU: tensors without values, and a Triton driver that only names a target."""

from collections.abc import Callable
from typing import Any

import torch
import triton
from torch import Tensor
from triton.backends.compiler import GPUTarget

from workers.probe import compiled_ops
from workers.probe.drivers import Device, always, torch_answers
from workers.probe.machine import Machine


class _OnCuda(Tensor):
    """Launchers turn TMA off, silently, for weights that are not on a GPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    device = torch.device("cuda", 0)


class OfflineMachine(Machine):
    has_values = False

    def __init__(self, device: Device) -> None:
        self.device, self.half = torch.device("meta"), torch.bfloat16
        self.fp8 = torch.float8_e4m3fnuz if (device["gfx"] or "").startswith("gfx94") else torch.float8_e4m3fn
        self._has_deep_gemm = (device["sm"] or 0) // 10 in (9, 10)
        for gpus in (torch.cuda, torch.xpu):
            vars(gpus).update(torch_answers(device))
        triton.runtime.driver.set_active(_Driver(device))

    def normal(self, *size: int, seed: int | None = None) -> Tensor:
        return torch.empty(size, device=self.device)

    def rotating(self, *weights: Tensor) -> list[tuple[Tensor, ...]]:
        return [tuple(Tensor._make_subclass(_OnCuda, weight) for weight in weights)]

    def compiled_ops(self) -> dict[str, Callable[..., Any]]:
        def quantize(x: Tensor, scale: Tensor | None, group: int) -> tuple[Tensor, Tensor]:
            return x.new_empty(x.shape, dtype=self.fp8), self.normal(
                len(x), x.size(1) // group
            ) if scale is None else scale

        def activate_and_quantize(x: Tensor, group_size: int, **_: object) -> tuple[Tensor, Tensor]:
            return quantize(x.chunk(2, -1)[0], None, group_size)

        return compiled_ops.supply(align=lambda *_, **__: None, quantize=quantize) | {
            "is_deep_gemm_e8m0_used": always(self._has_deep_gemm),  # as in vLLM's own image
            "vllm._custom_ops.cutlass_scaled_mm_supports_block_fp8": lambda sm: sm >= 90,
            "vllm._custom_ops.silu_and_mul_per_block_quant": activate_and_quantize,
            "vllm._custom_ops.moe_sum": always(None),  # a server passes more arguments under expert parallelism
        }


class _Driver:
    def __init__(self, device: Device) -> None:
        gfx = device["gfx"]
        self._target = (
            GPUTarget("hip", gfx, 64 if gfx.startswith("gfx9") else 32) if gfx else GPUTarget("cuda", device["sm"], 32)
        )

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int) -> int:
        return 0
