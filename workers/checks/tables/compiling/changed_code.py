"""Compiles a changed kernel or launcher with the existing tables, and a changed default config for each kind of GPU."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from config_tables.families import FAMILIES, family_of, is_loader
from config_tables.families.base import CannotRun, TableName, Workload
from config_tables.families.popular import GPUS, popular_workloads
from config_tables.families.rows import row_problems
from config_tables.families.table import Config, distinct
from config_tables.hardware.gpus import Device, all_gpus
from workers.checks.tables.compiling.outcomes import Outcome
from workers.checks.tables.compiling.problems import cannot_launch, is_bad, launch_problems
from workers.checks.tables.compiling.rows import Row, by_form, rows_of
from workers.checks.tables.compiling.sides import Sides
from workers.checks.tables.findings import report_of
from workers.checks.tables.loading import is_loaded, sorted_by_device
from workers.core.report import Report
from workers.core.wording import counted, listed
from workers.repo.tables import readable_tables
from workers.repo.tree import Change, Tree
from workers.runtime.loader import Loader, LoaderFailed

LARGEST_PER_TARGET = 2


def review_kernels(sides: Sides) -> Report:
    if not (rows := list(_existing_rows(sides))):
        return Report()
    # A launcher that refuses one row refuses all of its form, so all are checked without compiling any.
    forms = by_form(rows)
    deepest = [max(form, key=lambda row: row.k_tile) for form in forms]
    form_of = {row.key: form for row, form in zip(deepest, forms, strict=True)}
    planned = [_as_for(row, each) for each in sides.compare(deepest, compiling=False) for row in form_of[each.row.key]]
    largest = _largest(each.row for each in planned if not is_bad(each))
    summary = (
        f"Ran the changed launchers with every kind of row in {counted(len({row.path for row in rows}), 'table')}, "
        f"and compiled the {len(largest)} rows with the largest tiles for their GPUs."
    )
    report = sides.report([*planned, *sides.compare(largest)])
    return Report.merged([report, sides.group_quantised(rows, only_if_worse=True), Report.noting("tables", summary)])


def _existing_rows(sides: Sides) -> Iterator[Row]:
    families, change = _families_with_new_kernels(sides.change), sides.change
    paths = {path for path in change.head.paths if family_of(path) in families}
    tables = readable_tables(change.head, paths - set(change.paths(paths.__contains__)))
    for path in sorted_by_device(tables):
        if is_loaded(path, sides.head.loader):
            with suppress(CannotRun):
                yield from rows_of(path, tables[path], sides.gpus)


def _families_with_new_kernels(change: Change) -> list[type[TableName]]:
    changed = change.paths(is_loader)
    # The table review reports a file that Python cannot parse.
    edited = {
        each for each in changed if _launching_code(change.head, each) not in (None, _launching_code(change.base, each))
    }
    return [family for family in FAMILIES if any(map(family.is_loader, edited))]


def _launching_code(tree: Tree, path: str) -> list[str] | None:
    """The kernels in a file, and the functions that launch them."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        definitions = (ast.unparse(node) for node in ast.parse(tree.text(path) or "").body)
        return [text for text in definitions if "triton.jit" in text or "[grid](" in text]
    return None


def _largest(rows: Iterable[Row]) -> list[Row]:
    """If a new kernel needs more memory, these are the first to show it."""
    targets = defaultdict(list)
    for row in sorted(rows, key=lambda row: -row.weight):
        targets[row.workload.family, row.device.target].append(row)
    return [row for alike in targets.values() for row in alike[:LARGEST_PER_TARGET]]


def _as_for(row: Row, deepest: Outcome) -> Outcome:
    """Applies the outcome of the row with the deepest K tile to another row of its form."""
    return replace(
        deepest, row=row, plan=deepest.plan.model_copy(update={"k_tile": min(deepest.plan.k_tile, row.k_tile)})
    )


def review_defaults(sides: Sides) -> Report:
    families = [family for family in FAMILIES if sides.change.paths(family.is_loader)]
    if not families or not (changed := list(_changed_defaults(sides.base.loader, sides.head.loader, families))):
        return Report()
    problems = []
    for outcome, (new, old) in zip(sides.head.run([new for new, _ in changed]), changed, strict=True):
        if cannot_launch(outcome) and not cannot_launch(sides.base.run([old])[0]):
            problems += [(new.path, problem) for problem in launch_problems([outcome])]
    summary = f"Compiled {counted(len(changed), 'changed default config')} for {listed(GPUS)}."
    return Report.merged([report_of(problems), Report.noting("tables", summary)])


def _changed_defaults(base: Loader, head: Loader, families: list[type[TableName]]) -> Iterator[tuple[Row, Row]]:
    """Each new config, and the one that it replaces at its largest batch size."""
    for device in (gpu.device(gpu.devices[0]) for gpu in all_gpus() if gpu.name in GPUS):
        for workload in popular_workloads(families, ()):
            if device.has_fp8 or not workload.needs_fp8:
                before, after = (_defaults(loader, device, workload) for loader in (base, head))
                changed = {batch: config for batch, config in after.items() if before.get(batch, config) != config}
                for config in distinct(changed.values()):
                    batches = tuple(batch for batch in changed if changed[batch] == config)
                    new = Row(device, workload, config, batches, workload.name(device.key).LOADERS[0])
                    yield new, replace(new, config=before[batches[-1]])


def _defaults(loader: Loader, device: Device, workload: Workload) -> dict[int, Config]:
    with suppress(LoaderFailed):
        configs = zip(workload.usual_batches, loader.defaults(device, workload, workload.usual_batches), strict=False)
        return {batch: config for batch, config in configs if not any(each.is_error for each in row_problems(config))}
    return {}
