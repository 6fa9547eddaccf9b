"""The questions that both sides of a change are asked, so that their answers can be compared."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from config_tables.families import name_of
from config_tables.families.base import CannotRun, TableName, Workload
from config_tables.families.helion import HelionName
from config_tables.families.mamba import MambaWorkload
from config_tables.families.moe import MoeName, MoeWorkload
from config_tables.families.popular import GPUS, popular_workloads
from config_tables.families.rows import LAUNCH_KEYS
from config_tables.families.table import Table
from config_tables.hardware.gpus import Catalogue, Device, all_gpus
from config_tables.models.moe import Model, Shard

# Default configs change at small batch sizes, and around round numbers.
DEFAULT_SIZES = sorted(
    {*range(1, 258), *(base * 2**power + step for base in (2, 3) for power in range(7, 16) for step in (-1, 0, 1))}
)
LAUNCHED_SIZES = (1, 2, 32, 1024)
FEW_EXPERTS = Model(name="any", experts=8, top_k=2, hidden=4096, width=14336)
# With the popular layers, these reach every branch of the default configs.
RARE_WORKLOADS: tuple[Workload, ...] = (
    *(MoeWorkload.of(Shard(model=FEW_EXPERTS), precision) for precision in ("bf16", "int8", "int4")),
    *(MambaWorkload(headdim=64, dstate=size, dtype="bfloat16") for size in (16, 17, 32, 33, 64, 65, 129, 256)),
)


@dataclass(frozen=True, eq=False)
class Case:
    question: str
    """Its name in `workers.probe.choices`."""
    device: Device
    arguments: Mapping[str, Any]
    table: str | None = None
    """The path of the table that the answer depends on."""
    workload: Workload | None = None
    batches: Sequence[int] = field(default=())

    @property
    def family(self) -> type[TableName] | None:
        return type(self.workload.name("")) if self.workload else None


def table_cases(tables: Mapping[str, Table], gpus: Catalogue) -> Iterator[Case]:
    """Every table is loaded and chosen from. One for each number format and kind of GPU is launched too."""
    launched, devices = set(), set()
    for path, table in tables.items():
        name = name_of(path)
        assert name
        device = gpus.device_for(name.device)
        if (device, name.family) not in devices:
            devices.add((device, name.family))
            yield Case("dtype_names", device, {"family": name.family})
        yield Case("lookup", device, {"name": name}, path)
        if isinstance(name, HelionName):
            yield Case("helion_choices", device, {"kernel": name.kernel}, path)
        with suppress(CannotRun):
            workload, is_down = name.workload_to_compile(), isinstance(name, MoeName) and name.down
            boundaries = _boundaries(table, workload.BATCH_STEP)
            sizes = _runnable(workload, [workload.BATCH_STEP, *table.rows, *boundaries, workload.largest_batch])
            if not is_down:
                yield Case("resolve", device, {"shape": workload.shape, "batches": sizes}, path, workload, sizes)
            kind = workload.label, device.target, is_down
            if (device.sm or device.gfx) and boundaries and kind not in launched:
                launched.add(kind)
                some = _runnable(
                    workload, [sizes[0], *boundaries[:2], *boundaries[-2:], *table.rows.keys() & {64, 1024}]
                )
                yield from _launches(device, workload, some, path)


def default_cases(families: Collection[type[TableName]]) -> Iterator[Case]:
    rare = [workload for workload in RARE_WORKLOADS if type(workload.name("")) in families]
    for device in (gpu.device(gpu.devices[0]) for gpu in all_gpus() if gpu.name in GPUS):
        for workload in (popular := popular_workloads(families, ())) + rare:
            if device.has_fp8 or not workload.needs_fp8:
                sizes = [size * workload.BATCH_STEP for size in DEFAULT_SIZES]
                yield Case("defaults", device, {"shape": workload.shape, "batches": sizes}, None, workload, sizes)
                if workload in popular and device.sm == 90:
                    yield from _launches(
                        device, workload, [size * workload.BATCH_STEP for size in LAUNCHED_SIZES], None
                    )


def _launches(device: Device, workload: Workload, sizes: list[int], table: str | None) -> Iterator[Case]:
    """vLLM has two ways into an MoE layer."""
    arguments = {"shape": workload.shape, "batches": sizes, "keys": list(LAUNCH_KEYS), "has_table": table is not None}
    for served in (True, False) if isinstance(workload, MoeWorkload) else (False,):
        yield Case("launches", device, arguments | {"served": served}, table, workload, sizes)


def _boundaries(table: Table, step: int) -> list[int]:
    """The batch sizes on each side of every point where the nearest row changes."""
    keys = [(low, high) for low, high in pairwise(sorted(table.rows)) if table.rows[low] != table.rows[high]]
    return [(low + high) // 2 // step * step + offset for low, high in keys for offset in (0, step)]


def _runnable(workload: Workload, sizes: Sequence[int]) -> list[int]:
    return sorted(set(filter(workload.can_run, sizes)))
