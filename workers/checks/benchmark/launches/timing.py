"""Chooses the pairs that are worth timing, and gives them to the A/B runner."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from workers.checks.benchmark.launches.pairs import Pair
from workers.core.progress import Progress
from workers.core.task import Thresholds
from workers.core.wording import code, numbered
from workers.measure.ab import Call, Case, Failure, Results, compare, take_turns
from workers.measure.replay.recording import in_parallel
from workers.measure.replay.resolution import HOST_MEMORY_US, is_too_small, resolution
from workers.measure.results import Estimate, Measure
from workers.measure.verdicts import StoppingRule
from workers.runtime.probing import ProbeError

MAX_TEST_CASES, MAX_SCRIPT_CASES, FIRST_ROUNDS = 4, 6, 2


def longest(pairs: Sequence[Pair]) -> list[Pair]:
    """The engine's calls, and the longest of the others. Each test has its turn before any gets a second."""
    turns, ranked = Counter[str](), list[tuple[int, int, Pair]]()
    for pair in sorted(pairs, key=lambda pair: -min(pair.base.rough_us, pair.head.rough_us)):
        ranked.append((turns[pair.attempt.input.test], len(ranked), pair))
        turns[pair.attempt.input.test] += 1
    others = [pair for *_, pair in sorted(ranked) if not pair.attempt.input.is_engine]
    limit = MAX_TEST_CASES if any(pair.attempt.input.is_test for pair in others) else MAX_SCRIPT_CASES
    return [*(pair for pair in pairs if pair.attempt.input.is_engine), *others[:limit]]


def time_pairs(by_title: Mapping[str, Sequence[Pair]], thresholds: Thresholds, progress: Progress) -> Results:
    cases, small = dict[Case, Pair](), dict[Case, Measure]()
    for title, pairs in by_title.items():
        for label, pair in zip(numbered(pair.label for pair in pairs), pairs, strict=True):
            case = Case(label, partial(_staged, pair, 0), partial(_staged, pair, 1), title=title)
            calls, launches = [case.base(), case.head()], max(len(pair.base.launches), len(pair.head.launches))
            if len(ready := [call for call in calls if isinstance(call, Call)]) == len(calls):
                base, head = take_turns(ready, FIRST_ROUNDS)
                case = replace(case, resolution=resolution(time := max(min(base), min(head)), launches))
                if is_too_small(time, launches, pair.attempt.sessions[1].overhead_us()):
                    small[case] = Measure(
                        label=label, unit="µs", base=base, head=head, estimate=None, is_too_small=True
                    )
            cases[case] = pair
    timed = [case for case in cases if case not in small]
    sessions = list(dict.fromkeys(session for case in timed for session in cases[case].attempt.sessions))
    results = compare(timed, sessions, StoppingRule(len(timed), thresholds), progress)
    rows = results.rows | small
    results.rows = {case: rows[case] for case in cases if case in rows}
    for case, row in results.rows.items():
        _describe(row, cases[case])
        if _allow_for_host_memory(row, cases[case]):
            results.biased.append(row)
    return results


def _allow_for_host_memory(row: Measure, pair: Pair) -> bool:
    """Each process has its own latency to host memory. If that can explain the change, the row becomes unsure."""
    launches = max(sum(each.uses_host_memory for each in call.launches) for call in (pair.base, pair.head))
    margin = launches * HOST_MEMORY_US / min(row.base)
    if not row.estimate or row.verdict not in ("slower", "faster") or abs(row.estimate.ratio - 1) >= margin:
        return False
    ratio = row.estimate.ratio
    row.estimate = Estimate(ratio=ratio, low=ratio / (1 + margin), high=ratio + margin, verdict="unsure")
    return True


def _staged(pair: Pair, side: int) -> Call | Failure:
    """After a restart, both sides record the call again at the same time."""
    try:
        if side == 0:
            in_parallel(lambda session: session.hold(pair.name), pair.attempt.sessions)
        return pair.attempt.sessions[side].stage(pair.name)
    except ProbeError as error:
        return Failure("launch", code(error))


def _describe(row: Measure, pair: Pair) -> None:
    row.inputs, row.output = ". ".join(filter(None, [f"From {pair.attempt.source}", pair.head.sizes])), pair.output
    old, new = ([each.kernel.partition("::")[2] for each in call.launches] for call in (pair.base, pair.head))
    if old != new:
        row.base_kernels, row.head_kernels = old, new
