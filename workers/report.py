"""What a review found. Comments, checks and terminal output are all views of this."""

import hashlib
from collections.abc import Iterable
from statistics import geometric_mean
from typing import ClassVar, Literal, Self, get_args

from pydantic import BaseModel, computed_field

from config_tables.cuda import Images, Target
from config_tables.table import Config

Check = Literal["tables", "archs", "benchmark", "build", "profiles"]
CHECKS: tuple[Check, ...] = get_args(Check)
Topic = Check | Literal["tune"]
"""Tuning is offered, and so has no check that could fail."""
Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Verdict = Literal["faster", "slower", "same", "unsure"]
SMALLEST_CHANGE = 0.01
"""Tuned tables often gain only 2%, and two runs of one config can differ by 0.5%."""


class CannotCheck(Exception):
    """Stops a check with a reason that people will read as "not checked"."""


class Location(BaseModel):
    path: str
    line: int = 1


class Finding(BaseModel):
    """Its text is plain, but for code between backticks."""

    check: Check
    rule: str
    severity: Severity
    headline: str
    detail: str = ""
    paths: list[str] = []
    sms: list[int] = []
    locations: list[Location] = []
    particulars: dict[str, str] = {}
    """What holds for one of the paths only."""
    identity: str = ""
    """What makes it the same finding after a push, where its headline does not."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        return f"{self.headline}. {self.detail}".strip()

    @property
    def fingerprint(self) -> str:
        facts = self.check, self.rule, sorted(self.paths), sorted(self.sms), self.identity or self.headline
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class Checked(BaseModel):
    check: Topic
    summary: str


class NotChecked(BaseModel):
    check: Topic
    reason: str


class CoverageChange(BaseModel):
    """A source file that some GPU gains or loses in one build."""

    build: str
    path: str
    before: Images
    after: Images
    gained: list[Target]
    made_native: list[Target]
    lost: list[Target]
    ptx_only: list[Target]


class ValueChange(BaseModel):
    """One of a profile's merged values. None is not set."""

    path: str
    key: str
    before: str | None
    after: str | None
    is_new_child: bool = False
    """`before` is then its parent's."""


class Estimate(BaseModel):
    """The head's time over the base's, with its interval."""

    ratio: float
    low: float
    high: float
    verdict: Verdict


class TimedRow(BaseModel):
    batch: int
    base_config: Config
    head_config: Config
    base_us: list[float]
    head_us: list[float]
    estimate: Estimate | None
    """None where both sides launch the same config, which is then timed once."""

    @property
    def verdict(self) -> Verdict:
        return self.estimate.verdict if self.estimate else "same"


class Conditions(BaseModel):
    device: str
    driver: str
    torch: str
    triton: str

    def __str__(self) -> str:
        return f"{self.device}, driver {self.driver}, torch {self.torch}, Triton {self.triton}"


class Setup(BaseModel):
    """One table, as it was timed for one model and one kind of scales."""

    DEFAULT: ClassVar[str] = "the default heuristic"

    path: str
    title: str
    workload: str
    model: str
    """Empty where the file's name gives the whole layer."""
    model_assumed: bool
    base_uses: str
    head_uses: str
    backend: str
    timed: str
    conditions: Conditions


class Comparison(Setup):
    rows: list[TimedRow]
    smallest_change: float = SMALLEST_CHANGE


class Measure(BaseModel):
    """One thing that both sides' own code did."""

    label: str
    batch: int | None = None
    unit: Literal["µs", "ms", "s", "requests/s"]
    base: list[float]
    head: list[float]
    estimate: Estimate | None
    """None where there is nothing to tell apart, or too little to go by."""
    is_same_code: bool = False
    base_kernels: list[str] = []
    head_kernels: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return self.estimate.verdict if self.estimate else "same" if self.is_same_code else "unsure"

    @property
    def change(self) -> float:
        """In its own unit, as is the interval: for a rate, more is faster."""
        return geometric_mean(self.head) / geometric_mean(self.base) - 1

    @property
    def interval(self) -> tuple[float, float] | None:
        if not (judged := self.estimate):
            return None
        return (1 / judged.high - 1, 1 / judged.low - 1) if "/" in self.unit else (judged.low - 1, judged.high - 1)


class Benchmark(BaseModel):
    title: str
    method: str
    """What was timed, and on what."""
    words: str = ""
    """Those after `/bench GPU` that repeat it."""
    smallest_change: float = SMALLEST_CHANGE
    rows: list[Measure]


class Difference(BaseModel):
    """The head's score less the base's, with its interval."""

    change: float
    low: float
    high: float
    verdict: Literal["better", "worse", "not shown to differ"]


class Score(BaseModel):
    task: str
    metric: str
    questions: int | None
    base: float
    head: float
    lost: int | None = None
    """Questions on which the head does worse. None where only the totals are known."""
    gained: int | None = None
    difference: Difference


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

    @property
    def is_better(self) -> bool:
        return any(row.beats_head for row in self.rows)


class Report(BaseModel):
    format: Literal[1] = 1
    base: str = ""
    head: str = ""
    conflict: bool = False
    """The two sides do not merge, so `base` is the merge base."""
    findings: list[Finding] = []
    checked: list[Checked] = []
    not_checked: list[NotChecked] = []
    coverage: list[CoverageChange] = []
    value_changes: list[ValueChange] = []
    comparisons: list[Comparison] = []
    benchmarks: list[Benchmark] = []
    scores: list[Score] = []
    images: dict[str, Images] = {}
    """What a wheel holds, by library and source file."""
    table_paths: list[str] = []
    """Where the loader would look for each table that is to be tuned."""
    tunings: list[Tuning] = []

    @classmethod
    def skipping(cls, check: Topic, reason: str) -> Self:
        return cls(not_checked=[NotChecked(check=check, reason=reason)])

    @classmethod
    def noting(cls, check: Topic, summary: str) -> Self:
        return cls(checked=[Checked(check=check, summary=summary)])

    @classmethod
    def merged(cls, reports: Iterable["Report"]) -> Self:
        whole = cls()
        for part in reports:
            whole.base, whole.head = whole.base or part.base, whole.head or part.head
            whole.conflict |= part.conflict
            whole.findings += part.findings
            whole.checked += part.checked
            whole.not_checked += [entry for entry in part.not_checked if entry not in whole.not_checked]
            whole.coverage += part.coverage
            whole.value_changes += part.value_changes
            whole.comparisons += part.comparisons
            whole.benchmarks += part.benchmarks
            whole.scores += part.scores
            whole.images |= part.images
            whole.table_paths += part.table_paths
            whole.tunings += part.tunings
        whole.findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        return whole

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)
