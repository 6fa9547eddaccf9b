"""The probe that runs an installed vLLM's layers: `python -m workers.probe.installed SETTINGS_JSON`."""

import gc
import json
import sys
from functools import cached_property, partial

import torch
from torch.profiler import ProfilerActivity, profile

from workers.probe.installed.engine import Engine
from workers.probe.installed.layers import BuiltLayer, Shape
from workers.probe.protocol import serve
from workers.probe.timing import Replay, sample


class LayerBench:
    def __init__(self, settings: dict[str, str]) -> None:
        self._settings = settings
        self._built: tuple[Shape, BuiltLayer] | None = None
        self._staged: Replay | None = None

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._settings)

    def start(self, precision: str) -> str:
        with self._engine.building(precision):
            return self._engine.device.type

    def check(self, shape: Shape, max_tokens: int, batch: int) -> dict[str, float]:
        self._staged = None
        if self._built is None or self._built[0] != shape:
            self._built = None
            gc.collect()
            torch.cuda.empty_cache()
            self._built = shape, BuiltLayer(self._engine, shape, max_tokens)
        return {"error": self._built[1].error(batch), "tolerance": self._built[1].tolerance}

    def stage(self, batch: int) -> list[str]:
        """Prepares the layer that was checked last for `time`, and names what it launches."""
        assert self._built
        layer, on_gpu = self._built[1], self._engine.device.type == "cuda"
        calls = [partial(layer.run, batch, variant) for variant in range(layer.variants(batch))]
        for call in calls:  # whatever is compiled or allocated on first use cannot be, in a graph
            call()
        with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as seen:
            calls[0]()
            if on_gpu:
                torch.cuda.synchronize()
        self._staged = Replay(calls, len(calls), batch, on_gpu=on_gpu)
        events = sorted(seen.events(), key=lambda event: event.time_range.start)
        if on_gpu:
            return [event.name for event in events if event.device_type.name == "CUDA"]
        return [event.name for event in events if not event.name.startswith("aten::") or event.name.endswith("mm")]

    def time(self, calls: list[str]) -> list[float]:
        assert self._staged
        return sample([self._staged] * len(calls))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    bench = LayerBench(json.loads(sys.argv[1]))
    serve({name: getattr(bench, name) for name in ("start", "check", "stage", "time")}, lambda: bench.start("bf16"))
