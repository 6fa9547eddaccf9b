"""The probe for questions about tables: `python -m workers.probe.tables ROOT`. It needs neither torch nor a GPU."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from workers.probe.commit import Commit, stand_in_for_torch
from workers.probe.drivers import Device
from workers.probe.gemm import loader as gemm
from workers.probe.helion import loader as helion
from workers.probe.mamba import loader as mamba
from workers.probe.moe import backends
from workers.probe.moe import loader as moe
from workers.probe.observing import every_table, observe
from workers.probe.protocol import serve

LOADERS = {"moe": moe, "gemm": gemm, "mamba": mamba, "helion": helion}


class Questions:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._commit: Commit | None = None

    def about_device(self, question: Callable[..., object]) -> Callable[..., object]:
        def answer(device: Device, **arguments: Any) -> object:
            if self._commit is None or self._commit.device != device:
                stand_in_for_torch(device)
                self._commit = Commit(self._root, device)
            return question(self._commit, **arguments)

        return answer


def dtype_names(commit: Commit, family: str) -> object:
    """Every dtype that the commit can put in a file name, or None if it cannot be asked."""
    return LOADERS[family].dtype_names(commit)


def lookup(commit: Commit, name: dict[str, Any]) -> object:
    """Runs the loader for what a file name means, and tells which files it sought and whether it could read them."""
    return LOADERS[name["family"]].lookup(commit, name)


def resolve(commit: Commit, shape: dict[str, Any], batches: list[int]) -> object:
    """The config that the commit would launch at each batch size."""
    return LOADERS[shape["family"]].resolve(commit, shape, batches)


def table_for(commit: Commit, shape: dict[str, Any], batch: int) -> object:
    """The files that the commit looks for when it first runs this layer."""
    return observe(commit, lambda: resolve(commit.afresh(), shape, [batch]))


def defaults(commit: Commit, shape: dict[str, Any], batches: list[int]) -> object:
    """What `resolve` would say if there were no table."""
    with every_table(commit, None):
        return resolve(commit, shape, batches)


def takes_triton_version(commit: Commit, shape: dict[str, Any], batch: int) -> bool:
    with every_table(commit, '{"triton_version": "3.0.0"}'), suppress(ValueError):
        resolve(commit, shape, [batch])
        return True
    return False


if __name__ == "__main__":
    questions = Questions(Path(sys.argv[1]))
    asked = (dtype_names, lookup, resolve, table_for, defaults, takes_triton_version, backends.ahead_of_triton)
    serve({question.__name__: questions.about_device(question) for question in asked})
