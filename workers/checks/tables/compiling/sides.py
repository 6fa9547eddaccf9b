"""Compiles rows on both sides of a change, and reports what is wrong with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from config_tables.families.problem import Problem
from workers.checks.tables.compiling.deep_tiles import DeepTiles
from workers.checks.tables.compiling.outcomes import Outcome, Side
from workers.checks.tables.compiling.problems import (
    clamp_problems,
    deep_tile_problems,
    is_bad,
    launch_problems,
    spill_problems,
)
from workers.checks.tables.compiling.rows import Row, by_form
from workers.checks.tables.findings import report_of
from workers.core.report import Report
from workers.core.wording import code, file_names
from workers.repo.profiles import gpus_for_review
from workers.repo.tree import Change
from workers.runtime.context import RunContext


class Sides:
    def __init__(self, change: Change, context: RunContext, running: ExitStack) -> None:
        self.change, self.gpus = change, gpus_for_review(change)
        self.base = Side(change.base, context, running, self.gpus)
        self.head = Side(change.head, context, running, self.gpus)
        self._deep_tiles = DeepTiles(change.head, context.sandbox, running)

    def compare(self, rows: Sequence[Row], *, compiling: bool = True) -> list[Outcome]:
        """The head's outcomes, without the rows that are bad on the base too."""
        outcomes = self.head.run(rows, compiling=compiling)
        before = self.base.run([each.row for each in outcomes if is_bad(each)], compiling=compiling)
        old = {each.row.key for each in before if is_bad(each)}
        return [_without_excuse(each) for each in outcomes if each.row.key not in old]

    def report(self, outcomes: Iterable[Outcome], *, with_notes: bool = False) -> Report:
        by_path, obstacles = defaultdict(list), defaultdict(list)
        for each in outcomes:
            by_path[each.row.path].append(each)
            if error := each.plan.obstacle:
                obstacles[f"vLLM's default config also fails here, with {code(error)}."].append(each.row.path)
        problems = []
        for path, own in sorted(by_path.items()):
            notes = [*spill_problems(own), *clamp_problems(own)] if with_notes else ()
            found = [*launch_problems(own), *deep_tile_problems(own, self._deep_tiles), *notes]
            problems += [(path, problem) for problem in found]
        return Report.merged([report_of(problems), *(not_compiled(*pair) for pair in obstacles.items())])

    def group_quantised(self, rows: Iterable[Row], *, only_if_worse: bool = False) -> Report:
        forms = {form[0].key: form for form in by_form(filter(None, (row.group_quantised for row in rows)))}
        run, problems = self.compare if only_if_worse else self.head.run, []
        for outcome in run([form[0] for form in forms.values()], compiling=False):
            if error := outcome.plan.error:
                cause = f"For a checkpoint with groups of scales, its launcher raises {code(error)}."
                problem = Problem("launch", "warning", "Some checkpoints cannot launch rows of {}", cause)
                problems += [(row.path, problem) for row in forms[outcome.row.key]]
        return report_of(problems)


def _without_excuse(outcome: Outcome) -> Outcome:
    """A kernel that works on the base and fails with every config is broken. The table review covers launchers."""
    if (first := outcome.excused) and (first.needs.error or first.plan.reached_kernel):
        return replace(first, row=outcome.row)
    return outcome


def not_compiled(reason: str, paths: Iterable[str]) -> Report:
    return Report.skipping("tables", f"The rows of {file_names(dict.fromkeys(paths))} were not compiled. {reason}")
