"""What someone asks to have tuned, completed from the tables and models that their pull request names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from config_tables.families.base import CannotRun, TableName, Workload
from config_tables.families.down import DownWorkload
from config_tables.families.moe import MoeName, MoeWorkload
from config_tables.models.checkpoints import Checkpoint
from config_tables.models.moe import Model, Precision, Shard, all_models
from config_tables.specs.deployment import Deployment

USUAL_SPLITS = (1, 2, 4, 8)
MAX_GPUS = 1024


@dataclass(frozen=True)
class TuneSpec:
    checkpoint: Checkpoint | None = None
    tp: tuple[int, ...] = ()
    ep: tuple[int, ...] = ()
    precision: Precision | None = None
    table: TableName | None = None

    @property
    def is_deployment(self) -> bool:
        """Whether it asks for all of a model's tables."""
        return self.checkpoint is not None and self.table is None


class AmbiguousSpec(CannotRun):
    def __init__(self, question: str, choices: Iterable[TuneSpec] = ()) -> None:
        super().__init__(question)
        self.choices = list(choices)
        """More complete specs, each of which answers the question."""


def deployments_for(spec: TuneSpec, tables: Sequence[TableName] = ()) -> list[Deployment]:
    """One for each split. Which tables they need is for the commit to say."""
    assert spec.checkpoint
    model = spec.checkpoint.model
    moe_tables = [name for name in tables if isinstance(name, MoeName) and name.precision and not name.backend]
    fitting = [(name, shard) for name in moe_tables if model for shard in name.shards([model])[:1]]
    deployments = []
    for tp, ep in _splits(spec, model, [shard for _, shard in fitting]):
        checkpoint = _in_format(spec, spec.checkpoint, _similar(fitting, tp, ep))
        deployments.append(Deployment(checkpoint=checkpoint, gpus=tp * ep, expert_parallel=ep > 1))
    return deployments


def workloads_for(spec: TuneSpec, tables: Sequence[TableName] = (), named: Sequence[Model] = ()) -> list[Workload]:
    """One for each table to tune."""
    tables = [spec.table] if spec.table else tables
    moe_tables = [name for name in tables if isinstance(name, MoeName) and name.precision and not name.backend]
    takes_any = spec == TuneSpec(table=spec.table) or (spec.table and spec.checkpoint)
    others = [name for name in tables if takes_any and not isinstance(name, MoeName)]
    if spec.table and not moe_tables and not others:
        raise AmbiguousSpec("This table does not take a model, TP, EP or dtype. Leave them out.")
    if tables and not (moe_tables or others or spec.checkpoint):
        raise AmbiguousSpec("TP, EP and dtype only apply to MoE tables. These are not MoE tables.", [TuneSpec()])
    workloads = [name.workloads(named)[0] for name in others]
    if moe_tables or not others:
        workloads += _moe_workloads(spec, moe_tables, named)
    return list(dict.fromkeys(workloads))


def _moe_workloads(spec: TuneSpec, tables: Sequence[MoeName], named: Sequence[Model]) -> list[Workload]:
    checkpoint = spec.checkpoint or Checkpoint.of(_model(spec, tables, named))
    if not (model := checkpoint.model):
        raise CannotRun(checkpoint.unreadable or f"{checkpoint.name} has no experts, so it uses no MoE table.")
    spec = replace(spec, checkpoint=checkpoint)
    fitting = [(name, shard) for name in tables for shard in name.shards([model])[:1]]
    if spec.table and not fitting:
        raise AmbiguousSpec(f"{model.name} does not use a table of that shape at any TP or EP size.")
    workloads: list[Workload] = []
    for tp, ep in _splits(spec, model, [shard for _, shard in fitting]):
        similar = _similar(fitting, tp, ep)
        format = _in_format(spec, checkpoint, similar).formats[0]
        if not format.precision:
            raise CannotRun(f"The experts of {checkpoint.name} are in {format}, which kernelwatch cannot run.")
        in_names = (name.block_shape for name in similar if name.precision == format.precision == "fp8-block")
        block_shape = next(in_names, format.block_shape)
        main = _validated(MoeWorkload.of(Shard(model=model, tp=tp, ep=ep), format.precision, block_shape))
        # A `_down` table depends on the main one, so where both change, the main one comes first.
        is_down = {name.down for name in similar if name.precision == main.precision} == {True}
        workloads.append(DownWorkload.beside(main) if is_down else main)
    return workloads


