"""Compiles, checks and times any layer under any config. Each request names its layer, so none needs an earlier one."""

import gc
import hashlib
import json
import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

import torch
import triton

from workers.probe import compiled_ops
from workers.probe.commit import Commit
from workers.probe.compiling import Compilers, first_error
from workers.probe.down.layer import DownLayer
from workers.probe.drivers import Device
from workers.probe.gemm.layer import GemmLayer
from workers.probe.launches import Launch, recording
from workers.probe.layer import Config, Layer, NotTriton
from workers.probe.machine import Machine
from workers.probe.mamba.layer import MambaLayer
from workers.probe.memory import unwritten_memory
from workers.probe.moe.layer import MoeLayer
from workers.probe.timing import Flush, Replay, sample

LAYERS: dict[str, Callable[[Commit, Machine, Any, int], Layer]] = {
    "moe": MoeLayer,
    "down": DownLayer,
    "gemm": GemmLayer,
    "mamba": MambaLayer,
}
BatchConfig = tuple[int, Config]


class LayerSpec(TypedDict):
    shape: dict[str, Any]
    max_tokens: int


class Bench:
    def __init__(self, root: Path, device: Device, compilers: Compilers) -> None:
        self._commit = Commit(root, device, compiled_ops.supply())
        self._machine, self._compilers = Machine(), compilers
        self._layers: list[tuple[LayerSpec, Layer]] = []
        self._staged: dict[str, Replay] = {}
        self._staged_for: object = None

    def load(self, layer: LayerSpec) -> dict[str, object]:
        self._layer(layer)
        return {"torch": torch.__version__, "triton": triton.__version__, "shared_bytes": self._machine.shared_bytes}

    def uses_triton(self, layer: LayerSpec, batch: int, config: Config) -> bool:
        try:
            self._record(layer, batch, config, execute=False)
        except Exception as error:  # any other is for the compiler or the check to report
            return not isinstance(error, NotTriton)
        return True

    def start_compiling(self, layer: LayerSpec, rows: list[BatchConfig]) -> None:
        """The compilers work on these while the GPU does something else."""
        for row in rows:
            self._compilation(layer, *row)

    def first_compiled(self, layer: LayerSpec, groups: list[list[BatchConfig]]) -> tuple[int, list[str | None]]:
        pending = [[self._compilation(layer, *row) for row in group] for group in groups]
        while True:
            unfinished = [{future for row in group for future in row if not future.done()} for group in pending]
            if not all(unfinished):
                index = unfinished.index(set())
                return index, list(map(first_error, pending[index]))
            wait(set().union(*unfinished), return_when=FIRST_COMPLETED)

    def check(self, layer: LayerSpec, batch: int, config: Config) -> dict[str, float]:
        loaded = self._layer(layer)
        with unwritten_memory(_poison):
            return {"error": loaded.error(batch, config), "tolerance": loaded.tolerance}

    def quick_time(self, layer: LayerSpec, batch: int, config: Config, cutoff_us: float) -> float:
        loaded = self._layer(layer)
        needed = max(loaded.variants(batch), loaded.routings(batch, is_quick=True))
        variants = min(needed, loaded.max_quick_variants)
        flush = self._machine.flush_cache if variants < needed else None
        return self._replay(layer, batch, config, variants, flush, is_brief=True).quick_time(cutoff_us)

    def stage(self, layer: LayerSpec, batch: int, config: Config, is_brief: bool) -> str:
        """Returns a name for `time`. Calls hold much memory, so only those of one layer and batch size are kept."""
        if self._staged_for != (layer, batch):
            self._staged, self._staged_for = {}, (layer, batch)
        if (name := json.dumps(config, sort_keys=True)) not in self._staged:
            loaded = self._layer(layer)
            variants = max(loaded.variants(batch), loaded.routings(batch, is_quick=False))
            self._staged[name] = self._replay(layer, batch, config, variants, is_brief=is_brief)
        return name

    def time(self, calls: list[str]) -> list[float]:
        return sample([self._staged[name] for name in calls])

    def digest(self, layer: LayerSpec, batch: int, config: Config) -> str:
        """Empty where nothing is compiled, or a launch cannot be described."""
        launches = self._record(layer, batch, config, execute=True)
        with suppress(Exception):
            return hashlib.sha256(repr([launch.work() for launch in launches]).encode()).hexdigest()
        return ""

    def _layer(self, spec: LayerSpec) -> Layer:
        if not any(known == spec for known, _ in self._layers):
            del self._layers[:-1]  # the tuner switches between two layers, and more may not fit
            self._staged = {}
            gc.collect()  # a layer's caches refer back to it
            shape = spec["shape"]
            self._layers.append((spec, LAYERS[shape["family"]](self._commit, self._machine, shape, spec["max_tokens"])))
        return next(layer for known, layer in self._layers if known == spec)

    def _replay(
        self, layer: LayerSpec, batch: int, config: Config, variants: int, flush: Flush = None, *, is_brief: bool
    ) -> Replay:
        launches = self._record(layer, batch, config, execute=True)
        is_chain = len(launches) > 1  # a later launch reads what was made of an earlier one's output
        for variant in range(1, variants):
            launches += self._record(layer, batch, config, variant, execute=is_chain)
        return Replay(launches, variants, batch, flush, on_gpu=not self._machine.interpreted, is_brief=is_brief)

    def _record(self, layer: LayerSpec, batch: int, config: Config, variant: int = 0, *, execute: bool) -> list[Launch]:
        loaded = self._layer(layer)
        with recording(execute=execute) as launches:
            loaded.run(batch, config, variant)
        if not launches:
            raise LookupError("the layer launched no Triton kernel")
        return launches

    def _compilation(self, layer: LayerSpec, batch: int, config: Config) -> list[Future[str | None]]:
        key = json.dumps([layer, batch, config])
        return self._compilers.submit_all(key, lambda: self._record(layer, batch, config, execute=False))


def _poison(tensor: torch.Tensor) -> torch.Tensor:
    """Otherwise a buffer may still hold the last run's right answer where this run writes nothing."""
    return tensor.fill_(math.nan) if tensor.is_floating_point() else tensor
