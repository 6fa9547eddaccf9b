"""Timings as a table, with the conditions under which they hold."""

from collections import Counter
from statistics import geometric_mean

from bot.views.document import Fold, Paragraph, Table
from workers.kernels.verdicts import CONFIDENCE, SMALLEST_CHANGE
from workers.report import Comparison, Setup, TimedRow
from workers.wording import code


def timings(comparison: Comparison, command: str) -> Fold:
    tally = Counter(row.verdict for row in comparison.rows)
    counts = ", ".join(f"{tally[word]} {word}" for word in ("slower", "faster", "same", "unsure") if tally[word])
    what = ", ".join(filter(None, [comparison.model, comparison.workload]))
    sides = f"Before: {comparison.base_uses}. After: {comparison.head_uses}."
    return Fold(
        f"Times for {comparison.title} ({what}): {counts}",
        [
            Paragraph(f"{layer(comparison)} {sides} {comparison.backend}"),
            Table(
                ["Batch", "Before, µs", "After, µs", "Change", "Interval", "Verdict"],
                [_timed_row(row) for row in comparison.rows],
                numeric=range(5),
            ),
            Paragraph(f"{conditions(comparison)} Repeat it with {code(command)}."),
        ],
    )


def layer(setup: Setup) -> str:
    model = f"{setup.model}{' (assumed from the shape)' if setup.model_assumed else ''}"
    return f"{model}, {setup.workload}." if model else f"For {setup.workload}."


def conditions(setup: Setup) -> str:
    used = setup.conditions
    return (
        f"{used.device}, driver {used.driver}, torch {used.torch}, Triton {used.triton}. Times are {setup.timed}; "
        f"they are not serving speed. The intervals hold together with {CONFIDENCE:.0%} confidence, and a change "
        f"under {SMALLEST_CHANGE:.0%} does not count."
    )


def _timed_row(row: TimedRow) -> list[str]:
    times = [f"{geometric_mean(samples):.1f}" for samples in (row.base_us, row.head_us)]
    if row.estimate is None:
        return [str(row.batch), *times, "", "", "same config"]
    change, low, high = (f"{ratio - 1:+.1%}" for ratio in (row.estimate.ratio, row.estimate.low, row.estimate.high))
    word = {"slower": "🔺 slower", "faster": "faster"}.get(row.verdict, row.verdict)
    return [str(row.batch), *times, change, f"{low[:-1]} to {high[:-1]}", word]
