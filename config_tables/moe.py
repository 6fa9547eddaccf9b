"""Fused MoE tables: what a file's name says, and what its rows may hold."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

from config_tables.catalogue import Frozen
from config_tables.gpus import device_key

PACKAGE = "vllm/model_executor/layers/fused_moe"
FOLDER = f"{PACKAGE}/configs"

TILES = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K")
# Keys become launch arguments, so these are all that a stranger's table may bring to a GPU.
LAUNCH_KEYS: dict[str, type] = {
    **dict.fromkeys((*TILES, "GROUP_SIZE_M", "SPLIT_K", "num_warps", "num_stages", "num_ctas", "maxnreg"), int),
    **dict.fromkeys(("waves_per_eu", "matrix_instr_nonkdim", "kpack"), int),
    "USE_TMA": bool,
    "grf_mode": str,
}
LARGEST_VALUE = 4096

USUAL_BATCH_SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096)


def is_moe_table(path: str) -> bool:
    """True of misnamed and misplaced tables too: those are the ones to catch."""
    file = PurePosixPath(path)
    if path.startswith(f"{FOLDER}/") and ".json" in file.name.lower():
        return True
    return path.startswith("vllm/") and file.name.startswith("E=")


class MoeName(Frozen):
    """What a file name seems to mean. Only the commit's loader can say whether it is spelled right."""

    experts: int
    width: int
    device: str
    dtype: str | None = None
    block_shape: tuple[int, int] | None = None
    down: bool = False
    backend: str | None = None

    @classmethod
    def parse(cls, path: str) -> Self | None:
        stem = re.sub(r"( \(\d+\)| copy( \d+)?)?\.json.*$", "", PurePosixPath(path).name, flags=re.IGNORECASE)
        pairs = re.findall(r"(\w+)\s*=\s*(\[[^\]]*\]|[^,]*)", stem.removesuffix("_down"))
        fields = {key.lower(): value.strip() for key, value in pairs}
        block = re.findall(r"\d{1,6}", fields.get("block_shape", ""))
        if not fields.get("device_name") or not all(re.fullmatch(r"[0-9]{1,6}", fields.get(key, "")) for key in "en"):
            return None
        return cls(
            experts=int(fields["e"]),
            width=int(fields["n"]),
            device=device_key(fields["device_name"]),
            dtype=fields.get("dtype"),
            block_shape=(int(block[0]), int(block[1])) if len(block) == 2 else None,
            down=stem.endswith("_down"),
            backend=fields.get("backend"),
        )

    @property
    def precision(self) -> str | None:
        """The dtype in the model catalogue's words."""
        if self.dtype == "fp8_w8a8":
            return "fp8-block" if self.block_shape else "fp8"
        return {None: "bf16", "int8_w8a16": "int8", "int4_w4a16": "int4"}.get(self.dtype)

    @property
    def required_keys(self) -> tuple[str, ...]:
        if self.down:  # a row may do no more than turn TMA off
            return ()
        if self.dtype in ("int4_w4a16", "int8_w8a16"):  # the group-quantised launcher fills in the rest
            return ("BLOCK_SIZE_M",)
        # Intel's tables may be for the batched kernel, which has no groups.
        return TILES if self.device.startswith("Intel") else (*TILES, "GROUP_SIZE_M")

    def __str__(self) -> str:
        block = " block {}×{}".format(*self.block_shape) if self.block_shape else ""
        return f"E={self.experts}, N={self.width}, {(self.dtype or 'bf16').removesuffix('_w8a8')}{block}"


@dataclass(frozen=True)
class RowFault:
    key: str
    cause: str
    certain: bool = True


def row_faults(row: Any, required: tuple[str, ...] = ()) -> Iterator[RowFault]:
    if not isinstance(row, dict):
        yield RowFault("", "the row is not an object of launch arguments")
        return
    for key in required:
        if key not in row:
            yield RowFault("", f"`{key}` is missing")
    for key, value in row.items():
        if key not in LAUNCH_KEYS:  # unless this very change teaches it to the kernel
            yield RowFault(key, f"`{key[:40]}` is no launch argument that kernelwatch knows", certain=False)
        elif fault := _value_fault(key, value):
            yield fault


def _value_fault(key: str, value: Any) -> RowFault | None:
    said = f"`{key}` is `{json.dumps(value)[:40]}`"
    # The launcher overwrites or drops some keys, so only these are sure to fail.
    reaches_kernel = key in (*TILES, "GROUP_SIZE_M", "num_warps", "num_stages")
    if type(value) is not LAUNCH_KEYS[key]:
        kind = {int: "a whole number", bool: "true or false", str: "a string"}[LAUNCH_KEYS[key]]
        return RowFault(key, f"{said}, which is not {kind}", certain=reaches_kernel and not isinstance(value, bool))
    if not isinstance(value, int):
        return (
            None if re.fullmatch(r"\w{1,16}", str(value)) else RowFault(key, f"{said}, which is no word", certain=False)
        )
    if key in (*TILES, "num_warps") and (value < 1 or value.bit_count() != 1):
        # A large K tile may be clamped to the quantisation block before Triton sees it.
        return RowFault(key, f"{said}, which is no power of two", certain=key != "BLOCK_SIZE_K" or value < 128)
    if not (1 if key == "GROUP_SIZE_M" else 0) <= value <= LARGEST_VALUE:
        return RowFault(key, f"{said}, which is out of range", certain=False)
    return None
