"""The recorded calls of one kernel, as the search and the validation see them. A case's number is its batch size."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from config_tables.families.space import TRITON_DEFAULTS
from config_tables.families.table import Config
from workers.core.errors import CannotCheck
from workers.core.wording import code
from workers.measure.ab import Call, Failure
from workers.measure.replay.messages import Input, Launch, Recorded, Run
from workers.measure.replay.resolution import is_too_small
from workers.measure.replay.session import ReplaySession
from workers.measure.session import BatchConfig
from workers.runtime.probing import ProbeError
from workers.tuning.search import Candidate, Result

MAX_CRASHES, POLL_S = 3, 0.02
MIN_RESULTS = 8
"""The time limit waits for so many. On a few cores, compiling could otherwise take all the time."""


class OutOfTime(Exception):
    """The search must make do with what it has."""


@dataclass(frozen=True, eq=False)
class Case:
    session: ReplaySession
    input: Input
    name: str
    call: Recorded
    launch: Launch

    @property
    def label(self) -> str:
        return self.call.label(self.input)

    def is_too_small(self) -> bool:
        [microseconds] = self.session.time([self.session.stage(self.name).name])
        return is_too_small(microseconds, len(self.call.launches), self.session.overhead_us())

    def verdict(self, config: Config) -> str:
        """On its output, against that of today's settings."""
        return self.session.check(self.name, config).verdict

    def present(self, names: Sequence[str]) -> Config:
        return {name: (TRITON_DEFAULTS | self.launch.settings)[name] for name in names}


def cases_in(session: ReplaySession, given: Input, run: Run, kernel: str) -> list[Case]:
    """A call that launches the kernel with several settings cannot be given one config."""
    cases = []
    for name, call in run.calls.items():
        own = [launch for launch in call.launches if launch.kernel == kernel]
        if own and all(launch.settings == own[0].settings for launch in own):
            cases.append(Case(session, given, name, call, own[0]))
    return cases


class Cases:
    def __init__(self, cases: Sequence[Case], search_s: float) -> None:
        self._cases, self._end = cases, time.monotonic() + search_s
        self._failures: dict[str, Failure | None] = {}
        self._results = 0

    def start_compiling(self, rows: Sequence[BatchConfig]) -> bool:
        """Says whether all are done."""
        done = [self._cases[index].session.start_compiling(self._cases[index].name, config) for index, config in rows]
        return all(done)

    def failure(self, batch: int, config: Config) -> Failure | None:
        if (key := repr((batch, sorted(config.items())))) not in self._failures:
            self._failures[key] = self._check(self._cases[batch], config)
        return self._failures[key]

    def stage(self, batch: int, config: Config) -> Call:
        return self._cases[batch].session.stage(self._cases[batch].name, config)

    def quick_time(self, batch: int, config: Config) -> float | None:
        """None for a wrong config, which is often a fast one."""
        with suppress(ProbeError):
            if not self.failure(batch, config):
                return (call := self.stage(batch, config)).timer.time([call.name])[0]
        return None

    def measure_any(self, candidates: Sequence[Candidate], cutoff_us: Mapping[int, float]) -> Result:
        while time.monotonic() < self._end or self._results < MIN_RESULTS:
            ready = [each for each in candidates if self.start_compiling([(n, each.config) for n in each.batches])]
            if ready:
                self._results += 1
                return self._measure(ready[0])
            time.sleep(POLL_S)
        raise OutOfTime

    def _measure(self, candidate: Candidate) -> Result:
        times = {batch: self.quick_time(batch, candidate.config) for batch in candidate.batches}
        causes = [self.failure(batch, candidate.config) for batch in candidate.batches]
        is_too_large = all(each and "OutOfResources" in each.cause for each in causes)
        return Result(config=candidate.config, times=times, too_large=is_too_large)

    def _check(self, case: Case, config: Config) -> Failure | None:
        try:
            if error := case.session.compile(case.name, config):
                return Failure("launch", error)
            is_right = case.verdict(config) in ("identical", "close")
        except ProbeError as error:
            if case.session.crashes > MAX_CRASHES:
                raise CannotCheck(f"The kernel keeps failing: {code(error)}. Run it again to resume.") from error
            return Failure("launch", str(error))
        return None if is_right else Failure("wrong-result", "the output differs")
