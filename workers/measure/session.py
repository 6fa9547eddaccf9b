"""One tree's kernels on one GPU, in the sandbox."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, PositiveFloat

from config_tables.families.base import Workload
from config_tables.families.table import Config
from workers.core.cache import cache_folder
from workers.core.errors import CannotCheck
from workers.core.wording import code
from workers.measure.ab import Call, Failure, Timer
from workers.measure.results import Conditions
from workers.runtime.bytecode import keep_bytecode, with_bytecode
from workers.runtime.gpus import LocalGpu
from workers.runtime.probing import Probe, ProbeError
from workers.runtime.sandbox import GIB, Access, Sandbox
from workers.runtime.tritons import package_folders

T = TypeVar("T")
Microseconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
LOAD_S, COMPILE_S, RUN_S, QUICK_TIME_S = 300, 1800, 120, 30
BatchConfig = tuple[int, Config]


class Accuracy(BaseModel):
    error: float
    tolerance: float

    @property
    def is_right(self) -> bool:
        return self.error <= self.tolerance

    @property
    def failure(self) -> Failure | None:
        if self.is_right:
            return None
        if self.error >= 1e6:
            return Failure("wrong-result", "the output contains NaN or values that the kernel never wrote")
        distance = f"{self.error:.0%}" if self.error < 2 else "more than 200%"
        return Failure("wrong-result", f"the output differs from the float32 reference by {distance}")


def launch_failure(error: ProbeError) -> Failure:
    if "OutOfMemory" in str(error):  # that is the state of the GPU, and says nothing about the change
        raise error
    return Failure("launch", code(error))


class ProbeTimer(Timer):
    """A probe that times calls. It starts at once, so that it imports torch while we do other work."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._is_fresh, self.crashes = probe, True, 0
        self._spare: Probe | None = None
        probe.start()

    def ask(self, op: str, reply_type: type[T], timeout_s: float, **arguments: object) -> T:
        start_up_s, self._is_fresh = LOAD_S if self._is_fresh else 0, False
        try:
            return self._probe.ask(op, reply_type, timeout_s + start_up_s, **arguments)
        except ProbeError as error:
            # A bad memory access breaks every later CUDA call of its process.
            if "CUDA" in str(error) or not self._probe.is_running:
                self.crashes += 1
                self.restart()
            raise

    def time(self, calls: Sequence[str]) -> list[float]:
        samples = self.ask("time", list[Microseconds], RUN_S, calls=calls)
        if len(samples) != len(calls):
            raise ProbeError("the probe returned the wrong number of samples")
        return samples

    def restart(self) -> None:
        self._probe.stop()
        self._probe, self._spare, self._is_fresh = self._spare or self._probe, None, True
        self._probe.start()

    def keep_bytecode(self, roots: Sequence[Path], packages: Sequence[Path]) -> None:
        if not self._is_fresh:  # it may still be importing
            keep_bytecode(self._probe, roots, packages)

    def close(self) -> None:
        for probe in filter(None, [self._probe, self._spare]):
            probe.stop()


class GpuSession(ProbeTimer):
    def __init__(self, new_probe: Callable[..., Probe], gpu: LocalGpu) -> None:
        super().__init__(new_probe())
        self._new_probe, self.gpu = new_probe, gpu

    def layer(self, workload: Workload, max_tokens: int) -> "Layer":
        return Layer(self, workload, max_tokens)

    def prepare_restart(self) -> None:
        self._spare = self._spare or self._new_probe("--spare")
        self._spare.start()


class _Loaded(BaseModel):
    torch: str
    triton: str
    shared_bytes: int


