"""The probe that turns rows into Triton's IR, for a GPU that is not there."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import triton
import triton.compiler

from workers.probe import frontend
from workers.probe.bench import LAYERS, BatchConfig
from workers.probe.commit import Commit
from workers.probe.drivers import Device
from workers.probe.isolating import Facts, isolated
from workers.probe.launches import Launch, recording
from workers.probe.layer import NotTriton
from workers.probe.moe.serving import served_layer
from workers.probe.offline import OfflineMachine
from workers.probe.protocol import describe


class Rows:
    def __init__(self, root: Path) -> None:
        self._root, self._programs = root, dict[str, Facts]()
        self._commit: Commit | None = None

    def plan(self, device: Device, shape: dict[str, Any], cases: list[BatchConfig], served: bool) -> list[Facts]:
        """For each case, the kernels that the commit would launch, or why it cannot."""
        machine = OfflineMachine(device)
        if self._commit is None or self._commit.device != device:
            self._commit = Commit(self._root, device, machine.compiled_ops())
        try:
            build: Any = served_layer if served else LAYERS[shape["family"]]
            layer = build(self._commit, machine, shape, max(batch for batch, _ in cases))
        except Exception as error:
            return [{"obstacle": describe(error)}] * len(cases)
        plans, kernels = list[Facts](), dict[str, frontend.Specialised]()
        for batch, config in cases:
            reached_kernel = False
            try:
                with recording(execute=False) as launches:
                    layer.run(batch, config)
                reached_kernel = bool(launches)
                depths = [launch.keywords.get("BLOCK_SIZE_K", 0) for launch in launches]
                kernels |= (own := {each.key: each for each in map(_specialised, launches)})
                plans.append({"kernels": list(own), "k_tile": max(depths)})
            except NotTriton:
                plans.append({})
            except Exception as error:
                plans.append({"error": describe(error), "reached_kernel": reached_kernel})
        self._programs |= isolated({key: each.program for key, each in kernels.items() if key not in self._programs})
        return [plan | {"kernels": [self._programs[key] for key in plan.get("kernels", ())]} for plan in plans]


def _specialised(launch: Launch) -> frontend.Specialised:
    try:
        with mock.patch.object(triton.compiler, "compile", frontend.intercept):
            launch(only_compile=True)
    except frontend.Specialised as specialised:
        return specialised
    raise LookupError("Triton compiled nothing")


def operations() -> dict[str, Callable[..., object]]:
    frontend.skip_hashing_triton()
    return {"plan": Rows(Path(sys.argv[1])).plan}
