"""Turns measurements into findings."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from workers.kernels.comparing import Failure
from workers.report import Comparison, Finding, Location, Severity, TimedRow, Verdict
from workers.wording import listed

FAILING_RATIO = 1.05

Locate = Callable[[Sequence[int]], list[Location]]
"""The lines of the rows that serve these batch sizes."""


def is_far_slower(row: TimedRow) -> bool:
    return row.estimate is not None and row.estimate.low > FAILING_RATIO


def speed_findings(comparisons: Sequence[Comparison], doubt: str | None, locate: Locate) -> Iterator[Finding]:
    """For one table. `doubt` says why a far slower row does not fail the check; None if it does."""
    first = comparisons[0]
    # Which rows are slower can vary from run to run. The finding is the same for as long as the table is.
    identity = hashlib.sha256(repr([sorted(row.head_config.items()) for row in first.rows]).encode()).hexdigest()

    def finding(rule: str, severity: Severity, headline: str, detail: str, batches: Sequence[int] = ()) -> Finding:
        return Finding(
            check="benchmark",
            rule=rule,
            severity=severity,
            headline=headline,
            detail=detail.strip(),
            paths=[first.path],
            locations=locate(batches),
            identity=identity,
        )

    slower, faster, unsure = (_batches(comparisons, verdict) for verdict in ("slower", "faster", "unsure"))
    faster = [batch for batch in faster if batch not in slower]  # with one kind of scales, and not with another
    if slower:
        far = any(is_far_slower(row) for comparison in comparisons for row in comparison.rows)
        severity: Severity = "error" if far and doubt is None else "warning"
        remedy = f"Retune those rows, or give them the configs of {first.base_uses}."
        detail = f"{_extreme(comparisons, 'slower')} {remedy} {doubt if far and doubt else ''}"
        yield finding("slower", severity, f"{first.title} is slower at batch {_spans(slower, first)}", detail, slower)
    if faster:
        detail = _extreme(comparisons, "faster")
        yield finding("faster", "note", f"{first.title} is faster at batch {_spans(faster, first)}", detail)
    if unsure:
        detail = "The times varied too much to say. Run it again on a GPU that nothing else is using."
        yield finding("unsure", "note", f"{first.title} has no verdict at batch {_spans(unsure, first)}", detail)
    if not (slower or faster or unsure):
        yield finding("same-speed", "note", f"{first.title} is as fast as before", f"Timed for {_layer(first)}.")


def failure_findings(
    path: str, title: str, failures: dict[int, Failure], doubt: str, locate: Locate
) -> Iterator[Finding]:
    batches: dict[str, list[int]] = defaultdict(list)
    for batch, failure in sorted(failures.items()):
        batches[failure.rule].append(batch)
    for rule, failing in batches.items():
        effect = "cannot be launched" if rule == "launch" else "gives wrong results"
        yield Finding(
            check="benchmark",
            rule=rule,
            severity="warning" if doubt else "error",
            headline=f"{title} {effect} at batch {listed(failing)}",
            detail=f"At batch {failing[0]}: {failures[failing[0]].cause}. Change those rows. {doubt}".strip(),
            paths=[path],
            locations=locate(failing),
        )


def _batches(comparisons: Sequence[Comparison], verdict: Verdict) -> list[int]:
    return sorted({row.batch for comparison in comparisons for row in comparison.rows if row.verdict == verdict})


def _extreme(comparisons: Sequence[Comparison], verdict: Verdict) -> str:
    candidates = [
        (row.estimate.ratio, row.batch, index)
        for index, comparison in enumerate(comparisons)
        for row in comparison.rows
        if row.estimate and row.verdict == verdict
    ]
    ratio, batch, index = (max if verdict == "slower" else min)(candidates)
    where = comparisons[index]
    return (
        f"At {'worst' if verdict == 'slower' else 'best'} it takes {ratio:.2f}× the time of {where.base_uses}, "
        f"at batch {batch} ({_layer(where)})."
    )


def _layer(comparison: Comparison) -> str:
    model = f"{comparison.model}{', assumed' if comparison.model_assumed else ''}"
    return f"{model}; {comparison.workload}" if model else comparison.workload


def _spans(batches: Sequence[int], comparison: Comparison) -> str:
    """`1–4 and 96`, where every size that was timed from 1 to 4 is among the batches."""
    timed = sorted({*batches, *(row.batch for row in comparison.rows)})
    spans: list[list[int]] = []
    for batch in batches:
        if spans and timed.index(batch) == timed.index(spans[-1][-1]) + 1:
            spans[-1].append(batch)
        else:
            spans.append([batch])
    return listed((f"{span[0]}–{span[-1]}" if span[1:] else span[0] for span in spans), most=8)
