"""What the outcomes of one file's rows mean for the people who would run them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from config_tables.families.problem import Problem
from config_tables.hardware.gpus import short_name
from workers.checks.tables.compiling.deep_tiles import DeepTiles, block_depth, is_too_deep
from workers.checks.tables.compiling.outcomes import Outcome
from workers.core.wording import code, listed
from workers.runtime.compiler import TENSOR_MEMORY_COLUMNS

REMEDY = "Use smaller tiles or fewer stages."
HEAVY_SPILL_BYTES = 512
"""A thread's registers hold about a kilobyte."""


def cannot_launch(outcome: Outcome) -> str | None:
    """The cause, in words that are true of every row that shares it."""
    needs, gpu = outcome.needs, outcome.row.device
    if outcome.plan.error:
        return f"Its launcher raises {code(outcome.plan.error)}."
    if needs.error:
        return f"Compiling fails: {code(needs.error)}."
    if gpu.shared_bytes and needs.shared_bytes > gpu.shared_bytes:
        return f"They need more shared memory than the GPU's {gpu.shared_bytes:,} bytes. {REMEDY}"
    if needs.tensor_columns > TENSOR_MEMORY_COLUMNS:
        return f"They need more tensor memory than the GPU's {TENSOR_MEMORY_COLUMNS} columns. {REMEDY}"
    return None


def is_bad(outcome: Outcome) -> bool:
    """Whether the row fails, or could not be tried."""
    return bool(cannot_launch(outcome) or outcome.plan.obstacle) or is_too_deep(outcome)


def launch_problems(outcomes: Sequence[Outcome]) -> Iterator[Problem]:
    by_cause = defaultdict(list)
    for outcome in outcomes:
        if cause := cannot_launch(outcome):
            by_cause[cause].append(outcome)
    for cause, group in by_cause.items():
        first, needed = group[0], ""
        if "shared memory" in cause:
            needed = f" The rows need up to {max(each.needs.shared_bytes for each in group):,} bytes."
        elif "tensor memory" in cause:
            needed = f" The rows need up to {max(each.needs.tensor_columns for each in group)} columns."
        is_certain = bool(first.plan.error) or (first.is_pinned and first.needs.is_repeatable)
        if not (is_certain or first.is_pinned):
            cause += " This commit uses a different Triton on this GPU, so the result may differ."
        what = "rows" if first.row.table else f"the {first.row.workload.label} default"
        headline = (
            f"{short_name(first.row.device.key)} {'cannot' if is_certain else 'may fail to'} launch {what} of {{}}"
        )
        problem = Problem("launch", "error" if is_certain else "warning", headline, cause)
        yield _at_rows(problem, group, f"{needed} The check used Triton {first.triton}.")


def spill_problems(outcomes: Sequence[Outcome]) -> Iterator[Problem]:
    if heavy := [
        each for each in outcomes if each.needs.spilled_bytes >= HEAVY_SPILL_BYTES and not cannot_launch(each)
    ]:
        cause = "Such rows are rarely the fastest. They may have been tuned with a different Triton version."
        amount = f" They spill up to {max(each.needs.spilled_bytes for each in heavy):,} bytes per thread."
        yield _at_rows(Problem("spills", "note", "Rows of {} spill registers", cause), heavy, amount)


def clamp_problems(outcomes: Sequence[Outcome]) -> Iterator[Problem]:
    if clamped := [each for each in outcomes if 0 < each.plan.k_tile < each.row.k_tile and not each.row.is_down]:
        size = max(each.plan.k_tile for each in clamped)
        cause = f"The launcher lowers it to {size}. Write that value, so that the table shows what really runs."
        problem = Problem("clamped-tile", "note", "vLLM clamps `BLOCK_SIZE_K` in {}", cause, key="BLOCK_SIZE_K")
        yield _at_rows(problem, clamped)


def deep_tile_problems(outcomes: Sequence[Outcome], tiles: DeepTiles) -> Iterator[Problem]:
    if deep := [each for each in outcomes if is_too_deep(each) and tiles.is_wrong(each) is not False]:
        depth = block_depth(deep[0].row.workload)
        if any(map(tiles.is_wrong, deep)):
            problem = Problem("wrong-result", "error", "Rows of {} give wrong results", "")
            proof = "The output was wrong in Triton's interpreter"
        else:
            problem = Problem("wrong-result", "warning", "Rows of {} may give wrong results", "")
            proof = "kernelwatch could not run the kernel to confirm this"
        cause = f"`BLOCK_SIZE_K` is larger than the {depth} values that share a scale. {proof}. Use at most {depth}."
        yield _at_rows(replace(problem, cause=cause, key="BLOCK_SIZE_K"), deep)


def _at_rows(problem: Problem, outcomes: Sequence[Outcome], more: str = "") -> Problem:
    batches, table = sorted(batch for each in outcomes for batch in each.row.batches), outcomes[0].row.table
    lines = tuple(table.line_of(batch, *filter(None, [problem.key])) for batch in batches) if table else ()
    return replace(problem, lines=lines, particulars=f"This affects batch {listed(batches)}.{more}")
