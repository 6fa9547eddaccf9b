"""Compiles, checks and times one layer under any config."""

import math
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import triton

from workers.probe import compiled_ops
from workers.probe.commit import Commit, Device
from workers.probe.compiling import Compilers
from workers.probe.launches import Launch, recording
from workers.probe.machine import Machine
from workers.probe.moe.layer import MoeLayer
from workers.probe.moe.loader import Shape
from workers.probe.protocol import describe

Config = dict[str, Any]


class Bench:
    _layer: MoeLayer

    def __init__(self, root: Path, device: Device, compilers: Compilers) -> None:
        self._commit = Commit(root, device, compiled_ops.supply())
        self._machine, self._compilers = Machine(), compilers

    def load(self, shape: Shape, most_tokens: int) -> dict[str, str]:
        vars(self).pop("_layer", None)  # two layers may not fit
        self._layer = MoeLayer(self._commit, self._machine, shape, most_tokens)
        return {"torch": torch.__version__, "triton": triton.__version__}

    def compile(self, cases: list[tuple[int, Config]]) -> list[str | None]:
        """For each batch size and config, why it does not compile, or None."""
        pending = [self._submit(batch, config) for batch, config in cases]
        return [next(filter(None, (future.result() for future in futures)), None) for futures in pending]

    def check(self, batch: int, config: Config) -> dict[str, float]:
        """The worst token's distance from the float32 reference, as a share of its size."""
        with _unwritten_memory_as_nan():
            output = self._layer.run(batch, config).float()
        expected = self._layer.expected[:batch]
        sizes = expected.norm(dim=-1)
        worst = ((output - expected).norm(dim=-1) / sizes.clamp(min=sizes.mean())).max().item()
        return {"error": worst if math.isfinite(worst) else 1e9, "tolerance": self._layer.tolerance}

    def time(self, batch: int, configs: list[Config], rounds: int) -> list[list[float]]:
        """For each config, the microseconds that its Triton launches take in each round."""
        variants = range(self._layer.variants(batch))
        sides = [
            [launch for variant in variants for launch in self._record(batch, config, variant, execute=True)]
            for config in configs
        ]
        return [[round(us / len(variants), 3) for us in side] for side in self._machine.time(sides, rounds)]

    def _record(self, batch: int, config: Config, variant: int = 0, *, execute: bool) -> list[Launch]:
        with recording(execute=execute) as launches:
            self._layer.run(batch, config, variant)
        if not launches:
            raise LookupError("the layer launched no Triton kernel")
        return launches

    def _submit(self, batch: int, config: Config) -> list[Future[str | None]]:
        try:
            launches = self._record(batch, config, execute=False)
            return [] if self._machine.interpreted else [self._compilers.submit(launch) for launch in launches]
        except Exception as error:
            refused: Future[str | None] = Future()
            refused.set_result(describe(error))
            return [refused]


@contextmanager
def _unwritten_memory_as_nan() -> Iterator[None]:
    """Else a buffer may still hold the last run's right answer where this run writes nothing."""
    empty = torch.empty

    def poisoned(*size: Any, **options: Any) -> torch.Tensor:
        tensor = empty(*size, **options)
        return tensor.fill_(math.nan) if tensor.is_floating_point() else tensor

    torch.empty = poisoned
    try:
        yield
    finally:
        torch.empty = empty
