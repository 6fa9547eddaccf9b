"""What is wrong with one table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from config_tables.families import family_of
from config_tables.families.base import TableName
from config_tables.families.moe import MoeName
from config_tables.gpus import device_for, device_key, gpu_reporting, gpu_resembling
from config_tables.rows import RowFault, row_faults
from config_tables.table import MAX_TABLE_BYTES, Table, TableError, parse_table
from workers.report import CannotCheck, Severity
from workers.source.tree import Tree
from workers.tables.loader import Loader
from workers.wording import code, file_names, listed


@dataclass(frozen=True)
class Fault:
    """Faults that compare equal share a cause, and make one finding."""

    rule: str
    severity: Severity
    headline: str
    """With `{}` where the tables are named."""
    cause: str
    lines: tuple[int, ...] = field(default=(), compare=False)
    particulars: str = field(default="", compare=False)
    """What holds for this file only."""

    def is_no_worse_than(self, old: "Fault") -> bool:
        if self.rule == old.rule == "unreachable":  # a table is no deader for a new reason
            return self.severity == old.severity
        return self == old and len(self.lines) <= len(old.lines)


def read_table(tree: Tree, path: str) -> Table:
    if tree.is_link(path):
        raise CannotCheck(f"{file_names([path])} is a symbolic link, and links are never followed.")
    if tree.sizes([path])[0] > MAX_TABLE_BYTES:
        raise CannotCheck(f"{file_names([path])} is over the limit of {MAX_TABLE_BYTES // 1024} KiB for a table.")
    return parse_table(tree.contents([path])[0])


def faults_of(path: str, loader: Loader) -> list[Fault]:
    family = family_of(path)
    assert family
    name = family.parse(path)
    if isinstance(name, MoeName) and name.backend:
        raise CannotCheck(f"Tables for the {code(name.backend)} backend have a loader of their own.")
    try:
        table = read_table(loader.tree, path)
    except TableError as error:
        return [_unreadable(f"Loading it raises an error: {error}.", error.line)]
    if name is None:
        return [_never_loaded(f"Its loader asks for names of the form {code(family.FORM)}.")]
    return [*_loader_faults(path, name, table, loader), *_device_faults(name), *_content_faults(name, table)]


def is_loaded(path: str, name: TableName, loader: Loader) -> bool:
    return not any(_loader_faults(path, name, Table("", {}, ()), loader))


def _unreadable(cause: str, line: int) -> Fault:
    return Fault("invalid", "error", "vLLM cannot read {}", cause, (line,))


def _never_loaded(cause: str, particulars: str = "") -> Fault:
    return Fault("unreachable", "error", "vLLM will never load {}", cause, particulars=particulars)


def _loader_faults(path: str, name: TableName, table: Table, loader: Loader) -> Iterator[Fault]:
    device = device_for(name.device)
    if name.dtype not in (dtypes := loader.dtype_names(device, name.family)):
        known = listed((code(dtype) for dtype in dtypes if dtype), most=10)
        yield _never_loaded(
            f"Its loader never asks for the dtype {code(name.dtype)}, only for {known}; bf16 and fp16 tables name none."
        )
        return
    if isinstance(name, MoeName) and name.block_shape and not name.dtype:
        yield _never_loaded("Only quantised weights have a block shape, and their tables name a dtype as well.")
        return
    lookup = loader.lookup(device, name)
    if not lookup.sought:
        raise CannotCheck(f"The loader of {code(loader.tree.label)} looked for no file when asked for a table.")
    if path not in lookup.sought:
        wanted = PurePosixPath(lookup.sought[-1])
        if wanted.name == PurePosixPath(path).name:
            yield _never_loaded(f"Its loader looks in {code(wanted.parent)}. Move it there.")
        else:
            yield _never_loaded("Its loader spells the name differently.", f"It asks for {code(wanted.name)}.")
    elif lookup.error:
        culprit = next((key for key in table.entries if repr(key) in lookup.error), None)
        yield _unreadable(f"Its loader raises {code(lookup.error)}.", table.line_of(culprit) if culprit else 1)


def _device_faults(name: TableName) -> Iterator[Fault]:
    if not gpu_reporting(name.device) and (meant := gpu_resembling(name.device)):
        reported = listed(code(device_key(device)) for device in meant.devices)
        cause = f"Only a card that calls itself {code(name.device)} loads it; {meant.name} is known as {reported}."
        yield Fault("unreachable", "warning", "Perhaps no card will load {}", cause)


def _content_faults(name: TableName, table: Table) -> Iterator[Fault]:
    if not table.rows:
        yield Fault("invalid", "warning", "There are no rows in {}", "vLLM will use its default heuristic.")
    for key in dict.fromkeys(table.repeated_keys):
        yield Fault("invalid", "warning", "A key is repeated in {}", f"Only the last {code(key, 40)} counts.")

    batches: dict[RowFault, list[int]] = defaultdict(list)
    for batch, row in table.rows.items():
        for fault in row_faults(row, name.required_keys):
            batches[fault].append(batch)
    for fault, rows in batches.items():
        yield Fault(
            "invalid",
            "error" if fault.certain else "warning",
            f"vLLM {'cannot' if fault.certain else 'may fail to'} launch rows of {{}}",
            f"{fault.cause[0].upper()}{fault.cause[1:]}.",
            tuple(table.line_of(batch, fault.key) if fault.key else table.line_of(batch) for batch in rows),
            f"This concerns batch {listed(rows)}.",
        )
