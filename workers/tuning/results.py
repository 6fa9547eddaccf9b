"""A plan, or a tuned table or kernel, as a report holds it."""

from pydantic import BaseModel

from config_tables.families import AnyWorkload
from config_tables.families.table import Config
from config_tables.hardware.gpus import short_name
from workers.core.report import Section
from workers.core.wording import code
from workers.measure.results import Conditions, Estimate, Setup


class PlannedTable(BaseModel):
    path: str
    present: bool
    deployment: str
    layers: list[str]
    preferred_backends: list[str] | None
    """Those that vLLM tries before Triton. None where the commit cannot say."""
    triton_option: str = ""
    """Makes `vllm serve` use Triton for it. Empty if the commit has no such option."""
    reads_own_folder: bool
    """Whether vLLM also looks for it in `VLLM_TUNED_CONFIG_FOLDER`."""
    workload: AnyWorkload | None
    """None where kernelwatch cannot tune it, or vLLM would not use its rows."""


class TunedRow(BaseModel):
    """A side that does not run has no samples, and one that launches the tuned config has no estimate."""

    batch: int
    config: Config
    base_us: list[float]
    head_us: list[float]
    tuned_us: list[float]
    over_base: Estimate | None
    over_head: Estimate | None

    @property
    def beats_head(self) -> bool:
        return not self.head_us or (self.over_head is not None and self.over_head.verdict == "faster")


class Tuning(Setup):
    rows: list[TunedRow]
    sizes_checked: int
    """The rows, and sizes between and beyond them."""
    configs_tried: int
    seconds: float
    remarks: list[str]
    text: str
    """The file."""
    patch: str
    """From the head to that file."""
    reads_own_folder: bool = False

    @property
    def is_better(self) -> bool:
        return any(row.beats_head for row in self.rows)


class TunedCase(BaseModel):
    label: str
    present: Config
    row: TunedRow


class TunedRange(BaseModel):
    when: str
    """Which calls get the config."""
    config: Config
    """The settings that change."""
    cases: list[TunedCase]


class KernelTuning(BaseModel):
    kernel: str
    path: str
    line: int
    """Where the settings belong."""
    device: str
    conditions: Conditions
    settings: list[str]
    """Those that were varied."""
    cases: int
    ranges: list[TunedRange]
    """Empty if the present settings are the best that were found."""
    configs_tried: int
    configs_failed: int = 0
    is_cut_short: bool = False
    """The search stopped at its time limit, and another run continues it."""
    seconds: float
    patch: str
    """Empty where no safe edit can be written."""
    rounds_differently: bool = False

    @property
    def title(self) -> str:
        return f"{code(self.kernel, 80)} on {short_name(self.device)}"


class Saving(BaseModel):
    """For all the calls of one kernel in one step of a served model."""

    kernel: str
    path: str
    step: str
    config: Config
    before_us: float
    saved_us: float


BAD_SPLIT = "split"
"""In place of a check, for a plan's layers that vLLM cannot split over so many GPUs."""
PLANNED = Section("tables", list[PlannedTable])
TUNINGS = Section("tunings", list[Tuning])
KERNEL_TUNINGS = Section("kernel_tunings", list[KernelTuning])
SAVINGS = Section("savings", list[Saving])
TABLE_PATHS = Section("table_paths", list[str])
"""Where the loader would look for each table that is to be tuned."""
