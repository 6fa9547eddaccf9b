"""What someone asks to have tuned, completed from the tables and models that their pull request names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from config_tables.checkpoints import Checkpoint
from config_tables.families.base import CannotRun, TableName, Workload
from config_tables.families.moe import MoeName, MoeWorkload
from config_tables.models import Model, Precision, Shard, all_models

T = TypeVar("T")
USUAL_SPLITS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Wish:
    checkpoint: Checkpoint | None = None
    tp: tuple[int, ...] = ()
    ep: tuple[int, ...] = ()
    precision: Precision | None = None
    table: TableName | None = None


class Unclear(CannotRun):
    def __init__(self, question: str, readings: Iterable[Wish] = ()) -> None:
        super().__init__(question)
        self.readings = list(readings)
        """Each settles the question."""


def workloads_for(wish: Wish, tables: Sequence[TableName] = (), named: Sequence[Model] = ()) -> list[Workload]:
    """One for each table to tune."""
    tables = [wish.table] if wish.table else tables
    moe_tables = [name for name in tables if isinstance(name, MoeName) and name.precision and not name.backend]
    others = [name for name in tables if not isinstance(name, MoeName)] if wish == Wish(table=wish.table) else []
    if wish.table and not moe_tables and not others:
        raise Unclear("A model, a split and a dtype go only with plain MoE tables.")
    if tables and not (moe_tables or others or wish.checkpoint):
        raise Unclear("A split and a dtype go only with MoE tables, and these are others.", [Wish()])
    workloads = [name.workloads(named)[0] for name in others]
    if moe_tables or not others:
        workloads += _moe_workloads(wish, moe_tables, named)
    return _each_once(workloads)


def _moe_workloads(wish: Wish, tables: Sequence[MoeName], named: Sequence[Model]) -> list[Workload]:
    checkpoint = wish.checkpoint or Checkpoint(model=_model(wish, tables, named))
    wish = replace(wish, checkpoint=checkpoint)
    fitting = [(name, shard) for name in tables for shard in name.shards([checkpoint.model])[:1]]
    if wish.table and not fitting:
        raise Unclear(f"{checkpoint.model.name} has no shard of that shape.")
    workloads: list[Workload] = []
    for shard in _shards(wish, checkpoint.model, [shard for _, shard in fitting]):
        similar = [name for name, other in fitting if other == shard] or [name for name, _ in fitting]
        precision = _precision(wish, checkpoint, similar)
        block_shape = checkpoint.block_shape or next((name.block_shape for name in similar if name.block_shape), None)
        workloads.append(_checked(MoeWorkload.of(shard, precision, block_shape)))
    return workloads


def _model(wish: Wish, tables: Sequence[MoeName], named: Sequence[Model]) -> Model:
    def serving(models: Iterable[Model]) -> list[Model]:
        return [model for model in models if any(name.shards([model]) for name in tables)]

    candidates = serving(named) or serving(all_models()) or list(named)
    # Each of these narrows the field, unless it would leave nothing.
    for is_likely in (
        lambda model: all(name.shards([model]) for name in tables),
        lambda model: any(name.precision in model.dtypes for name in tables),
    ):
        candidates = list(filter(is_likely, candidates)) or candidates
    by_layer = {
        (model.experts, model.top_k, model.hidden, model.width, model.gated): model for model in candidates[::-1]
    }
    if len(by_layer) == 1:
        return candidates[0]
    readings = (replace(wish, checkpoint=Checkpoint(model=model)) for model in candidates)
    why = "A table's name lacks its hidden size and top-k." if tables else "There is no MoE table to go by."
    raise Unclear(f"Which model? {why}", readings)


def _shards(wish: Wish, model: Model, in_tables: Sequence[Shard]) -> list[Shard]:
    if wish.ep:  # vLLM spreads whole experts over the GPUs of the tensor-parallel group
        if wish.tp and wish.tp != wish.ep:
            raise Unclear(
                "Experts are split by TP or by EP, and not by both.", [replace(wish, ep=()), replace(wish, tp=())]
            )
        shards = [Shard(model=model, ep=size) for size in wish.ep]
    else:
        shards = [Shard(model=model, tp=size) for size in wish.tp] or list(in_tables)
    if not shards:
        raise Unclear("Over how many GPUs is the model split?", (replace(wish, tp=(size,)) for size in USUAL_SPLITS))
    for shard in shards:
        if model.experts % shard.ep or model.width % shard.tp or model.top_k > model.experts:
            facts = f"{model.experts} experts of width {model.width}, {model.top_k} a token"
            raise Unclear(f"{model.name} has {facts}, which cannot be split at {shard.split}.")
    return sorted(shards, key=lambda shard: (shard.ep, shard.tp))


def _precision(wish: Wish, checkpoint: Checkpoint, tables: Sequence[MoeName]) -> Precision:
    in_tables = _each_once(name.precision for name in tables if name.precision)
    candidates = in_tables or checkpoint.model.dtypes
    if wish.precision == "fp8" and checkpoint.precision in ("fp8-channel", "fp8-block"):
        return checkpoint.precision
    if precision := wish.precision or checkpoint.precision:
        # vLLM's own word for block scales is plain fp8 too.
        return (
            "fp8-block" if precision == "fp8" and "fp8" not in candidates and "fp8-block" in candidates else precision
        )
    if len(candidates) == 1:
        return candidates[0]
    raise Unclear("Which dtype?", (replace(wish, precision=precision) for precision in candidates or ("bf16", "fp8")))


def _checked(workload: MoeWorkload) -> MoeWorkload:
    shard, block = workload.shard, max(workload.block_shape or (1,))
    if shard.width % block or (workload.precision == "int4" and block < 32):
        raise Unclear(
            f"{shard} leaves each expert a width of {shard.width}, which {workload.label} cannot cut into "
            "whole blocks. Use a smaller TP, or EP."
        )
    return workload


def _each_once(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
