"""The A/B runner: times two sides of any case in turns, and confirms bad news in fresh processes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from workers.core.progress import Progress, quietly
from workers.measure.results import Estimate, Measure
from workers.measure.verdicts import StoppingRule, combined


class Timer(ABC):
    """A process that holds calls and times them. Two sides may share one."""

    @abstractmethod
    def time(self, calls: Sequence[str]) -> list[float]:
        """One sample for each name, in that order."""

    @abstractmethod
    def restart(self) -> None:
        """Later calls are staged and timed in a fresh process."""

    def prepare_restart(self) -> None:  # noqa: B027 - most have nothing to prepare
        """May start that process early, if it leaves the GPU alone."""


@dataclass(frozen=True)
class Call:
    """One side of a case, ready to be timed."""

    timer: Timer
    name: str
    kernels: Sequence[str] = ()
    fingerprint: str | None = None
    """Equal where both sides give the GPU exactly the same work."""


@dataclass(frozen=True)
class Failure:
    rule: Literal["launch", "wrong-result"]
    cause: str

    @property
    def is_certain(self) -> bool:
        """Any other exception may come from the way that the probe calls the commit's code."""
        signs = ("CompilationError", "OutOfResources", "PTXASError", "CUDA error", "AcceleratorError")
        return self.rule == "wrong-result" or any(sign in self.cause for sign in signs)


@dataclass(frozen=True, eq=False)
class Case:
    """Each side builds its inputs, checks its output if there is a reference, and gives the call to time."""

    label: str
    base: Callable[[], Call | Failure]
    head: Callable[[], Call | Failure]
    batch: int | None = None
    title: str = ""
    """Cases with the same title are reported together."""
    resolution: float = 0
    """A change of this share cannot be told from the effects of the clock and of where memory lies."""

    def __str__(self) -> str:
        return f"{self.label} at batch {self.batch}" if self.batch else self.label


@dataclass
class Results:
    rule: StoppingRule
    rows: dict[Case, Measure] = field(default_factory=dict)
    base_failures: dict[Case, Failure] = field(default_factory=dict)
    head_failures: dict[Case, Failure] = field(default_factory=dict)
    repeated: list[Measure] = field(default_factory=list)
    """The rows that were timed again in fresh processes."""
    biased: list[Measure] = field(default_factory=list)
    """Those of them that are unsure because they read host memory."""
    confirmed_failures: set[tuple[str, str]] = field(default_factory=set)
    """The title and rule of each failure that happened again in a fresh process."""


def compare(
    cases: Sequence[Case], timers: Sequence[Timer], rule: StoppingRule, progress: Progress = quietly
) -> Results:
    """`timers` has one process for each side, or one for both."""
    results, to_repeat = Results(rule), list[Case]()
    for number, case in enumerate(cases):
        progress(f"Timing {case} ({number + 1} of {len(cases)})", number / len(cases))
        base, head = case.base(), case.head()
        if isinstance(head, Failure):
            results.head_failures[case] = head
        if isinstance(base, Failure):
            results.base_failures[case] = base
            continue
        if isinstance(head, Call):
            row = results.rows[case] = _row(case, base, head, rule.at(case.resolution))
            # If each side has its own process, a slow one on the base looks like a gain.
            if row.verdict != "slower" and (row.verdict != "faster" or len(timers) == 1):
                continue
        to_repeat.append(case)
        for timer in timers:
            timer.prepare_restart()
    for timer in timers if to_repeat else ():
        timer.restart()
    # Failures come last, because they may need the compilers or break the process.
    for number, case in enumerate(sorted(to_repeat, key=lambda case: case in results.head_failures)):
        progress(f"Confirming {case} in a fresh process ({number + 1} of {len(to_repeat)})", number / len(to_repeat))
        _confirm(case, results)
    return results


def _confirm(case: Case, results: Results) -> None:
    """One process proves nothing: where its memory happens to lie can slow it, and an earlier kernel can damage it."""
    if failure := results.head_failures.get(case):
        if (case.title, failure.rule) not in results.confirmed_failures and isinstance(case.head(), Failure):
            results.confirmed_failures.add((case.title, failure.rule))
        return
    base, head, rule = case.base(), case.head(), results.rule.at(case.resolution).for_confirming()
    again = _row(case, base, head, rule) if isinstance(base, Call) and isinstance(head, Call) else None
    results.rows[case] = combined(results.rows[case], again, rule.thresholds.smallest_change)
    results.repeated.append(results.rows[case])


def measure(calls: Sequence[Call], rule: StoppingRule) -> tuple[list[list[float]], list[Estimate]]:
    """Each call's samples, and the last call's time over each other's. It samples until all are settled."""
    samples: list[list[float]] = [[] for _ in calls]
    for rounds in rule.looks:
        for side, more in zip(samples, take_turns(calls, rounds - len(samples[0])), strict=True):
            side += more
        estimates = [rule.estimate(side, samples[-1]) for side in samples[:-1]]
        if all(map(rule.is_settled, estimates)):
            break
    return samples, estimates


def take_turns(calls: Sequence[Call], rounds: int) -> list[list[float]]:
    """In the order A, B, B, A, so that drift reaches all alike. Consecutive turns of one process are one request."""
    order = [call for number in range(rounds) for call in (reversed(calls) if number % 2 else calls)]
    requests = groupby(order, lambda call: call.timer)
    times = [time for timer, turns in requests for time in timer.time([call.name for call in turns])]
    return [[time for turn, time in zip(order, times, strict=True) if turn is call] for call in calls]


def _row(case: Case, base: Call, head: Call, rule: StoppingRule) -> Measure:
    is_same_code = base == head or (base.fingerprint is not None and base.fingerprint == head.fingerprint)
    samples, estimates = measure([base] if is_same_code else [base, head], rule)
    return Measure(
        label=case.label,
        batch=case.batch,
        unit="µs",
        base=samples[0],
        head=samples[-1],
        estimate=next(iter(estimates), None),
        is_same_code=is_same_code,
        base_kernels=list(base.kernels),
        head_kernels=list(head.kernels),
    )
