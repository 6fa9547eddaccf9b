"""What a deployment's layers need, before the commit's loader has named the files."""

from dataclasses import dataclass, field

from config_tables.families.base import TableName, Workload


@dataclass(frozen=True)
class Need:
    layer: str
    name: TableName
    workload: Workload | None
    """None where kernelwatch cannot run the layer."""
    backends: tuple[str, ...] | None = None
    """What the built layer chose in place of Triton. None where no layer was built."""


@dataclass
class Needs:
    tables: list[Need] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Why the list may be incomplete."""
    bad_splits: list[str] = field(default_factory=list)
    """Why vLLM is unlikely to start on this many GPUs."""
    has_experts: bool = False
