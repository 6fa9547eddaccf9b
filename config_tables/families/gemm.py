"""Tables for the block-quantised matrix product of dense layers."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from config_tables.catalogue import Size
from config_tables.families.base import LAYERS, CannotRun, TableName, Workload
from config_tables.families.rows import TILES
from config_tables.families.space import GEMM_AXES, Space
from config_tables.models.moe import Model

PACKAGE = f"{LAYERS}/quantization/utils"
FP8 = "fp8_w8a8"


class GemmName(TableName):
    TITLE: ClassVar[str] = "block GEMM"
    BACKEND_FLAG: ClassVar[str] = "--linear-backend"
    FOLDER: ClassVar[str] = f"{PACKAGE}/configs"
    CODE: ClassVar[tuple[str, ...]] = (f"{PACKAGE}/fp8_utils.py", f"{PACKAGE}/int8_utils.py")
    LOADERS: ClassVar[tuple[str, ...]] = CODE
    FORM: ClassVar[str] = "N=…,K=…,device_name=…,dtype=fp8_w8a8,block_shape=[n,k].json"
    required_keys: ClassVar[tuple[str, ...]] = (*TILES, "GROUP_SIZE_M")

    family: Literal["gemm"] = "gemm"
    outputs: Size
    inputs: Size
    dtype: str = FP8
    block_shape: tuple[Size, Size] = (128, 128)

    @staticmethod
    def _from(fields: dict[str, Any]) -> dict[str, Any]:
        optional = {key: fields[key] for key in ("dtype", "block_shape") if fields.get(key)}
        return {"outputs": fields["n"], "inputs": fields["k"], **optional}

    @property
    def sizes(self) -> tuple[int, int]:
        return self.outputs, self.inputs

    @property
    def kind(self) -> object:
        return self.dtype

    def workloads(self, named: Sequence[Model]) -> Sequence["GemmWorkload"]:
        if self.dtype != FP8:
            raise CannotRun("kernelwatch can run block GEMM tables only for fp8.")
        return [GemmWorkload(outputs=self.outputs, inputs=self.inputs, block_shape=self.block_shape)]

    def __str__(self) -> str:
        block = "block {}×{}".format(*self.block_shape)
        return f"N={self.outputs}, K={self.inputs}, {self.dtype.removesuffix('_w8a8')} {block}"


class GemmWorkload(Workload):
    TIMED: ClassVar[str] = "the GEMM alone, in a CUDA graph over rotating copies of its weights"
    label: ClassVar[str] = "block fp8"
    needs_fp8: ClassVar[bool] = True

    family: Literal["gemm"] = "gemm"
    outputs: int
    inputs: int
    block_shape: tuple[int, int] = (128, 128)

    def name(self, device: str) -> GemmName:
        return GemmName(outputs=self.outputs, inputs=self.inputs, block_shape=self.block_shape, device=device)

    @property
    def space(self) -> Space:
        # The kernel takes one scale for a whole K tile, and this launcher does not clamp.
        depths = sorted({min(depth, self.block_shape[1]) for depth in GEMM_AXES["BLOCK_SIZE_K"]})
        return Space({**GEMM_AXES, "BLOCK_SIZE_K": depths}, value_bytes=(1, 1))