class Layer:
    """One workload in a session."""

    is_brief = False
    """Shorter samples. They are a little noisier, which costs more rounds only where a result is close."""

    def __init__(self, session: GpuSession, workload: Workload, max_tokens: int) -> None:
        self.session, self.workload = session, workload
        self._ask = partial(session.ask, layer={"shape": workload.shape, "max_tokens": max_tokens})
        self._failures: dict[str, Failure | None] = {}
        try:
            loaded: _Loaded = self._ask("load", _Loaded, LOAD_S)
        except ProbeError as error:
            if str(error).startswith("RowsUnused"):
                raise CannotCheck("vLLM would not use a `_down` table for this layer on this GPU.") from error
            session.restart()
            raise CannotCheck(f"vLLM's layer could not be set up: {code(error)}.") from error
        self.shared_bytes = loaded.shared_bytes
        self.conditions = Conditions(
            device=session.gpu.device.name, driver=session.gpu.driver, torch=loaded.torch, triton=loaded.triton
        )

    def uses_triton(self, batch: int, config: Config) -> bool:
        return self._ask("uses_triton", bool, RUN_S, batch=batch, config=config)

    def start_compiling(self, rows: Sequence[BatchConfig]) -> None:
        self._ask("start_compiling", NoneType, RUN_S, rows=rows)

    def first_compiled(self, groups: Sequence[Sequence[BatchConfig]]) -> tuple[int, list[str | None]]:
        """Waits for any one group. Returns its index, and the compile error or None for each of its rows."""
        return self._ask("first_compiled", tuple[int, list[str | None]], COMPILE_S, groups=groups)

    def compile(self, rows: Sequence[BatchConfig]) -> list[str | None]:
        return self.first_compiled([rows])[1]

    def check(self, batch: int, config: Config) -> Accuracy:
        return self._ask("check", Accuracy, RUN_S, batch=batch, config=config)

    def failure(self, batch: int, config: Config) -> Failure | None:
        """Compiles the config and checks its output, the first time that it is asked."""
        if (key := repr((batch, config))) not in self._failures:
            [error] = self.compile([(batch, config)])
            try:
                self._failures[key] = Failure("launch", code(error)) if error else self.check(batch, config).failure
            except ProbeError as raised:
                self._failures[key] = launch_failure(raised)
        return self._failures[key]

    def quick_time(self, batch: int, config: Config, cutoff_us: float) -> float:
        """Good enough for ranking. A time above the cutoff is only rough."""
        asked = {"batch": batch, "config": config, "cutoff_us": min(cutoff_us, RUN_S * 1e6)}
        return self._ask("quick_time", PositiveFloat, QUICK_TIME_S, **asked)

    def stage(self, batch: int, config: Config) -> Call:
        """The call stays valid until one for another layer or batch size is staged."""
        return Call(self.session, self._ask("stage", str, RUN_S, batch=batch, config=config, is_brief=self.is_brief))

    def checked_call(self, batch: int, config: Config) -> Call | Failure:
        """A failure is not remembered here, so that a second call can confirm it."""
        if failure := self.failure(batch, config):
            del self._failures[repr((batch, config))]
        return failure or self.stage(batch, config)

    def digest(self, batch: int, config: Config) -> str | None:
        """Of the compiled kernels and their arguments."""
        return self._ask("digest", str, RUN_S, batch=batch, config=config) or None


@contextmanager
def gpu_session(root: Path, gpu: LocalGpu, sandbox: Sandbox, *, shares_cache: bool = True) -> Iterator[GpuSession]:
    """Only a branch's code may share the cache of compiled kernels, which later jobs load."""
    own_cache = tempfile.TemporaryDirectory(prefix="kernelwatch-")
    kernel_cache = cache_folder("triton") if shares_cache and not gpu.is_interpreter else Path(own_cache.name)
    access = gpu_access(gpu, [root], package_folders(), kernel_cache)

    def new_probe(*flags: str) -> Probe:
        return Probe(sandbox, "kernels", [root, json.dumps(gpu.device.model_dump()), *flags], access)

    with own_cache, gpu.held(), closing(GpuSession(new_probe, gpu)) as session:
        yield session
        session.keep_bytecode([], package_folders())


def gpu_access(gpu: LocalGpu, readable: Sequence[Path], packages: Sequence[Path], kernel_cache: Path) -> Access:
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, packages)),
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        **({"TRITON_INTERPRET": "1"} if gpu.is_interpreter else {"TRITON_CACHE_DIR": str(kernel_cache)}),
        "TRITON_DISABLE_LINE_INFO": "1",  # so that a kernel which only moved compiles to the same text
        "CUDA_VISIBLE_DEVICES": gpu.uuid,
        "OMP_NUM_THREADS": "1",  # the cores are for the compilers
    }
    readable = [*readable, *packages, Path("/sys")]
    return with_bytecode(Access(readable, [kernel_cache], gpu.nodes, environment, memory_bytes=32 * GIB))
