"""The slow half of the table review: everything that needs a compiler."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from config_tables.families import family_of, is_loader, name_of
from config_tables.families.base import CannotRun
from config_tables.families.helion import HelionName
from config_tables.hardware.gpus import short_name
from workers.checks.tables.compiling.changed_code import review_defaults, review_kernels
from workers.checks.tables.compiling.helion import review_entries
from workers.checks.tables.compiling.outcomes import Outcome
from workers.checks.tables.compiling.problems import is_bad
from workers.checks.tables.compiling.rows import Row, rows_of
from workers.checks.tables.compiling.sides import Sides, not_compiled
from workers.checks.tables.loading import is_loaded, sorted_by_device
from workers.core.errors import CannotCheck
from workers.core.report import Finding, Report
from workers.core.task import Task
from workers.core.wording import code, counted, listed
from workers.repo.tables import readable_tables
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.probing import ProbeError

MAX_ROWS = 1000


class CompileTask(Task):
    work: str = "compile"
    is_audit: bool = False


def concerns(path: str) -> bool:
    return name_of(path) is not None or is_loader(path)


def review(change: Change, task: CompileTask, context: RunContext) -> Report:
    with ExitStack() as running:
        sides = Sides(change, context, running)
        try:
            return Report.merged(
                [_review_new_rows(sides, task, context), review_kernels(sides), review_defaults(sides)]
            )
        except ProbeError as error:
            raise CannotCheck(f"The rows were not compiled: {code(error)}.") from error


def _review_new_rows(sides: Sides, task: CompileTask, context: RunContext) -> Report:
    change, rows, helion, reasons = sides.change, list[Row](), {}, defaultdict(list)
    tables = readable_tables(change.head, change.paths(name_of))
    former = readable_tables(change.base, tables)
    for path in sorted_by_device(tables):
        if not is_loaded(path, sides.head.loader):  # the table review reports that
            continue
        if family_of(path) is HelionName and not task.is_audit:
            helion[path] = tables[path]
        else:
            try:
                rows += rows_of(path, tables[path], sides.gpus, former.get(path))
            except CannotRun as reason:
                reasons[str(reason)].append(path)
    rows.sort(key=lambda row: -row.weight)
    if not task.is_audit and (rest := rows[MAX_ROWS:]):
        reasons[f"kernelwatch compiled only the {MAX_ROWS} largest of {len(rows)} rows."] = [row.path for row in rest]
        del rows[MAX_ROWS:]

    outcomes, pinned = sides.head.run(rows), sides.head.pinned
    parts = [sides.report(outcomes, with_notes=True), sides.group_quantised(rows), _summary(outcomes, pinned)]
    parts.append(Report(findings=[] if task.is_audit else list(_all_fit(outcomes))))
    parts.append(review_entries(change, helion, former, context))
    return Report.merged([*parts, *(not_compiled(*pair) for pair in reasons.items())])


def _summary(outcomes: Sequence[Outcome], pinned: str | None) -> Report:
    if not (compiled := [each for each in outcomes if each.plan.kernels or each.plan.error]):
        return Report()
    targets = listed(sorted({each.row.device.target for each in compiled}), most=12)
    used, rows = listed(sorted({each.triton for each in compiled})), counted(len(compiled), "distinct row")
    pin = "that version" if used == pinned else pinned or "no version"
    return Report.noting("tables", f"Compiled {rows} for {targets} with Triton {used}. The commit pins {pin}.")


def _all_fit(outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    by_device = defaultdict(list)
    for outcome in outcomes:
        by_device[outcome.row.device].append(outcome)
    for device, own in by_device.items():
        if device.shared_bytes and not any(map(is_bad, own)):
            largest = max(each.needs.shared_bytes for each in own)
            yield Finding(
                check="tables",
                rule="compiled",
                severity="note",
                headline=f"Every new row compiles for {short_name(device.key)}, and fits",
                detail=f"The largest needs {largest:,} of the GPU's {device.shared_bytes:,} bytes of shared memory.",
                paths=list(dict.fromkeys(each.row.path for each in own)),
            )
