"""What the replay probe is asked to run, and what it reports."""

import hashlib
from typing import Literal, Self

from pydantic import BaseModel

from workers.core.wording import code, listed
from workers.repo.source.tests import ENGINE, is_test_file

MAX_SHOWN_TENSORS = 4


class Input(BaseModel):
    """One case of a test, a script, or the engine."""

    file: str
    test: str = ""
    values: dict[str, str] = {}

    @classmethod
    def engine(cls) -> Self:
        return cls(file=ENGINE)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @property
    def is_test(self) -> bool:
        return is_test_file(self.file)

    @property
    def is_engine(self) -> bool:
        return self.file == ENGINE


class Tensor(BaseModel):
    shape: list[int]
    dtype: str
    element_bytes: int
    checksum: int

    def __str__(self) -> str:
        return "×".join(map(str, self.shape or [1]))


class Launch(BaseModel):
    kernel: str
    settings: dict[str, int]
    """Its constants and the compiler's options."""
    origins: dict[str, tuple[str, int, int]]
    """The file, line and column of each setting that comes from a table of Python data."""
    grid_follows_settings: bool
    uses_host_memory: bool


class Recorded(BaseModel):
    """One call of a launcher."""

    launcher: str
    step: str
    """What the engine was doing."""
    count: int
    """How often such a call was made."""
    tensors: dict[str, Tensor]
    launches: list[Launch]
    torch_ops: list[str]
    fingerprint: str
    rough_us: float

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(launch.kernel for launch in self.launches))

    @property
    def sizes(self) -> str:
        shown = list(self.tensors.items())[:MAX_SHOWN_TENSORS]
        return listed(f"{code(name, 40)} is {tensor} in {tensor.dtype}" for name, tensor in shown)

    def label(self, given: Input) -> str:
        source = code((given.test or given.file).replace("/", ":").rpartition(":")[2], 60)
        return self.step or " at ".join([source, *map(str, list(self.tensors.values())[:1])])


class Run(BaseModel):
    outcome: Literal["passed", "failed", "skipped", "unsupported"]
    """It is unsupported if it needs compiled code, a library or more memory."""
    error: str = ""
    case: str = ""
    """pytest's id for it."""
    calls: dict[str, Recorded] = {}
    replay_errors: list[str] = []
    """Of calls that cannot be made again by themselves."""
    stub_calls: int = 0
    """To libraries that are not installed."""
    held: list[str] = []
    """The calls that the probe now has."""


class Distance(BaseModel):
    size: float
    """The largest difference, relative to the values around it."""
    share: float
    """Of the values that are beyond the tolerance of their type."""


class Agreement(BaseModel):
    distances: dict[str, Distance] = {}
    """By output."""
    left_out: list[str] = []
    """Outputs that vary from run to run, are too large, or have no counterpart."""

    @property
    def differences(self) -> dict[str, Distance]:
        return {name: each for name, each in self.distances.items() if each.share}

    @property
    def verdict(self) -> Literal["identical", "close", "different", "unknown"]:
        if self.differences:
            return "different"
        if not self.distances:
            return "unknown"
        return "close" if any(each.size for each in self.distances.values()) else "identical"
