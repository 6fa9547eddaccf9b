"""Who will use a valid table: which GPUs, which models, and whether another backend comes first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from config_tables.families.base import CannotRun, TableName
from config_tables.families.helion import HelionName
from config_tables.families.moe import MoeName
from config_tables.families.problem import Problem
from config_tables.hardware.gpus import Catalogue, device_key, gpu_resembling, short_name
from config_tables.models.moe import Model, Shard, all_models
from workers.core.report import Finding
from workers.core.wording import code, counted, listed
from workers.runtime.loader import Loader, describe_backends

MAX_MODELS = 4


def shape_problems(name: TableName, named: Sequence[Model]) -> Iterator[Problem]:
    if not isinstance(name, MoeName) or name.shards(named):
        return
    fits = f"It fits {_served(shards)}." if (shards := name.shards(all_models())) else ""
    if named:
        model = named[0]
        cause = f"{model.name} has {model.experts} experts of width {model.width}, and no TP or EP size gives that."
        yield Problem("shape", "warning", f"{listed(each.name for each in named)} will not use {{}}", cause, (), fits)
    elif not shards:
        yield Problem(
            "shape", "note", "No known model has the shape of {}", "The model may be new, or vLLM may pad it."
        )


def loadable(names: Mapping[str, TableName], loader: Loader, named: Sequence[Model]) -> Iterator[Finding]:
    """One note for each GPU."""
    by_device: dict[str, dict[str, TableName]] = defaultdict(dict)
    for path, name in names.items():
        by_device[name.device][path] = name
    for device, own in by_device.items():
        moe = [name for name in own.values() if isinstance(name, MoeName)]
        shards = [shard for name in moe for shard in name.shards(named) or name.shards(all_models())]
        is_helion = all(isinstance(name, HelionName) for name in own.values())
        gpus = [] if is_helion else _which_gpus(device, loader.gpus)
        label = gpu.name if is_helion and (gpu := gpu_resembling(device)) else short_name(device)
        sentences = [*gpus, *([f"The shape fits {_served(shards)}."] if shards else []), *_backends(moe, loader, named)]
        yield Finding(
            check="tables",
            rule="loadable",
            severity="note",
            headline=f"{label} will load {counted(len(own), 'new or changed table')}",
            detail=" ".join(sentences),
            paths=list(own),
        )


def _which_gpus(device: str, gpus: Catalogue) -> Iterator[str]:
    gpu = gpus.reporting(device)
    if gpu is None and not gpu_resembling(device):
        yield f"kernelwatch does not know this GPU. Check that its driver reports {code(device)}."
    elif gpu in gpus.added:
        yield f"This assumes that its driver reports {code(device)}, as its profile says."
    elif gpu and (usual := device_key(gpu.devices[0])) != device:
        yield f"This applies only where the driver reports {code(device)}. Most {gpu.name} GPUs report {code(usual)}."


def _backends(names: Iterable[MoeName], loader: Loader, named: Sequence[Model]) -> Iterator[str]:
    orders = {}
    for name in names:
        with suppress(CannotRun):
            for workload in name.workloads(named):
                if workload.label not in orders:
                    orders[workload.label] = loader.preferred_backends(loader.gpus.device_for(name.device), workload)
    yield from (f"With {label}, {describe_backends(ahead)}" for label, ahead in orders.items() if ahead)
    if None in orders.values():
        yield describe_backends(None)


def _served(shards: Iterable[Shard]) -> str:
    splits = defaultdict(list)
    for shard in dict.fromkeys(shards):
        splits[shard.model.name].append(shard.split)
    described = [f"{model} at {listed(ways)}" for model, ways in splits.items()]
    rest = [counted(len(described) - MAX_MODELS, "more model")] if len(described) > MAX_MODELS else []
    return "; ".join([*described[:MAX_MODELS], *rest])
