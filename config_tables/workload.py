"""The layers that a fused MoE table serves."""

from collections.abc import Sequence
from typing import Any, Literal

from config_tables.catalogue import Frozen
from config_tables.models import Model, Shard, all_models, shards_fitting
from config_tables.moe import MoeName

Scales = Literal["tensor", "channel", "block"]
# A name says fp8 and no more, so one table serves checkpoints with either kind of scales.
SCALES_BY_PRECISION: dict[str | None, tuple[Scales | None, ...]] = {
    "bf16": (None,),
    "fp8": ("tensor", "channel"),
    "fp8-block": ("block",),
}


class Workload(Frozen):
    shard: Shard
    scales: Scales | None = None
    block_shape: tuple[int, int] | None = None

    @property
    def shape(self) -> dict[str, Any]:
        """In the probe's terms."""
        model = self.shard.model
        return {
            "experts": self.shard.experts,
            "global_experts": model.experts,
            "width": self.shard.width,
            "hidden": model.hidden,
            "top_k": model.top_k,
            "gated": model.gated,
            "scales": self.scales,
            "block_shape": self.block_shape,
        }

    @property
    def precision(self) -> str:
        return {None: "bf16", "block": "block fp8"}.get(self.scales) or f"fp8 per {self.scales}"


def likeliest_shard(name: MoeName, named: Sequence[Model]) -> Shard | None:
    """Hidden size and top-k are not in a file's name: they come from a named model that fits, else the catalogue."""
    fitting = [shards_fitting(name.experts, name.width, name.precision, models) for models in (named, all_models())]
    return next((shards[0] for shards in fitting if shards), None)


def workloads(name: MoeName, shard: Shard) -> list[Workload]:
    """Empty for a kind of table that cannot be run."""
    kinds = () if name.down or name.backend else SCALES_BY_PRECISION.get(name.precision, ())
    return [Workload(shard=shard, scales=scales, block_shape=name.block_shape) for scales in kinds]
