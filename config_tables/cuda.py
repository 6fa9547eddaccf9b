"""CUDA's rules: what an arch list asks for, and which GPU loads which image."""

import re
from enum import IntEnum
from typing import Self

from config_tables.catalogue import Frozen

ORIN = 87
THOR, THOR_BEFORE_CUDA_13 = 110, 101


class Support(IntEnum):
    NONE = 0
    PTX = 1
    NATIVE = 2


class Toolkit(Frozen):
    major: int
    minor: int
    compiler_build: int | None = None

    @classmethod
    def parse(cls, version: str) -> Self:
        if not (found := re.fullmatch(r"(\d{1,2})\.(\d{1,2})(?:\.(\d{1,4}))?", version.strip())):
            raise ValueError("A CUDA version looks like 12.8, 12.8.1 or 12.8.93.")
        # One digit numbers a toolkit's release (12.8.1), whose compiler goes by a longer one (12.8.93).
        build = int(found[3]) if len(found[3] or "") > 1 else None
        return cls(major=int(found[1]), minor=int(found[2]), compiler_build=build)

    @property
    def compiler_version(self) -> str:
        """Always three parts: CMake's `VERSION_GREATER 12.8` holds for every real nvcc 12.8, but not for "12.8"."""
        return f"{self}.{self.compiler_build or 999}"

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class Images(Frozen):
    """The targets that one source file is compiled for, such as `90a` or `100f`."""

    sass: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()

    @classmethod
    def from_flags(cls, flags: str, toolkit: Toolkit) -> Self:
        codes = " ".join(re.findall(r"\bcode=(\[[^\]]*\]|\w+)", flags))
        if not codes:  # nvcc then falls back on its oldest target
            default = ("75",) if toolkit.major >= 13 else ("52",)
            return cls(sass=default, ptx=default)
        sass, ptx = (set(re.findall(rf"{kind}_(\d+[af]?)", codes)) for kind in ("sm", "compute"))
        return cls(sass=tuple(sorted(sass, key=_split)), ptx=tuple(sorted(ptx, key=_split)))

    def support(self, sm: int, toolkit: Toolkit) -> Support:
        sm = _as_numbered_by(toolkit, sm)
        if any(_sass_loads(target, sm, toolkit) for target in self.sass):
            return Support.NATIVE
        return Support.PTX if any(_ptx_loads(target, sm, toolkit) for target in self.ptx) else Support.NONE

    def __str__(self) -> str:
        return " ".join([*self.sass, *(f"{target}-ptx" for target in self.ptx)]) or "not built"


def gencode_flags(arch_list: str) -> str:
    """The flags that torch makes of `TORCH_CUDA_ARCH_LIST`."""
    flags = []
    for entry in re.split(r"[\s;,]+", arch_list.strip(" \t\r\n;,")):
        if not (found := re.fullmatch(r"(\d{1,2})\.(\d[af]?)(\+PTX)?", entry, re.IGNORECASE)):
            raise ValueError(f"{entry[:20]!r} is no arch: a list looks like '8.0 9.0a 10.0+PTX'.")
        target = found[1] + found[2].lower()
        kinds = ("sm", "compute") if found[3] else ("sm",)
        flags += [f"-gencode arch=compute_{target},code={kind}_{target}" for kind in kinds]
    return " ".join(flags)


def _split(target: str) -> tuple[int, str]:
    return int(target.rstrip("af")), target.lstrip("0123456789")


def _as_numbered_by(toolkit: Toolkit, sm: int) -> int:
    return THOR_BEFORE_CUDA_13 if sm == THOR and toolkit.major < 13 else sm


def _sass_loads(target: str, sm: int, toolkit: Toolkit) -> bool:
    built, suffix = _split(target)
    # Orin is reported to share binaries with no other 8.x card, and Thor never belonged to the 10.0 family.
    loners = {ORIN, _as_numbered_by(toolkit, THOR)}
    if suffix == "a" or loners & {built, sm}:
        return built == sm
    return built // 10 == sm // 10 and built <= sm


def _ptx_loads(target: str, sm: int, toolkit: Toolkit) -> bool:
    built, suffix = _split(target)
    return _sass_loads(target, sm, toolkit) if suffix else built <= sm