def _similar(fitting: Sequence[tuple[MoeName, Shard]], tp: int, ep: int) -> list[MoeName]:
    """The tables of this split, or else those of the model's other splits."""
    return [name for name, shard in fitting if (shard.tp, shard.ep) == (tp, ep)] or [name for name, _ in fitting]


def _model(spec: TuneSpec, tables: Sequence[MoeName], named: Sequence[Model]) -> Model:
    def serving(models: Iterable[Model]) -> list[Model]:
        return [model for model in models if any(name.shards([model]) for name in tables)]

    candidates = serving(named) or serving(all_models()) or list(named)
    # Each filter is skipped if it would leave no model.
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
    choices = (replace(spec, checkpoint=Checkpoint.of(model)) for model in candidates)
    why = "The table's file name fits several models." if tables else "There is no MoE table to infer it from."
    raise AmbiguousSpec(f"Which model do you mean? {why}", choices)


def _splits(spec: TuneSpec, model: Model | None, in_tables: Sequence[Shard]) -> list[tuple[int, int]]:
    """Each TP and EP size of the experts."""
    if spec.ep:  # vLLM spreads whole experts over the GPUs of the tensor-parallel group
        if spec.tp and spec.tp != spec.ep:
            raise AmbiguousSpec(
                "Experts are split by either TP or EP. Choose one.", [replace(spec, ep=()), replace(spec, tp=())]
            )
        splits = [(1, size) for size in spec.ep]
    else:
        splits = [(size, 1) for size in spec.tp] or [(shard.tp, shard.ep) for shard in in_tables]
    if not splits:
        raise AmbiguousSpec(
            "How many GPUs is the model split over?", (replace(spec, tp=(size,)) for size in USUAL_SPLITS)
        )
    for tp, ep in splits:
        if tp * ep > MAX_GPUS:
            raise AmbiguousSpec(f"A model can be split over at most {MAX_GPUS} GPUs.")
        if model:
            _require_even_split(model, tp, ep)
    return sorted(set(splits), key=lambda split: split[::-1])


def _require_even_split(model: Model, tp: int, ep: int) -> None:
    if model.top_k > model.experts:
        raise AmbiguousSpec(f"{model.name} has {model.experts} experts, but uses {model.top_k} for each token.")
    if model.width % tp:
        raise AmbiguousSpec(f"{model.name} cannot be split at TP={tp}. Its experts have a width of {model.width}.")
    if model.experts % ep:
        raise AmbiguousSpec(
            f"At EP={ep}, the GPUs would hold different numbers of the {model.experts} experts of {model.name}. "
            "kernelwatch supports only an even split."
        )


def _in_format(spec: TuneSpec, checkpoint: Checkpoint, tables: Sequence[MoeName]) -> Checkpoint:
    """The first to say it decides: the command, the checkpoint's name or files, the tables, the catalogue."""
    in_tables = tuple(dict.fromkeys(name.precision for name in tables if name.precision))
    candidates = in_tables or (checkpoint.model.dtypes if checkpoint.model else ())
    is_known = checkpoint.formats and (checkpoint.states_format or not in_tables)
    if is_known and spec.precision == "fp8" and checkpoint.precision in ("fp8-channel", "fp8-block"):
        return checkpoint
    if spec.precision:
        # vLLM's own word for block scales is plain fp8 too.
        means_blocks = spec.precision == "fp8" and "fp8" not in candidates and "fp8-block" in candidates
        converted = checkpoint.converted_to("fp8-block" if means_blocks else spec.precision)
        return converted.model_copy(update={"states_format": True})
    if is_known:
        return checkpoint
    if len(candidates) == 1:
        return checkpoint.converted_to(candidates[0])
    raise AmbiguousSpec(
        "Which dtype do you mean?", (replace(spec, precision=precision) for precision in candidates or ("bf16", "fp8"))
    )


def _validated(workload: MoeWorkload) -> MoeWorkload:
    shard, block = workload.shard, max(workload.block_shape or (1,))
    if shard.width % block or (workload.precision == "int4" and block < 32):
        raise AmbiguousSpec(
            f"In {shard}, each expert has a width of {shard.width}. That is not a whole number of blocks for "
            f"{workload.label}. Use a smaller TP, or use EP. If you name the model, vLLM is asked for finer blocks."
        )
    return workload
