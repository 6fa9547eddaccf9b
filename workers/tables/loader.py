"""Asks a commit's own loader about tables, in the sandbox and without a GPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from config_tables.gpus import Device
from config_tables.moe import MoeName
from config_tables.workload import Scales, Workload
from workers.report import CannotCheck
from workers.source.probing import Probe, ProbeError, python_of
from workers.source.sandbox import Access, Sandbox
from workers.source.tree import Tree
from workers.wording import code


class LoaderFailed(CannotCheck):
    pass


class Lookup(BaseModel):
    sought: list[str]
    error: str | None


class Loader:
    def __init__(self, tree: Tree, root: Path, probe: Probe) -> None:
        self.tree, self.root, self._probe = tree, root, probe

    def dtype_names(self, device: Device) -> list[str | None]:
        with self._understood():
            return self._probe.ask("dtype_names", list[str | None], device=device)

    def lookup(self, device: Device, name: MoeName) -> Lookup:
        with self._understood():
            return self._probe.ask("lookup", Lookup, device=device, name=name)

    def resolve(self, device: Device, workload: Workload, batches: Sequence[int]) -> list[Any]:
        """What the commit would launch at each batch size. A stranger may have written these: check them."""
        with self._understood():
            return self._probe.ask("resolve", list[Any], device=device, shape=workload.shape, batches=batches)

    def ahead_of_triton(self, device: Device, scales: Scales | None, ep: int) -> list[str] | None:
        """None where the commit keeps no order of backends that can be asked."""
        try:
            return self._probe.ask("ahead_of_triton", list[str], device=device, scales=scales, ep=ep)
        except ProbeError:
            return None

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except ProbeError as error:
            raise LoaderFailed(
                f"The table loader of {code(self.tree.label)} could not be run: {code(error)}."
            ) from error


@contextmanager
def loader_of(tree: Tree, sandbox: Sandbox) -> Iterator[Loader]:
    with python_of(tree) as root:
        probe = Probe(sandbox, "tables", [root], Access(readable=[root]))
        try:
            yield Loader(tree, root, probe)
        finally:
            probe.stop()
