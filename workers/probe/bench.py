"""Compiles, checks and times any layer under any config. Each request names its layer, so none needs an earlier one."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict
from unittest import mock

import torch
import triton

from workers.probe import compiled_ops
from workers.probe.commit import Commit
from workers.probe.compiling import Compilers
from workers.probe.drivers import Device
from workers.probe.gemm.layer import GemmLayer
from workers.probe.launches import Launch, recording
from workers.probe.layer import Config, Layer, NotTriton
from workers.probe.machine import Machine
from workers.probe.mamba.layer import MambaLayer
from workers.probe.moe.layer import MoeLayer
from workers.probe.protocol import describe
from workers.probe.timing import Turn

LAYERS: dict[str, Callable[[Commit, Machine, Any, int], Layer]] = {
    "moe": MoeLayer,
    "gemm": GemmLayer,
    "mamba": MambaLayer,
}
Case = tuple[int, Config]
"""A batch size and a config."""


class LayerSpec(TypedDict):
    shape: dict[str, Any]
    most_tokens: int


class Bench:
    def __init__(self, root: Path, device: Device, compilers: Compilers) -> None:
        self._commit = Commit(root, device, compiled_ops.supply())
        self._machine, self._compilers = Machine(), compilers
        self._layers: list[tuple[LayerSpec, Layer]] = []
        self._started: dict[str, list[Future[str | None]]] = {}
        self._turn: Turn | None = None

    def load(self, layer: LayerSpec) -> dict[str, object]:
        self._layer(layer)
        return {"torch": torch.__version__, "triton": triton.__version__, "shared_bytes": self._machine.shared_bytes}

    def uses_triton(self, layer: LayerSpec, batch: int, config: Config) -> bool:
        try:
            self._record(layer, batch, config, execute=False)
        except Exception as error:  # any other is for the compiler or the check to report
            return not isinstance(error, NotTriton)
        return True

    def start(self, layer: LayerSpec, cases: list[Case]) -> None:
        """Has the compilers work on these while the GPU does something else."""
        for case in cases:
            self._compilation(layer, *case)

    def first_compiled(self, layer: LayerSpec, groups: list[list[Case]]) -> tuple[int, list[str | None]]:
        """Waits for any one group of cases. Tells which, and for each of its cases why it does not compile, or None."""
        pending = [[self._compilation(layer, *case) for case in group] for group in groups]
        while True:
            unfinished = [{future for case in group for future in case if not future.done()} for group in pending]
            if not all(unfinished):
                index = unfinished.index(set())
                return index, [next(filter(None, map(Future.result, case)), None) for case in pending[index]]
            wait(set().union(*unfinished), return_when=FIRST_COMPLETED)

    def check(self, layer: LayerSpec, batch: int, config: Config) -> dict[str, float]:
        loaded = self._layer(layer)
        with _unwritten_memory_as_nan():
            return {"error": loaded.error(batch, config), "tolerance": loaded.tolerance}

    def glance(self, layer: LayerSpec, batch: int, config: Config, hopeless_us: float) -> float:
        variants, launches = self._rotation(layer, batch, config)
        return self._machine.glance(launches, hopeless_us * variants) / variants

    def time(self, layer: LayerSpec, batch: int, configs: list[Config], rounds: int) -> list[list[float]]:
        """For each config, the microseconds that its Triton launches take in each round."""
        (variants, *_), sides = zip(*(self._rotation(layer, batch, config) for config in configs), strict=True)
        return [[round(us / variants, 3) for us in side] for side in self._machine.time(sides, rounds)]

    def stage(self, layer: LayerSpec, batch: int, config: Config) -> str:
        """Readies `take_turn`. The digest is empty where nothing is compiled, or a launch cannot be described."""
        self._turn = None
        variants, launches = self._rotation(layer, batch, config)
        self._turn = Turn(launches, variants, on_gpu=not self._machine.interpreted)
        with suppress(Exception):
            work = [launch.work() for launch in launches[: len(launches) // variants]]
            return hashlib.sha256(repr(work).encode()).hexdigest()
        return ""

    def take_turn(self) -> float:
        assert self._turn
        return self._turn.take()

    def _layer(self, spec: LayerSpec) -> Layer:
        if not any(known == spec for known, _ in self._layers):
            del self._layers[:-1]  # a table serves two layers at most, and more may not fit
            shape = spec["shape"]
            self._layers.append(
                (spec, LAYERS[shape["family"]](self._commit, self._machine, shape, spec["most_tokens"]))
            )
        return next(layer for known, layer in self._layers if known == spec)

    def _rotation(self, layer: LayerSpec, batch: int, config: Config) -> tuple[int, list[Launch]]:
        variants = self._layer(layer).variants(batch)
        return variants, [
            launch
            for variant in range(variants)
            for launch in self._record(layer, batch, config, variant, execute=True)
        ]

    def _record(self, layer: LayerSpec, batch: int, config: Config, variant: int = 0, *, execute: bool) -> list[Launch]:
        loaded = self._layer(layer)
        with recording(execute=execute) as launches:
            loaded.run(batch, config, variant)
        if not launches:
            raise LookupError("the layer launched no Triton kernel")
        return launches

    def _compilation(self, layer: LayerSpec, batch: int, config: Config) -> list[Future[str | None]]:
        if (key := json.dumps([layer, batch, config])) not in self._started:
            try:
                launches = self._record(layer, batch, config, execute=False)
                self._started[key] = [] if self._machine.interpreted else list(map(self._compilers.submit, launches))
            except Exception as error:
                self._started[key] = [refused := Future[str | None]()]
                refused.set_result(describe(error))
        return self._started[key]


@contextmanager
def _unwritten_memory_as_nan() -> Iterator[None]:
    """Else a buffer may still hold the last run's right answer where this run writes nothing."""

    def poisoning(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def poisoned(*arguments: Any, **options: Any) -> torch.Tensor:
            tensor = allocate(*arguments, **options)
            return tensor.fill_(math.nan) if tensor.is_floating_point() else tensor

        return poisoned

    with (
        mock.patch.multiple(torch, empty=poisoning(torch.empty), empty_like=poisoning(torch.empty_like)),
        mock.patch.object(torch.Tensor, "new_empty", poisoning(torch.Tensor.new_empty)),
    ):
        yield
