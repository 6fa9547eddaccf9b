"""The probe that follows a commit from its loaders to its launches."""

import importlib
import inspect
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import torch._dynamo  # noqa: F401 - meta tensors would import it later, while somebody waits
import triton

from workers.probe import tables
from workers.probe.bench import LAYERS
from workers.probe.commit import Commit
from workers.probe.down import loader as down
from workers.probe.down.layer import DownLayer, RowsUnused
from workers.probe.drivers import Device
from workers.probe.gemm.backends import ahead_of_triton_gemm
from workers.probe.helion.choosing import FAKES, helion_choices
from workers.probe.helion.loader import install_fake_helion
from workers.probe.launches import Launch, recording
from workers.probe.layer import NotTriton
from workers.probe.lazy import run_statement
from workers.probe.moe.serving import served_layer
from workers.probe.observing import every_table, observe
from workers.probe.offline import OfflineMachine
from workers.probe.tracing import Tracer

ROOT = Path(sys.argv[1])
TRACER = Tracer(ROOT)


def launches(
    commit: Commit, shape: dict[str, Any], batches: list[int], keys: list[str], served: bool, has_table: bool
) -> list[list[dict[str, Any]]]:
    """For each batch size, the values of these keys in each launch of a tiled kernel."""
    found = []
    with nullcontext() if has_table else every_table(commit, None):
        build: Any = served_layer if served else LAYERS[shape["family"]]
        layer = build(commit, OfflineMachine(commit.device), shape, max(batches))
        for batch in batches:
            with recording(execute=False) as recorded:
                try:
                    layer.run(batch, {})
                except NotTriton:
                    recorded.clear()
            tiled = [arguments for arguments in map(_arguments, recorded) if "BLOCK_SIZE_M" in arguments]
            found.append([{key: arguments[key] for key in keys if key in arguments} for arguments in tiled])
    return found


def served_tables(commit: Commit, shape: dict[str, Any]) -> object:
    """The files that a server looks for when it first runs this layer."""
    return observe(commit, lambda: launches(commit.afresh(), shape, [1], [], served=True, has_table=True))


def uses_down_rows(commit: Commit, shape: down.Shape, batch: int) -> bool:
    """A server may read a `_down` table, and still launch none of its rows."""
    with suppress(RowsUnused):
        DownLayer(commit, OfflineMachine(commit.device), shape, batch)
        return True
    return False


def statement(commit: Commit, path: str, line: int) -> None:
    """Runs a top-level statement that the lazy importer may never need."""
    install_fake_helion()
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    run_statement(importlib.import_module(module), line)
    commit.afresh()


def _arguments(launch: Launch) -> dict[str, Any]:
    arguments = dict(zip(launch.kernel.arg_names, launch.arguments, strict=False)) | launch.keywords
    if callable(launch.grid) and "BLOCK_SIZE_M" in arguments:
        launch.grid(arguments)
    _note_kernel(launch.kernel, set())
    return arguments


def _note_kernel(kernel: Any, seen: set[object]) -> None:
    """Python never executes a kernel's lines. Minus its first line stands for them, and for its callees' too."""
    while not inspect.isfunction(kernel):
        kernel = kernel.fn
    if kernel not in seen:
        seen.add(kernel)
        TRACER.note(kernel.__code__.co_filename, -kernel.__code__.co_firstlineno)
        for name in kernel.__code__.co_names:
            if isinstance(callee := kernel.__globals__.get(name), triton.JITFunction):
                _note_kernel(callee, seen)


@lru_cache(1)
def _commit(**device: Any) -> Commit:
    return Commit(ROOT, cast(Device, device), OfflineMachine(cast(Device, device)).compiled_ops() | FAKES)


def _attempt(question: str, device: Device, arguments: dict[str, Any]) -> object:
    return TRACER.attempt(lambda: QUESTIONS[question](_commit(**device), **arguments))


QUESTIONS: dict[str, Callable[..., object]] = {
    "dtype_names": tables.dtype_names,
    "lookup": tables.lookup,
    "resolve": tables.resolve,
    "defaults": tables.defaults,
    "launches": launches,
    "served_tables": served_tables,
    "uses_down_rows": uses_down_rows,
    "ahead_of_triton_gemm": ahead_of_triton_gemm,
    "helion_choices": helion_choices,
    "statement": statement,
}


def operations() -> dict[str, Callable[..., object]]:
    return {"watch": TRACER.watch, "attempt": _attempt}
