"""A fake GPU, as torch and Triton see it."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any, Self

import torch
import triton
from torch.testing._internal.distributed.fake_pg import FakeStore
from triton.backends.compiler import GPUTarget

from workers.probe.drivers import Device, always, libraries

MIB = 1024**2
DO_NOTHING = (
    *("init", "_lazy_init", "set_device", "set_device_index", "set_stream", "set_sync_debug_mode", "synchronize"),
    *("empty_cache", "empty_host_cache", "reset_peak_memory_stats", "manual_seed", "manual_seed_all", "_sleep"),
)
GIVE_ZERO = (
    *("current_device", "current_device_index", "get_sync_debug_mode"),
    *("memory_allocated", "memory_reserved", "max_memory_allocated"),
)


class Gpu(Device):
    shared_bytes: int
    warp_size: int
    multiprocessors: int
    memory_bytes: int


class Inert:
    """A stream, an event or a CUDA graph. Every method succeeds at once."""

    cuda_stream = 0
    device = torch.device("cuda", 0)

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("_"):
            raise AttributeError(name)
        return always(Inert() if name == "record_event" else 1.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def target_of(gpu: Gpu) -> Any:
    return GPUTarget("hip" if gpu["gfx"] else "cuda", gpu["gfx"] or gpu["sm"], gpu["warp_size"])


def install(platform: str, current: Callable[[], Gpu]) -> None:
    """`current` is called only for what differs between the GPUs of one platform."""
    version: Any = torch.version
    version.cuda, version.hip = (None, "7.0.0") if platform == "rocm" else ("13.0", None)
    answers: dict[str, object] = {
        **dict.fromkeys(DO_NOTHING, always(None)),
        **dict.fromkeys(GIVE_ZERO, always(0)),
        **dict.fromkeys(("is_available", "is_initialized", "_is_compiled", "is_bf16_supported"), always(True)),
        **dict.fromkeys(("device_count", "_device_count_nvml", "_device_count_amdsmi"), always(1)),
        **dict.fromkeys(("Stream", "Event", "CUDAGraph", "device", "device_index"), Inert),
        **dict.fromkeys(("current_stream", "default_stream"), always(Inert())),
        **dict.fromkeys(("stream", "graph"), lambda *_, **__: nullcontext()),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), lambda *_: (current()["memory_bytes"],) * 2),
        "is_current_stream_capturing": always(False),
        "current_accelerator": always(torch.device("cuda")),
        "get_allocator_backend": always("native"),
        "memory_stats": always({}),
        "get_device_name": lambda *_, **__: current()["name"],
        "get_device_capability": lambda *_, **__: _capability(current()),
        "get_device_properties": lambda *_, **__: _properties(current()),
    }
    for module in (torch.cuda, torch.cuda.memory, torch.accelerator):
        vars(module).update({name: answer for name, answer in answers.items() if hasattr(module, name)})
    vars(torch.cuda).update(_get_device_properties=answers["get_device_properties"])  # for code that imported it early
    vars(torch.backends.cuda).update(preferred_blas_library=always(None))
    vars(torch).update(Event=Inert, Stream=Inert)
    _fake_process_groups()
    triton.runtime.driver.set_active(_Driver(current))
    if platform == "rocm":
        sys.modules["amdsmi"] = _AmdSmi(current)


def _fake_process_groups() -> None:
    """One rank, which talks to nobody."""
    start, add = torch.distributed.init_process_group, torch.distributed.new_group
    vars(torch.distributed).update(
        init_process_group=lambda *_, **__: start("fake", store=FakeStore(), rank=0, world_size=1),
        new_group=lambda ranks=None, *_, **__: add(ranks, backend="fake"),
    )


def _capability(gpu: Gpu) -> tuple[int, int]:
    return divmod(gpu["sm"] or int(str(gpu["gfx"])[3:-1]), 10)


def _properties(gpu: Gpu) -> SimpleNamespace:
    major, minor = _capability(gpu)
    return SimpleNamespace(
        name=gpu["name"],
        major=major,
        minor=minor,
        gcnArchName=gpu["gfx"] or gpu["name"],
        is_integrated=gpu["integrated"],
        total_memory=gpu["memory_bytes"],
        multi_processor_count=gpu["multiprocessors"],
        warp_size=gpu["warp_size"],
        shared_memory_per_block=gpu["shared_bytes"] if gpu["gfx"] else 48 * 1024,
        shared_memory_per_block_optin=gpu["shared_bytes"],
        shared_memory_per_multiprocessor=gpu["shared_bytes"] + (0 if gpu["gfx"] else 1024),
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        L2_cache_size=32 * MIB,
    )


class _AmdSmi(ModuleType):
    AmdSmiException = OSError

    def __init__(self, current: Callable[[], Gpu]) -> None:
        super().__init__("amdsmi")
        self._current = current

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*args: object) -> Any:
            if name == "amdsmi_get_gpu_memory_total":
                return self._current()["memory_bytes"]
            answer: Any = libraries(self._current())[name]
            return answer(*args)

        if name.startswith("_"):
            raise AttributeError(name)
        return Inert() if name.startswith("AmdSmi") else call  # type: ignore[return-value]


class _Driver:
    def __init__(self, current: Callable[[], Gpu]) -> None:
        self._current, self.utils = current, self

    get_current_device = get_current_stream = always(0)
    get_active_torch_device = always(torch.device("cuda", 0))

    def get_current_target(self) -> Any:
        return target_of(self._current())

    def get_device_properties(self, _device: int) -> dict[str, int]:
        gpu = self._current()
        return {
            "max_shared_mem": gpu["shared_bytes"],
            "multiprocessor_count": gpu["multiprocessors"],
            "warpSize": gpu["warp_size"],
            "max_num_regs": 65536,
        }
