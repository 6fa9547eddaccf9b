"""Compiles Triton's IR for any GPU. No commit's code runs in this sandbox, so all pull requests share its answers."""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, Field

from config_tables.hardware.fakes import OLD_GPU
from config_tables.hardware.gpus import Device
from workers.core.memo import Memo
from workers.runtime.probing import PACKAGE, ProbeError
from workers.runtime.sandbox import CORES, Sandbox
from workers.runtime.tritons import Triton, triton_probe

KERNELS_PER_REQUEST = min(16 * CORES, 128)
COMPILE_S = 3600
TENSOR_MEMORY_COLUMNS = 512
MAX_TEXT_BYTES = 16 * 1024**2
Detail = Literal["assembly", "registers", "memory"]
"""Each includes the next. `memory` is far quicker, and says only whether a program compiles and fits."""


class Needs(BaseModel):
    """What the compiler makes of a kernel, or of several together."""

    shared_bytes: int = 0
    tensor_columns: int = 0
    registers: int = 0
    spilled_bytes: int = 0
    """For each thread."""
    async_copies: int = 0
    matrix_instructions: int = 0
    digest: str = ""
    """Of its instructions. It is empty if they were not generated."""
    assembly: str = Field("", repr=False)
    """Compressed."""
    error: str | None = None
    is_repeatable: bool = True

    @classmethod
    def of_all(cls, kernels: Sequence[Self]) -> Self:
        sizes = ("shared_bytes", "tensor_columns", "registers", "spilled_bytes")
        largest = {size: max((getattr(kernel, size) for kernel in kernels), default=0) for size in sizes}
        return next((kernel for kernel in kernels if kernel.error), None) or cls(**largest)

    def fits(self, gpu: Device) -> bool:
        has_room = self.shared_bytes <= (gpu.shared_bytes or self.shared_bytes)
        return not self.error and has_room and self.tensor_columns <= TENSOR_MEMORY_COLUMNS


class Program(BaseModel):
    """One specialisation of a kernel, as Triton's front end gives it."""

    ir: str = Field("", repr=False)
    """Compressed."""
    language: Literal["ttir", "ttgir"] = "ttir"
    options: dict[str, bool | int | Annotated[str, Field(pattern=r"^[\w,=-]*$")]] = {}
    error: str | None = None
    """The front end raised this, so there is no IR."""
    is_repeatable: bool = True
    calls: list[tuple[str, int]] = []
    """The way to the error: each function, and the line counted from its `def`."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.ir, self.language, sorted(self.options.items()))).encode()).hexdigest()

    @cached_property
    def is_portable(self) -> bool:
        """Whether it uses nothing that differs within a generation of GPUs."""
        return self.language == "ttir" and not re.search(r"inline_asm|f8E|tt\.dot.*xi8>", unpacked(self.ir))


class Compiler:
    def __init__(self, triton: Triton, sandbox: Sandbox, running: ExitStack) -> None:
        self._memo = Memo(hashlib.sha256((PACKAGE / "probe/compiler.py").read_bytes()).hexdigest(), triton.version)
        self._known: dict[str, Needs] = {}
        self._probe = running.enter_context(triton_probe(sandbox, "compiler", None, triton))

    def needs(self, program: Program, gpu: Device) -> Needs | None:
        """None until it has been compiled."""
        if program.error:
            return Needs(error=program.error, is_repeatable=program.is_repeatable)
        keys = (_key(program, gpu, sm, detail) for detail in get_args(Detail) for sm in (gpu.sm, _first(program, gpu)))
        return next(filter(None, map(self._known.get, keys)), None)

    def compile(self, wanted: Iterable[tuple[Program, Device]], detail: Detail) -> None:
        """Once for GPUs that get the same code. An error is confirmed on each GPU's own target."""
        wanted = [(program, gpu) for program, gpu in wanted if not program.error]
        self._compile(((program, gpu, _first(program, gpu)) for program, gpu in wanted), detail)
        failed = [(program, gpu) for program, gpu in wanted if (needs := self.needs(program, gpu)) and needs.error]
        self._compile(((program, gpu, gpu.sm) for program, gpu in failed), detail)

    def _compile(self, wanted: Iterable[tuple[Program, Device, int | None]], detail: Detail) -> None:
        requests = {
            key: _request(program, gpu, sm)
            for program, gpu, sm in wanted
            if (key := _key(program, gpu, sm, detail)) not in self._known
        }
        self._known |= {key: Needs.model_validate_json(text) for key, text in self._memo.get(list(requests)).items()}
        if missing := {key: request for key, request in requests.items() if key not in self._known}:
            found = self._probe.ask("compile", dict[str, Needs], COMPILE_S, programs=missing, detail=detail)
            if found.keys() != missing.keys():
                raise ProbeError("the probe answered for other kernels")
            self._memo.put({key: needs.model_dump_json() for key, needs in found.items() if needs.is_repeatable})
            self._known |= found


def unpacked(text: str) -> str:
    return zlib.decompressobj().decompress(base64.b64decode(text), MAX_TEXT_BYTES).decode(errors="replace")


def _first(program: Program, gpu: Device) -> int | None:
    """The first target of the GPU's generation, where that gets the same code."""
    return gpu.sm // 10 * 10 if gpu.sm in (86, 89, 103, 121) and program.is_portable else gpu.sm


def _request(program: Program, gpu: Device, sm: int | None) -> dict[str, object]:
    """A tile that is too large for a T4 would take its assembler ten times as long as any other GPU's."""
    target = "hip" if gpu.gfx else "cuda", gpu.gfx or sm, gpu.warp_size
    return program.model_dump() | {"target": target, "max_shared_bytes": gpu.shared_bytes if sm == OLD_GPU else None}


def _key(program: Program, gpu: Device, sm: int | None, detail: Detail) -> str:
    return f"{program.digest} {gpu.gfx or sm} {detail}"
