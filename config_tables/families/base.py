"""What every family of tables has: a way to name its files, and layers that those files serve."""

import math
import re
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, ClassVar, Self

from config_tables.catalogue import Frozen
from config_tables.families.space import Space
from config_tables.hardware.gpus import device_key
from config_tables.models.moe import Model

LAYERS = "vllm/model_executor/layers"
USUAL_BATCH_SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096)


class CannotRun(ValueError):
    """Says why no layer can be built for a table."""


class TableName(Frozen):
    """What a file name seems to mean. Only the commit's loader can say whether it is spelled right."""

    TITLE: ClassVar[str]
    FOLDER: ClassVar[str]
    CODE: ClassVar[tuple[str, ...]]
    """How the paths of the family's loader and kernels begin."""
    LOADERS: ClassVar[tuple[str, ...]]
    """The files that name tables, choose rows and launch them."""
    CALLERS: ClassVar[tuple[str, ...]] = ()
    """Other files and folders that take part in choosing a row. No benchmark runs them."""
    FORM: ClassVar[str]
    BACKEND_FLAG: ClassVar[str] = ""
    """The option of `vllm serve` that chooses the family's backend. Older releases lack it."""

    family: str
    device: str
    dtype: str | None

    @classmethod
    def claims(cls, path: str) -> bool:
        return path.startswith(f"{cls.FOLDER}/") and ".json" in PurePosixPath(path).name.lower()

    @classmethod
    def parse(cls, path: str) -> Self | None:
        stem = re.sub(r"( \(\d+\)| copy( \d+)?)?\.json.*$", "", PurePosixPath(path).name, flags=re.IGNORECASE)
        pairs = re.findall(r"(\w+)\s*=\s*(\[[^\]]*\]|[^,]*)", stem.removesuffix("_down"))
        fields: dict[str, Any] = {key.lower(): value.strip() for key, value in pairs}
        block = re.findall(r"\d+", fields.get("block_shape", ""))
        fields.update(block_shape=block if len(block) == 2 else None, down=stem.endswith("_down"))
        try:
            return cls(device=device_key(fields["device_name"]), **cls._from(fields)) if fields["device_name"] else None
        except (KeyError, ValueError):
            return None

    @staticmethod
    def _from(fields: dict[str, Any]) -> dict[str, Any]:
        return fields

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def kind(self) -> object:
        """Equal for tables of one family whose rows are interchangeable."""

    @property
    @abstractmethod
    def required_keys(self) -> tuple[str, ...]: ...

    @property
    def reads_only_required_keys(self) -> bool:
        """Else every key of a row becomes a launch argument."""
        return False

    @property
    def is_keyed_by_tokens(self) -> bool:
        """Whether its rows must cover the usual batch sizes."""
        return True

    @abstractmethod
    def workloads(self, named: Sequence[Model]) -> Sequence["Workload"]:
        """One for each way in which the likeliest model uses this table, preferring those named. Raises CannotRun."""

    def workload_to_compile(self) -> "Workload":
        return self.workloads(())[0]

    @classmethod
    def is_code(cls, path: str) -> bool:
        return path.startswith(cls.CODE) and path.endswith(".py")

    @classmethod
    def is_loader(cls, path: str) -> bool:
        return path.startswith(cls.LOADERS + cls.CALLERS) and path.endswith(".py")

    def distance(self, other: "TableName") -> float:
        """In doublings of the shape."""
        if (self.family, self.kind) != (other.family, other.kind):
            return math.inf
        return sum(abs(math.log2(mine / theirs)) for mine, theirs in zip(self.sizes, other.sizes, strict=True))


class Workload(Frozen):
    """One layer on one GPU."""

    TIMED: ClassVar[str]
    BATCH_STEP: ClassVar[int] = 1

    family: str

    @abstractmethod
    def name(self, device: str) -> TableName: ...

    @property
    def shape(self) -> dict[str, Any]:
        """What the probe needs to build the layer."""
        return self.model_dump()

    @property
    @abstractmethod
    def space(self) -> Space: ...

    @property
    @abstractmethod
    def label(self) -> str:
        """Its number format, in words."""

    @property
    def needs_fp8(self) -> bool:
        return False

    @property
    def usual_batches(self) -> Sequence[int]:
        return USUAL_BATCH_SIZES

    @property
    def largest_batch(self) -> int:
        return 16384

    def can_run(self, batch: int) -> bool:
        return 0 < batch <= self.largest_batch and batch % self.BATCH_STEP == 0

    @property
    def siblings(self) -> Sequence["Workload"]:
        """The same layer in other number formats that read the same table."""
        return ()

    @property
    def user(self) -> str:
        """The model and its split, where the file's name leaves part of the layer to them."""
        return ""

    def is_assumed(self, named: Sequence[Model]) -> bool:
        return False
