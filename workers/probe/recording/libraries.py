"""Stubs for GPU libraries that are not installed. One import of them would stop a whole file of tests."""

import builtins
import dis
import sys
from pathlib import Path
from types import FrameType
from typing import Any

from workers.probe.recording.extensions import CompiledOp

STUBBED = (
    *("aiter", "cuda", "cutlass", "deep_gemm", "flash_attn", "flashinfer", "quack", "ray", "tilelang", "torchaudio"),
    *("torchvision", "triton_kernels", "vllm.third_party", "vllm.vllm_flash_attn"),
)


class _Anything(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Stub

    def __getitem__(cls, _: object) -> Any:
        return Stub

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        CompiledOp.calls += 1
        return Stub if cls is Stub else super().__call__(*args, **kwargs)


class Stub(metaclass=_Anything):
    """It serves as a module, a base class, a decorator and a type."""


def install(root: Path) -> None:
    real_import = builtins.__import__

    def import_or_stub(name: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return real_import(name, *args, **kwargs)
        except ModuleNotFoundError as error:
            caller = sys._getframe(1)
            is_stubbed = any(f"{error.name}.".startswith(f"{each}.") for each in STUBBED) and name.startswith(STUBBED)
            if is_stubbed and caller.f_code.co_filename.startswith(str(root)) and not _has_handler(caller):
                return Stub
            raise

    vars(builtins).update(__import__=import_or_stub)


def _has_handler(frame: FrameType) -> bool:
    """Code that expects a library to be missing often falls back to Triton."""
    entries = getattr(dis.Bytecode(frame.f_code), "exception_entries", ())
    return any(entry.start <= frame.f_lasti < entry.end for entry in entries)
