"""What a build of vLLM would add to its Python files. Compiled ops do nothing, which suits those with an `out`."""

import re
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from workers.probe.drivers import always

VERSION = "0.99.0"
BUILT_MODULE = re.compile(r"vllm\.(_version|_(\w+_)?C(_stable_libtorch)?|vllm_flash_attn\._vllm_fa[23]_C)")
NAMESPACES = ("_C", "_moe_C", "_rocm_C", "_C_cache_ops", "_C_cuda_utils", "_vllm_fa2_C", "_vllm_fa3_C")
PLATFORMS = {"cuda": "vllm.platforms.cuda.NonNvmlCudaPlatform", "rocm": "vllm.platforms.rocm.RocmPlatform"}


class CompiledOp:
    calls = 0
    """Of all ops. What follows a call may have gone wrong for want of its result."""

    def __init__(self, name: str, shared_bytes: Callable[[], int]) -> None:
        self.__name__, self._shared_bytes = name, shared_bytes

    def __getattr__(self, overload: str) -> "CompiledOp":
        if overload.startswith("_"):
            raise AttributeError(overload)
        return self

    def __call__(self, *args: Any, **_: Any) -> Any:
        if "support" in self.__name__:  # vLLM then falls back to Triton
            return False
        if "shared_memory" in self.__name__:
            return self._shared_bytes()
        if self.__name__.endswith("view_from_cpu_tensor"):
            return args[0].to("cuda")
        CompiledOp.calls += 1
        return args[0] if args else None  # the best guess, for one that returns its result


class _Namespace(ModuleType):
    shared_bytes: Callable[[], int]

    def __getattr__(self, name: str) -> CompiledOp:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, op := CompiledOp(name, self.shared_bytes))
        return op


class _BuiltModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if BUILT_MODULE.fullmatch(name) else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__version__=VERSION, __version_tuple__=tuple(map(int, VERSION.split("."))))


def install(platform: str, shared_bytes: Callable[[], int], folder: Path) -> None:
    sys.meta_path.insert(0, _BuiltModules())
    for name in NAMESPACES:
        setattr(torch.ops, name, namespace := _Namespace(name))
        namespace.shared_bytes = shared_bytes
    register = torch.library.register_fake

    def register_fake(op: Any, function: Any = None, **options: Any) -> Any:
        if str(op).partition("::")[0] in NAMESPACES:
            return function or (lambda decorated: decorated)
        return register(op, function, **options)

    vars(torch.library).update(register_fake=register_fake, opcheck=always({}))
    # vLLM finds its version and its platform in the metadata of installed packages.
    (metadata := folder / f"vllm-{VERSION}.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: vllm\nVersion: {VERSION}\n")
    (metadata / "entry_points.txt").write_text(f"[vllm.platform_plugins]\nfake = {__name__}:{platform}\n")
    sys.path.insert(0, str(folder))


cuda, rocm = always(PLATFORMS["cuda"]), always(PLATFORMS["rocm"])
