"""What a table's rows may hold."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

TILES = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K")
# Keys become launch arguments, so these are all that a stranger's table may bring to a GPU.
LAUNCH_KEYS: dict[str, type] = {
    **dict.fromkeys((*TILES, "GROUP_SIZE_M", "SPLIT_K", "num_warps", "num_stages", "num_ctas", "maxnreg"), int),
    **dict.fromkeys(("waves_per_eu", "matrix_instr_nonkdim", "kpack"), int),
    "USE_TMA": bool,
    "grf_mode": str,
}
LARGEST_VALUE = 4096


def nearest_row(rows: Iterable[int], batch: int) -> int:
    """Every loader takes the nearest key, and the earlier of two that tie."""
    return min(rows, key=lambda row: abs(row - batch))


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
