"""The probe's operations. A call is known by its name, and is kept until memory runs short."""

import gc
import importlib
import json
import sys
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import triton

from workers.probe.compiling import Compilers, first_error
from workers.probe.drivers import always
from workers.probe.memory import unwritten_memory
from workers.probe.protocol import describe
from workers.probe.recording import libraries, models
from workers.probe.recording.extensions import CompiledOp
from workers.probe.recording.scripts import run_script
from workers.probe.recording.timeouts import OutOfTime, wall_time_limit
from workers.probe.replay import cases, engine, launching, literals, trials
from workers.probe.replay.call import Call
from workers.probe.replay.capturing import Capture
from workers.probe.replay.clock import Clock
from workers.probe.replay.describing import describe_call, settings_of
from workers.probe.replay.outputs import Expected, compare, steady_outputs
from workers.probe.replay.trials import Config, Trial

Event = dict[str, Any]
CALLS_PER_TEST, CALLS_PER_SCRIPT = 2, 6


class Replayer:
    def __init__(
        self,
        root: Path,
        modules: list[str],
        engine_settings: Mapping[str, object],
        kernels: list[str] | None,
        launchers: list[str],
        tables: list[str],
        memory_share: float,
    ) -> None:
        self._root, self._modules, self._kernels, self._launchers = root, modules, kernels, launchers
        self._engine_settings, self._memory_share = engine_settings, memory_share
        self._calls: dict[str, Call] = {}
        self._expected: dict[str, Expected] = {}
        self._tuned: tuple[str, Collection[str]] = "", ()
        sys.path.insert(0, str(root))
        launching.install()
        libraries.install(root)
        literals.install([str(root / path) for path in tables])
        models.install()
        vars(gc).update(collect=always(0))  # vLLM's fixtures call it after every case
        self._patches = ExitStack()
        self._patches.enter_context(unwritten_memory(torch.Tensor.zero_))  # so that both sides start alike

    def load(self) -> dict[str, str]:
        for name in self._modules:
            importlib.import_module(name)
        return {"torch": torch.__version__, "triton": triton.__version__}

    def cases(self, path: str, tests: list[str], limit: int) -> list[Event]:
        return cases.cases_of(self._root, path, tests, limit)

    def run_test(self, key: str, path: str, given: Event) -> Event:
        capture = self._capture(CALLS_PER_TEST)
        return cases.run_case(self._root, path, given, capture.watching()) | self._keep(key, capture)

    def run_script(self, key: str, path: str, limit_s: float) -> Event:
        def run() -> None:
            with capture.watching(), wall_time_limit(limit_s):
                run_script(self._root / path)

        capture = self._capture(CALLS_PER_SCRIPT)
        return _outcome(run) | self._keep(key, capture)

    def run_engine(self, key: str) -> Event:
        def run() -> None:
            engine.serve(engine.start(self._engine_settings), engine.sampling_for(self._kernels), capture.watching)

        capture = self._capture(CALLS_PER_TEST)
        return _outcome(run) | self._keep(key, capture)

    def save_outputs(self, call: str, file: str) -> None:
        torch.save(steady_outputs(self._calls[call], self._hook({})), file)

    def compare_outputs(self, call: str, file: str) -> Event:
        return compare(torch.load(file, weights_only=True), self._calls[call], self._hook({}))

    def overhead(self) -> float:
        return self._clock.overhead()

    def time(self, calls: list[str]) -> list[float]:
        """Each is a name and a config. An untimed pass comes first, because another process had the GPU."""
        staged = [(self._calls[name], config) for name, config in map(json.loads, calls)]
        self._clock.once(staged[0][0], self._hook(staged[0][1]))
        return [self._clock.sample(call, self._hook(config)) for call, config in staged]

    def tune(self, kernel: str, tiles: list[str]) -> None:
        """Configs are for this kernel from now on."""
        self._tuned = kernel, tiles

    def edit(self, launcher: str, source: str, variables: Mapping[str, object]) -> None:
        trials.edit_launcher(self._root, launcher, source, variables)

    def settings(self, call: str, config: Config) -> list[dict[str, int]]:
        return list(map(settings_of, Trial(self._root, *self._tuned, config).launches(self._calls[call])))

    def start_compiling(self, call: str, config: Config) -> bool:
        """Says whether it is done."""
        return all(future.done() for future in self._compilation(call, config))

    def compile(self, call: str, config: Config) -> str:
        return first_error(self._compilation(call, config)) or ""

    def check(self, call: str, config: Config) -> Event:
        """Compares the outputs with those of the launcher's own settings."""
        if call not in self._expected:
            self._expected[call] = steady_outputs(self._calls[call], self._hook({}))
        return compare(self._expected[call], self._calls[call], self._hook(config))

    @cached_property
    def _clock(self) -> Clock:
        return Clock()

    @cached_property
    def _compilers(self) -> Compilers:
        return Compilers(None, drops_slow=True)

    def _compilation(self, call: str, config: Config) -> list[Future[str | None]]:
        trial = Trial(self._root, *self._tuned, config)
        return self._compilers.submit_all(json.dumps([call, config]), lambda: trial.launches(self._calls[call]))

    def _hook(self, config: Config) -> launching.Hook:
        return Trial(self._root, *self._tuned, config).hook()

    def _capture(self, limit: int) -> Capture:
        CompiledOp.calls = 0
        return Capture(self._root, self._kernels, self._launchers, limit)

    def _keep(self, key: str, capture: Capture) -> Event:
        described, errors, stubs = {}, [], CompiledOp.calls
        for name, call in capture.calls.items():
            try:
                description = describe_call(call, self._root)
            except Exception as error:
                errors.append(describe(error))
                continue
            if any(self._kernels is None or each["kernel"] in self._kernels for each in description["launches"]):
                self._calls[f"{key}|{name}"] = call
                facts = {"step": name.partition("|")[0], "count": capture.counts[name]}
                described[f"{key}|{name}"] = description | facts | {"rough_us": self._clock.once(call, self._hook({}))}
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()  # it raises if a kernel broke this process
            room = self._memory_share * torch.cuda.get_device_properties().total_memory
            for name in sorted(self._calls.keys() - described, key=lambda name: -self._calls[name].nbytes):
                if sum(call.nbytes for call in self._calls.values()) > room:
                    del self._calls[name]
            torch.cuda.empty_cache()
        return {"calls": described, "replay_errors": errors, "held": list(self._calls), "stub_calls": stubs}


def _outcome(run: Callable[[], None]) -> Event:
    try:
        with cases.silenced(), suppress(OutOfTime):
            run()
    except (Exception, SystemExit) as error:
        return {"outcome": cases.outcome_of(error), "error": describe(error)}
    return {"outcome": "passed"}
