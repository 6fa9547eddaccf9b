"""The slow half of the table review: whatever takes a compiler."""

from contextlib import ExitStack

from config_tables.families import FAMILIES, name_of
from workers.launching.judging import Judge
from workers.launching.new_defaults import review_new_defaults
from workers.launching.new_kernels import review_new_kernels
from workers.launching.new_rows import review_new_rows
from workers.report import CannotCheck, Report
from workers.source.probing import ProbeError
from workers.source.tree import Change
from workers.task import Task, Workbench
from workers.wording import code


def concerns(path: str) -> bool:
    return name_of(path) is not None or any(path in family.LOADERS for family in FAMILIES)


def review(change: Change, task: Task, bench: Workbench) -> Report:
    with ExitStack() as running:
        judge = Judge(change, bench, running)
        try:
            return Report.merged(
                [review_new_rows(judge, is_audit=task.is_audit), review_new_kernels(judge), review_new_defaults(judge)]
            )
        except ProbeError as error:
            raise CannotCheck(f"Rows were not compiled: {code(error)}.") from error
