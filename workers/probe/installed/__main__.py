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
from workers.probe.timing import Turn


class Stage:
    def __init__(self, settings: dict[str, str]) -> None:
        self._settings = settings
        self._built: tuple[Shape, BuiltLayer] | None = None
        self._turn: Turn | None = None

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._settings)

    def begin(self, precision: str) -> str:
        with self._engine.building(precision):
            return self._engine.device.type

    def check(self, shape: Shape, most_tokens: int, batch: int) -> dict[str, float]:
        self._turn = None
        if self._built is None or self._built[0] != shape:
            self._built = None
            gc.collect()
            torch.cuda.empty_cache()
            self._built = shape, BuiltLayer(self._engine, shape, most_tokens)
        return {"error": self._built[1].error(batch), "tolerance": self._built[1].tolerance}

    def stage(self, batch: int) -> list[str]:
        """Readies the layer that was checked last for `take_turn`, and names what it launches."""
        assert self._built
        layer, on_gpu = self._built[1], self._engine.device.type == "cuda"
        calls = [partial(layer.run, batch, variant) for variant in range(layer.variants(batch))]
        for call in calls:  # whatever is compiled or allocated on first use cannot be, in a graph
            call()
        with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as seen:
            calls[0]()
            if on_gpu:
                torch.cuda.synchronize()
        self._turn = Turn(calls, len(calls), on_gpu=on_gpu)
        events = sorted(seen.events(), key=lambda event: event.time_range.start)
        if on_gpu:
            return [event.name for event in events if event.device_type.name == "CUDA"]
        return [event.name for event in events if not event.name.startswith("aten::") or event.name.endswith("mm")]

    def take_turn(self) -> float:
        assert self._turn
        return self._turn.take()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    stage = Stage(json.loads(sys.argv[1]))
    serve(
        {name: getattr(stage, name) for name in ("begin", "check", "stage", "take_turn")}, lambda: stage.begin("bf16")
    )
