"""Fused mixture-of-experts tables."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from config_tables.catalogue import Size
from config_tables.families.base import LAYERS, CannotRun, TableName, Workload
from config_tables.families.rows import FLYDSL_TILES, TILES
from config_tables.families.space import GEMM_AXES, Space
from config_tables.families.table import Config
from config_tables.models.formats import USUAL_BLOCK
from config_tables.models.moe import Model, Precision, Shard, all_models, shards_fitting

PACKAGE = f"{LAYERS}/fused_moe"
DTYPES: dict[Precision, str | None] = {
    "bf16": None,
    "fp8": "fp8_w8a8",
    "fp8-channel": "fp8_w8a8",
    "fp8-block": "fp8_w8a8",
    "int8": "int8_w8a16",
    "int4": "int4_w4a16",
}
LABELS = {"fp8": "fp8 per tensor", "fp8-channel": "fp8 per channel", "fp8-block": "block fp8"}
GROUP_QUANTISED: Config = {"SPLIT_K": 1}
"""What the kernel for group-quantised weights needs in a row, and its launcher does not fill in."""


class MoeName(TableName):
    TITLE: ClassVar[str] = "MoE"
    BACKEND_FLAG: ClassVar[str] = "--moe-backend"
    FOLDER: ClassVar[str] = f"{PACKAGE}/configs"
    CODE: ClassVar[tuple[str, ...]] = (f"{PACKAGE}/",)
    LOADERS: ClassVar[tuple[str, ...]] = tuple(
        f"{PACKAGE}/{name}.py" for name in ("fused_moe", "config", "fused_flydsl_moe")
    )
    CALLERS: ClassVar[tuple[str, ...]] = (f"{PACKAGE}/experts/triton_moe.py", f"{PACKAGE}/__init__.py")
    FORM: ClassVar[str] = "E=…,N=…,device_name=…[,dtype=…][,block_shape=[n,k]].json"

    family: Literal["moe"] = "moe"
    experts: Size
    width: Size
    dtype: str | None = None
    block_shape: tuple[int, int] | None = None
    down: bool = False
    backend: str | None = None

    @staticmethod
    def _from(fields: dict[str, Any]) -> dict[str, Any]:
        optional = {key: fields.get(key) for key in ("dtype", "block_shape", "down", "backend")}
        return {"experts": fields["e"], "width": fields["n"], **optional}

    @property
    def sizes(self) -> tuple[int, int]:
        return self.experts, self.width

    @property
    def kind(self) -> object:
        return self.precision, self.down, self.backend

    @property
    def precision(self) -> Precision | None:
        if self.dtype == "fp8_w8a8" and self.block_shape:
            return "fp8-block"
        return next((precision for precision, dtype in DTYPES.items() if dtype == self.dtype), None)

    @property
    def required_keys(self) -> tuple[str, ...]:
        if self.backend:
            return FLYDSL_TILES
        if self.down:  # a row may do no more than turn TMA off
            return ()
        if self.dtype in ("int4_w4a16", "int8_w8a16"):  # the group-quantised launcher fills in the rest
            return ("BLOCK_SIZE_M",)
        return TILES if self._may_be_batched else (*TILES, "GROUP_SIZE_M")

    @property
    def reads_only_required_keys(self) -> bool:
        return self.backend is not None

    @property
    def is_keyed_by_tokens(self) -> bool:
        return not (self.down or self._may_be_batched)

    @property
    def _may_be_batched(self) -> bool:
        """Intel's tables may be for the batched kernel, which has no groups and goes by an expert's capacity."""
        return self.device.startswith("Intel")

    def shards(self, models: Sequence[Model]) -> list[Shard]:
        return shards_fitting(self.experts, self.width, self.precision, models)

    def workloads(self, named: Sequence[Model]) -> Sequence["MoeWorkload"]:
        """Every model that fits gets the table, so the one that differs most from the likeliest is run too."""
        precision, fitting = self._runnable_precision(), self.shards(all_models())
        if not (shards := self.shards(named) or fitting):
            raise CannotRun("No known model has this shape, so the hidden size and top-k are unknown.")
        first = MoeWorkload.of(shards[0], precision, self.block_shape)
        others = [shard for shard in fitting if shard.model.hidden != shards[0].model.hidden]
        likely = [shard for shard in others if precision in shard.model.dtypes and shard.tp * shard.ep <= 8] or others
        likely.sort(key=lambda shard: -abs(math.log(shard.model.hidden / shards[0].model.hidden)))
        return [first, *first.siblings, *(MoeWorkload.of(shard, precision, self.block_shape) for shard in likely[:1])]

    def workload_to_compile(self) -> "MoeWorkload":
        """A kernel depends on the model only through its top-k, and on whether its sizes divide by 16."""
        model = Model(name="any", experts=self.experts, width=self.width, hidden=4096, top_k=min(8, self.experts))
        precision = self.model_copy(update={"down": False})._runnable_precision()
        return MoeWorkload.of(Shard(model=model), precision, self.block_shape)

    def _runnable_precision(self) -> Precision:
        if self.precision is None or self.down or self.backend:
            raise CannotRun(
                "kernelwatch can time only bf16, fp8, int8 and int4 tables, and not `_down` or FlyDSL ones."
            )
        return self.precision

    def __str__(self) -> str:
        block = " block {}×{}".format(*self.block_shape) if self.block_shape else ""
        down = ", down" if self.down else ""
        return f"E={self.experts}, N={self.width}, {(self.dtype or 'bf16').removesuffix('_w8a8')}{block}{down}"


class MoeWorkload(Workload):
    TIMED: ClassVar[str] = "the two expert GEMMs alone, in a CUDA graph over rotating random routings"

    family: Literal["moe"] = "moe"
    shard: Shard
    precision: Precision = "bf16"
    block_shape: tuple[int, int] | None = None
    """For int4, 0 and the group size."""

    @classmethod
    def of(cls, shard: Shard, precision: Precision, block_shape: tuple[int, int] | None = None) -> Self:
        if precision == "int4":  # a name leaves the group size out
            block_shape = 0, math.gcd(block_shape[1] if block_shape else USUAL_BLOCK, shard.width, shard.model.hidden)
        elif precision == "fp8-block":
            block_shape = block_shape or (USUAL_BLOCK, USUAL_BLOCK)
        else:
            block_shape = None
        return cls(shard=shard, precision=precision, block_shape=block_shape)

    def name(self, device: str) -> MoeName:
        return MoeName(
            experts=self.shard.experts,
            width=self.shard.width,
            device=device,
            dtype=DTYPES[self.precision],
            block_shape=self.block_shape if self.precision == "fp8-block" else None,
        )

    @property
    def shape(self) -> dict[str, Any]:
        model = self.shard.model
        return {
            "family": self.family,
            "experts": self.shard.experts,
            "global_experts": model.experts,
            "width": self.shard.width,
            "hidden": model.hidden,
            "top_k": model.top_k,
            "gated": model.gated,
            "precision": self.precision,
            "block_shape": self.block_shape,
        }

    @property
    def space(self) -> Space:
        depths = GEMM_AXES["BLOCK_SIZE_K"]
        if self.precision == "int4":  # that kernel reads its weights with no mask
            whole = math.gcd(self.shard.width, self.shard.model.hidden)
            axes = {**GEMM_AXES, "BLOCK_SIZE_K": [depth for depth in (32, *depths) if whole % depth == 0]}
            return Space(axes, GROUP_QUANTISED, value_bytes=(2, 0.5))
        if self.block_shape:  # the launcher would clamp a deeper tile
            depths = sorted({min(depth, *self.block_shape) for depth in depths})
        if self.precision == "int8":
            return Space(GEMM_AXES, GROUP_QUANTISED, value_bytes=(2, 1))
        return Space({**GEMM_AXES, "BLOCK_SIZE_K": depths}, value_bytes=(1, 1) if self.needs_fp8 else (2, 2))

    @property
    def label(self) -> str:
        return LABELS.get(self.precision, self.precision)

    @property
    def needs_fp8(self) -> bool:
        return self.precision.startswith("fp8")

    @property
    def siblings(self) -> Sequence["MoeWorkload"]:
        """A name says fp8 and no more, so one table serves checkpoints with either kind of scales."""
        other = {"fp8": "fp8-channel", "fp8-channel": "fp8"}.get(self.precision)
        return [self.model_copy(update={"precision": other})] if other else []

    @property
    def user(self) -> str:
        return str(self.shard)

    def is_assumed(self, named: Sequence[Model]) -> bool:
        return self.shard.model not in named
