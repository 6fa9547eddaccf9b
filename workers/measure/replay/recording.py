"""Runs the largest cases of the tests that reach some kernels, on one side or on both at once."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from workers.core.report import NotChecked
from workers.core.wording import code
from workers.measure.replay.messages import Input, Run
from workers.measure.replay.session import ReplaySession
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Definition
from workers.repo.source.tests import is_test_file, tests_reaching
from workers.runtime.probing import ProbeError

T = TypeVar("T")
U = TypeVar("U")
ENGINE_PACKAGE = "vllm/v1/"
"""A dense model launches no kernel that this package does not import."""
MAX_FRUITLESS = 4


@dataclass(frozen=True)
class Effort:
    """For each kernel. Its first case is always run."""

    cases: int
    seconds: float


def in_parallel(work: Callable[[T], U], items: Sequence[T]) -> list[U]:
    with ThreadPoolExecutor(max(1, len(items))) as pool:
        return list(pool.map(work, items))


def run_on(sessions: Sequence[ReplaySession], given: Input) -> list[Run]:
    return in_parallel(lambda session: session.run(given), sessions)


def engine_may_launch(kernels: Sequence[Definition], graph: Graph) -> bool:
    return any(path.startswith(ENGINE_PACKAGE) for kernel in kernels for path in graph.importers(kernel))


def not_served(runs: Iterable[tuple[Input, Run]], what: str, check: str) -> Iterator[NotChecked]:
    """`what` is a sentence's start, such as "No kernel was timed"."""
    for error in (run.error for given, run in runs if given.is_engine and run.error):
        reason = f"{what} at a served size. The two-layer model stops with {code(error, 160)}."
        yield NotChecked(check=check, subject="the speed at served sizes", reason=reason)


def tests_of(kernels: Sequence[Definition], graph: Graph) -> dict[str, dict[str, list[str]]]:
    """By kernel, and then by file."""
    found = {kernel.id: tests_reaching(graph, kernel).items() for kernel in kernels}
    return {kernel: {file: names for file, names in own if is_test_file(file)} for kernel, own in found.items()}


def run_tests(
    sessions: Sequence[ReplaySession], tests: Mapping[str, Mapping[str, Sequence[str]]], effort: Effort
) -> Iterator[tuple[Input, list[Run]]]:
    """The last session's tests count. A further file is tried only for a kernel that was not yet launched."""
    done, launched = set[str](), set[str]()
    for kernel, files in tests.items():
        for file, names in files.items():
            cases: list[Input] = []
            with suppress(ProbeError):  # the file cannot be imported here
                cases = [] if kernel in launched else sessions[-1].cases(file, names)
            count, end = 0, time.monotonic() + effort.seconds
            for given in (each for each in cases if each.key not in done):
                done.add(given.key)
                yield given, (runs := run_on(sessions, given))
                launched.update(each for run in runs for call in run.calls.values() for each in call.kernels)
                count += runs[-1].outcome != "skipped"
                if count >= effort.cases or (time.monotonic() > end and (kernel in launched or count >= MAX_FRUITLESS)):
                    break
