"""One check to run, and the means that it runs with."""

from collections.abc import Callable
from dataclasses import dataclass

from config_tables.catalogue import Frozen
from config_tables.cuda import Toolkit
from config_tables.models import Model
from workers.report import Check
from workers.source.cards import Card
from workers.source.sandbox import Sandbox


class Build(Frozen):
    """One way to compile vLLM."""

    archs: str
    cuda: Toolkit
    product: str = "build"
    arm: bool = False

    @property
    def name(self) -> str:
        return f"CUDA {self.cuda} {'Arm ' if self.arm else ''}{self.product}"

    @property
    def recipe(self) -> "Build":
        """The same for a wheel and an image that are compiled alike."""
        return Build(archs=self.archs, cuda=self.cuda, arm=self.arm)


class Task(Frozen):
    check: Check
    models: tuple[Model, ...] = ()
    """Those that the pull request or the user names."""
    build: Build | None = None
    """One to check beside the release builds."""
    device: str | None = None
    """Whose tables to time, as their file names spell it."""
    batch_sizes: tuple[int, ...] = ()
    """To time in place of those that the tables suggest."""


@dataclass(frozen=True)
class Workbench:
    sandbox: Sandbox
    card: Card | None = None
    progress: Callable[[str], None] = lambda _: None
