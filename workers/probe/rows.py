"""The probe that compiles rows for a GPU that is not there: `python -m workers.probe.rows ROOT`.

It works with every Triton from 3.0 on, so it touches little of Triton but `compile`.
"""

import hashlib
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import triton
import triton.compiler

from workers.probe.bench import LAYERS, BatchConfig
from workers.probe.commit import Commit
from workers.probe.compiler import Facts, Source, compile_all
from workers.probe.drivers import Device
from workers.probe.launches import Launch, recording
from workers.probe.layer import NotTriton
from workers.probe.moe.serving import served_layer
from workers.probe.offline import OfflineMachine
from workers.probe.protocol import describe, serve


class _Intercepted(BaseException):
    """Carries what Triton was about to compile."""


def _intercept(source: Any, target: Any, options: dict[str, Any], **_: object) -> None:
    raise _Intercepted(source, target, options)


class Rows:
    def __init__(self, root: Path) -> None:
        self._root, self._kernels = root, dict[str, Source]()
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
        plans: list[Facts] = []
        for batch, config in cases:
            reached_kernel = False
            try:
                with recording(execute=False) as launches:
                    layer.run(batch, config)
                reached_kernel = bool(launches)
                depths = [launch.keywords.get("BLOCK_SIZE_K", 0) for launch in launches]
                plans.append({"kernels": list(map(self._identify, launches)), "k_tile": max(depths)})
            except NotTriton:
                plans.append({})
            except Exception as error:
                plans.append({"error": describe(error), "reached_kernel": reached_kernel})
        return plans

    def compile(self, kernels: list[str]) -> dict[str, Facts]:
        return compile_all({kernel: self._kernels[kernel] for kernel in kernels})

    def _identify(self, launch: Launch) -> str:
        """By content, so that tables share what they have in common."""
        try:
            with mock.patch.object(triton.compiler, "compile", _intercept):
                launch(only_compile=True)
        except _Intercepted as intercepted:
            source, target, options = intercepted.args
            settings = sorted((key, str(value)) for key, value in options.items() if key != "extern_libs")
            kernel = hashlib.sha256(repr((source.hash(), target, settings)).encode()).hexdigest()
            self._kernels[kernel] = intercepted.args
            return kernel
        raise LookupError("Triton compiled nothing")


if __name__ == "__main__":
    rows = Rows(Path(sys.argv[1]))
    serve({"plan": rows.plan, "compile": rows.compile})
