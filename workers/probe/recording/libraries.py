"""vLLM's libraries: slow ones are imported early, and those that are not installed get stubs."""

import builtins
import dis
import importlib
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from workers.probe.recording.extensions import CompiledOp

PRELOADED = (
    *("torch._inductor.pattern_matcher", "torch._inductor.utils"),  # these must not see a GPU
    *("aiohttp", "cv2", "fastapi", "huggingface_hub._snapshot_download", "openai", "openai.types.responses", "pandas"),
    *("opentelemetry.exporter.otlp.proto.grpc.trace_exporter", "prometheus_client", "requests", "scipy.signal"),
    *(f"transformers.models.auto.{kind}_auto" for kind in ("image_processing", "modeling", "processing")),
    *("torch.utils.cpp_extension", "triton.experimental.gluon", "xgrammar"),
)
"""They take most of the time to import vLLM, and are the same for both sides and every GPU."""
STUBBED = (
    *("aiter", "cuda", "cutlass", "deep_gemm", "flash_attn", "flashinfer", "quack", "ray", "tilelang", "torchaudio"),
    *("torchvision", "triton_kernels", "vllm.third_party", "vllm.vllm_flash_attn"),
    *("lm_eval", "matplotlib", "multiprocess", "tabulate"),  # tests and scripts import these
)


class _Anything(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Stub

    def __getitem__(cls, _: object) -> Any:
        return Stub

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __rfloordiv__ = __getitem__

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        CompiledOp.calls += 1
        return Stub if cls is Stub else super().__call__(*args, **kwargs)


class Stub(metaclass=_Anything):
    """It serves as a module, a base class, a decorator, a type and a constant."""


def preload() -> None:
    for name in PRELOADED:
        with suppress(Exception):  # this commit may not need it
            importlib.import_module(name)


def install(root: Path) -> None:
    """Without a stub, one import would stop a whole file of tests."""
    real_import = builtins.__import__

    def import_or_stub(name: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return real_import(name, *args, **kwargs)
        except ModuleNotFoundError as error:
            caller = sys._getframe(1)
            is_stubbed = any(f"{error.name}.".startswith(f"{each}.") for each in STUBBED) and name.startswith(STUBBED)
            file = caller.f_code.co_filename
            # vLLM's vision models import transformers' image processors, and those import torchvision.
            if is_stubbed and (file.startswith(str(root)) or "/transformers/" in file) and not _has_handler(caller):
                return Stub
            raise

    vars(builtins).update(__import__=import_or_stub)


def _has_handler(frame: FrameType) -> bool:
    """Code that expects a library to be missing often falls back to Triton."""
    entries = getattr(dis.Bytecode(frame.f_code), "exception_entries", ())
    return any(entry.start <= frame.f_lasti < entry.end for entry in entries)
