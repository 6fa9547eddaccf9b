"""One tree's kernels on one card, in the sandbox."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from config_tables.table import Config
from config_tables.workload import Workload
from workers.cache import cache_folder
from workers.report import CannotCheck, Conditions
from workers.source.cards import Card
from workers.source.probing import Probe, ProbeError
from workers.source.sandbox import GIB, Access, Sandbox
from workers.wording import code

T = TypeVar("T")
Microseconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
KERNEL_PACKAGES = ("torch", "triton", "numpy")


class Accuracy(BaseModel):
    error: float
    tolerance: float

    @property
    def is_right(self) -> bool:
        return self.error <= self.tolerance


class Rig:
    conditions: Conditions

    def __init__(self, probe: Probe, card: Card) -> None:
        self._probe, self._card = probe, card

    def load(self, workload: Workload, most_tokens: int) -> None:
        self._loaded = workload, most_tokens
        try:
            versions = self._probe.ask("load", dict[str, str], 300, shape=workload.shape, most_tokens=most_tokens)
        except ProbeError as error:
            self.restart()
            raise CannotCheck(f"vLLM's MoE layer could not be set up for {workload.shard}: {code(error)}.") from error
        self.conditions = Conditions(device=self._card.device.name, driver=self._card.driver, **versions)

    def compile(self, cases: Sequence[tuple[int, Config]]) -> list[str | None]:
        """For each batch size and config, why it does not compile, or None."""
        return self._ask("compile", list[str | None], 1800, cases=cases)

    def check(self, batch: int, config: Config) -> Accuracy:
        return self._ask("check", Accuracy, 120, batch=batch, config=config)

    def time(self, batch: int, configs: Sequence[Config], rounds: int) -> list[list[float]]:
        samples = self._ask("time", list[list[Microseconds]], 300, batch=batch, configs=configs, rounds=rounds)
        if [len(side) for side in samples] != [rounds] * len(configs):
            raise ProbeError("the probe returned the wrong number of samples")
        return samples

    def restart(self) -> None:
        """The next request goes to a fresh process."""
        self._probe.stop()

    def _ask(self, op: str, reply_type: type[T], timeout_s: float, **arguments: object) -> T:
        if not self._probe.is_running:
            self.load(*self._loaded)
        try:
            return self._probe.ask(op, reply_type, timeout_s, **arguments)
        except ProbeError as error:
            if "CUDA" in str(error):  # a bad memory access spoils every later call of its process
                self.restart()
            raise


@contextmanager
def rig_for(root: Path, card: Card, sandbox: Sandbox) -> Iterator[Rig]:
    """`root` must hold trusted code: it reaches the GPU, and writes compiled kernels that later jobs load."""
    packages, kernel_cache = _package_folders(), cache_folder("triton")
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, packages)),
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        "TRITON_CACHE_DIR": str(kernel_cache),
        "TRITON_INTERPRET": "1" if card.minor is None else "0",
        "CUDA_VISIBLE_DEVICES": card.uuid,
        "OMP_NUM_THREADS": "1",  # the cores are for the compilers
    }
    access = Access([root, *packages, Path("/sys")], [kernel_cache], card.nodes, environment, memory_bytes=32 * GIB)
    probe = Probe(sandbox, "kernels", [root, json.dumps(card.device.model_dump())], access)
    try:
        with card.held():
            yield Rig(probe, card)
    finally:
        probe.stop()


def _package_folders() -> list[Path]:
    """Where torch and Triton are installed, which need not be this Python's own site-packages."""
    origins = [spec and spec.origin for spec in map(find_spec, KERNEL_PACKAGES)]
    if not all(origins):
        raise CannotCheck("Running kernels takes torch and Triton: install kernelwatch with its extra `kernels`.")
    return list(dict.fromkeys(Path(str(origin)).parents[1] for origin in origins))
