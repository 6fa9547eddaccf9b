"""One tree's recorded calls on one GPU, in the sandbox."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar

from pydantic import BaseModel

from workers.measure.ab import Call
from workers.measure.replay.messages import Agreement, Input, Run
from workers.measure.results import Conditions
from workers.measure.session import COMPILE_S, LOAD_S, RUN_S, ProbeTimer
from workers.runtime.gpus import LocalGpu
from workers.runtime.probing import Probe, ProbeError
from workers.runtime.testing import as_guest

T = TypeVar("T")
TEST_S, SCRIPT_S, CASES_PER_TEST = 180, 120, 4


class _Loaded(BaseModel):
    torch: str
    triton: str


class ReplaySession(ProbeTimer):
    """After a restart, a call is recorded again when it is next needed."""

    def __init__(self, new_probe: Callable[[], Probe], gpu: LocalGpu, root: Path, guests: Collection[str]) -> None:
        super().__init__(new_probe())
        self._new_probe, self._gpu, self._root, self._guests = new_probe, gpu, root, guests
        self._inputs: dict[str, Input] = {}
        self._held: Collection[str] = ()
        self._set_up: dict[str, dict[str, object]] = {}
        """The requests that every process needs once it has recorded a call."""

    def prepare_restart(self) -> None:
        self._spare = self._spare or self._new_probe()
        self._spare.start()

    def restart(self) -> None:
        super().restart()
        self._held = ()

    def conditions(self) -> Conditions:
        loaded = self.ask("load", _Loaded, LOAD_S)
        return Conditions(device=self._gpu.device.name, driver=self._gpu.driver, **dict(loaded))

    def cases(self, file: str, tests: Sequence[str]) -> list[Input]:
        """The largest first."""
        found = self.ask("cases", list[dict[str, Any]], TEST_S, path=file, tests=tests, limit=CASES_PER_TEST)
        return [Input(file=file, **each) for each in found]

    def run(self, given: Input) -> Run:
        """The other side's version of a file comes first. It may use what only that side has."""
        paths = [as_guest(given.file)] if given.file in self._guests else []
        paths += [given.file] if not paths or (given.is_test and (self._root / given.file).exists()) else []
        for path in paths:
            run = self._run(given, path)
            if run.outcome == "passed" or run.calls:
                break
        self._inputs |= dict.fromkeys(run.calls, given)
        self._held = run.held
        return run

    def hold(self, name: str) -> None:
        if name not in self._held:
            if name not in (run := self.run(self._inputs[name])).calls:
                raise ProbeError(run.error or "the call was not made a second time")
            for op, arguments in self._set_up.items():
                self.ask(op, NoneType, RUN_S, **arguments)

    def set_up(self, op: str, **arguments: object) -> None:
        self._set_up[op] = arguments
        self.ask(op, NoneType, RUN_S, **arguments)

    def stage(self, name: str, config: Mapping[str, Any] | None = None) -> Call:
        self.hold(name)
        return Call(self, json.dumps([name, config or {}], sort_keys=True))

    def overhead_us(self) -> float:
        """The time of a launch that does nothing."""
        return self.ask("overhead", float, RUN_S)

    def save_outputs(self, name: str, file: Path) -> None:
        self._ask_of(name, "save_outputs", NoneType, file=file)

    def compare_outputs(self, name: str, file: Path) -> Agreement:
        return self._ask_of(name, "compare_outputs", Agreement, file=file)

    def check(self, name: str, config: Mapping[str, Any]) -> Agreement:
        """Against the launcher's own settings."""
        return self._ask_of(name, "check", Agreement, config=config)

    def settings(self, name: str, config: Mapping[str, Any]) -> list[dict[str, int]]:
        """Those that reach each of the call's kernels."""
        return self._ask_of(name, "settings", list[dict[str, int]], config=config)

    def start_compiling(self, name: str, config: Mapping[str, Any]) -> bool:
        """Says whether it is done."""
        return self._ask_of(name, "start_compiling", bool, config=config)

    def compile(self, name: str, config: Mapping[str, Any]) -> str | None:
        """Waits for the compilers, and gives their error."""
        self.hold(name)
        return self.ask("compile", str, COMPILE_S, call=name, config=config) or None

    def compile_held(self) -> None:
        """Side by side, all that the launchers now launch for the calls in memory."""
        for step in (self.start_compiling, self.compile):
            for name in self._held:
                step(name, {})

    def _ask_of(self, name: str, op: str, reply_type: type[T], **arguments: object) -> T:
        self.hold(name)
        return self.ask(op, reply_type, RUN_S, call=name, **arguments)

    def _run(self, given: Input, path: str) -> Run:
        try:
            if given.is_engine:
                return self.ask("run_engine", Run, LOAD_S, key=given.key)
            if given.is_test:
                return self.ask("run_test", Run, TEST_S, key=given.key, path=path, given=given)
            return self.ask("run_script", Run, SCRIPT_S + TEST_S, key=given.key, path=path, limit_s=SCRIPT_S)
        except ProbeError as error:
            return Run(outcome="failed" if "CUDA" in str(error) else "unsupported", error=str(error), held=self._held)
