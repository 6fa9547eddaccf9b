"""One piece of work, and the means that it runs with."""

from dataclasses import dataclass
from typing import Literal, Protocol

from config_tables.benches import AnyBench, ModelBench
from config_tables.catalogue import Frozen
from config_tables.cuda import Toolkit
from config_tables.families import AnyWorkload
from config_tables.models import Model
from workers.building.toolchain import Nvcc
from workers.kernels.verdicts import Thresholds
from workers.report import Topic
from workers.source.cards import Card
from workers.source.sandbox import Sandbox

ONE_GPU = "build for one GPU"


class Build(Frozen):
    """One way to compile vLLM."""

    archs: str
    cuda: Toolkit | None
    """None for ROCm, whose archs are gfx names between semicolons."""
    product: str = "build"
    arm: bool = False
    only_for: int | None = None
    """The compute capability of the one GPU that someone builds it for."""

    @property
    def name(self) -> str:
        toolkit = f"CUDA {self.cuda}" if self.cuda else "ROCm"
        return f"{toolkit} {'Arm ' if self.arm else ''}{self.product}"

    @property
    def recipe(self) -> "Build":
        """The same for a wheel and an image that are compiled alike."""
        return Build(archs=self.archs, cuda=self.cuda, arm=self.arm)


Work = Literal[
    "tables", "compile", "archs", "benchmark", "kernels", "layers", "serving", "build", "profiles", "name", "tune"
]
TOPICS: dict[Work, Topic] = {
    "tables": "tables",
    "compile": "tables",
    "archs": "archs",
    "benchmark": "benchmark",
    "kernels": "benchmark",
    "layers": "benchmark",
    "serving": "benchmark",
    "build": "build",
    "profiles": "profiles",
    "name": "tune",
    "tune": "tune",
}


class Task(Frozen):
    work: Work
    models: tuple[Model, ...] = ()
    """Those that the pull request or the user names."""
    build: Build | None = None
    """One to check beside the release builds."""
    device: str | None = None
    """Whose tables to time, name or tune, as their file names spell it."""
    workloads: tuple[AnyWorkload, ...] = ()
    """The layers to name tables for, or to tune."""
    batch_sizes: tuple[int, ...] = ()
    """In place of those that the tables suggest."""
    thresholds: Thresholds = Thresholds()

    bench: AnyBench | None = None
    words: str = ""
    """Those of the `/bench` command that asks for it."""
    asked_in: int | None = None
    """The comment. Asking again is another task, and gets another run."""

    cuda: str | None = None
    """The toolkit to build with, such as 12.8."""
    archs: str | None = None
    """To build for, in place of the nearest release's."""
    is_audit: bool = False
    """The base is the head without its tables, and no limit is set on the work."""

    @property
    def check(self) -> Topic:
        return TOPICS[self.work]

    @property
    def gpu(self) -> str | None:
        """The device that it must run on."""
        return self.device if self.check == "benchmark" or self.work == "tune" else None

    @property
    def gpu_count(self) -> int:
        return self.bench.tp if isinstance(self.bench, ModelBench) else 1


class Progress(Protocol):
    def __call__(self, step: str, share_done: float | None = None, /) -> None: ...


def quietly(step: str, share_done: float | None = None) -> None:
    """Shows no progress."""


@dataclass(frozen=True)
class Workbench:
    sandbox: Sandbox
    card: Card | None = None
    progress: Progress = quietly
    nvcc: Nvcc | None = None
    more_cards: tuple[Card, ...] = ()
    """Of the same kind, for a model that is split."""

    @property
    def cards(self) -> tuple[Card, ...]:
        return (self.card, *self.more_cards) if self.card else ()
