"""Where the search starts: what vLLM does with no table, and what its tables for near shapes hold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from config_tables.families import name_of
from config_tables.families.base import TableName, Workload
from config_tables.gpus import Device, device_for
from config_tables.rows import nearest_row, row_faults
from config_tables.table import Config, TableError
from workers.report import CannotCheck
from workers.tables.faults import read_table
from workers.tables.loader import Loader

NEAR_TABLES = 6
# What another card costs, in doublings of the shape.
SAME_ARCH, OTHER_ARCH = 1, 3


def hints(
    loader: Loader, device: Device, workload: Workload, batches: Sequence[int], *, own_shape: bool = True
) -> list[Config]:
    wanted = workload.name(device.key)
    names = {
        path: name
        for path in loader.tree.paths
        if (name := name_of(path)) and (own_shape or name.sizes != wanted.sizes)
    }
    ranked = sorted((_distance(name, wanted, device), path) for path, name in names.items())
    rows = loader.defaults(device, workload, batches)
    for distance, path in ranked[:NEAR_TABLES]:
        if distance < float("inf"):
            rows += _rows(loader, path, batches)
    return [row for row in rows if not any(row_faults(row))]


def _distance(name: TableName, wanted: TableName, device: Device) -> float:
    other = device_for(name.device)
    if other.platform != device.platform:
        return float("inf")
    return wanted.distance(name) + (
        0 if other.key == device.key else SAME_ARCH if other.sm == device.sm else OTHER_ARCH
    )


def _rows(loader: Loader, path: str, batches: Sequence[int]) -> Iterator[object]:
    with suppress(TableError, CannotCheck):
        if rows := read_table(loader.tree, path).rows:
            yield from (rows[nearest_row(rows, batch)] for batch in batches)
