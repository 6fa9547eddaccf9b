"""Records the calls that a kernel is tuned on."""

from collections.abc import Iterator
from contextlib import suppress

from workers.core.errors import CannotCheck
from workers.core.wording import code
from workers.measure.replay.messages import Input, Run
from workers.measure.replay.recording import Effort, engine_may_launch, in_parallel, run_tests, tests_of
from workers.measure.replay.session import ReplaySession
from workers.measure.replay.setup import Side
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Definition
from workers.runtime.probing import ProbeError
from workers.tuning.kernels.cases import Case, cases_in

EFFORT, MAX_CASES = Effort(cases=6, seconds=6), 6


class Recording:
    def __init__(self, side: Side, kernel: Definition, graph: Graph) -> None:
        self.tests, self._kernel = side.for_tests(), kernel
        self._launchers = {launcher.id for launcher in graph.launchers(kernel)}
        engines = [side.for_engine()] if engine_may_launch([kernel], graph) else []
        tests = tests_of([kernel], graph)
        try:
            self.conditions = self.tests.conditions()
        except ProbeError as error:
            raise CannotCheck(f"Importing vLLM's tests stops with {code(error)}.") from error
        sources = [
            *(_served(session) for session in engines),
            ((self.tests, given, run) for given, [run] in run_tests([self.tests], tests, EFFORT)),
        ]
        self.runs: list[tuple[ReplaySession, Input, Run]] = [run for own in in_parallel(list, sources) for run in own]

    def cases(self) -> list[Case]:
        """The engine's, and then the longest. They have one launcher, and outputs that can be checked."""
        found = [case for run in self.runs for case in cases_in(*run, self._kernel.id)]
        if not found:
            raise CannotCheck(f"{code(self._kernel.name, 80)} was not launched. {self._why_not_launched()}")
        # A function further out may have been recorded too, but the tiles are not set there.
        found = [case for case in found if case.call.launcher in self._launchers] or found
        found.sort(key=lambda case: (not case.input.is_engine, -case.call.rough_us))
        cases = [case for case in found if case.call.launcher == found[0].call.launcher][:MAX_CASES]
        if not (cases := list(filter(_has_steady_output, cases))):
            raise CannotCheck(
                f"The output of {code(self._kernel.name, 80)} varies from run to run, or its launcher does not give "
                "it back. So no other setting can be shown to be right."
            )
        return cases

    def broken_tests(self) -> list[Input]:
        """Those that passed before, and no longer do."""
        passed = [given for _, given, run in self.runs if given.is_test and run.outcome == "passed" and run.calls]
        self.tests.compile_held()  # the tests would compile one kernel at a time
        return [given for given in passed if self.tests.run(given).outcome == "failed"]

    def _why_not_launched(self) -> str:
        for error in (error for *_, run in self.runs for error in run.replay_errors):
            return f"Its launcher cannot be called a second time: {code(error, 160)}."
        for error in (run.error for _, given, run in reversed(self.runs) if run.error):
            return f"Its test stops first, with {code(error, 160)}."
        return "Add a test that launches it on this GPU without vLLM's compiled code."


def _served(session: ReplaySession) -> Iterator[tuple[ReplaySession, Input, Run]]:
    yield session, Input.engine(), session.run(Input.engine())


def _has_steady_output(case: Case) -> bool:
    with suppress(ProbeError):
        return case.verdict({}) in ("identical", "close")
    return False
