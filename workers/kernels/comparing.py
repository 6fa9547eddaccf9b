"""Times two choices of config against each other, batch size by batch size."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from config_tables.moe import USUAL_BATCH_SIZES
from config_tables.table import Config
from workers.kernels.rig import Rig
from workers.kernels.verdicts import estimate
from workers.report import TimedRow
from workers.source.probing import ProbeError
from workers.wording import code

ROUNDS, MOST_ROUNDS = 10, 60
LARGEST_BATCH, MOST_BATCH_SIZES = 16384, 64


@dataclass(frozen=True)
class Pair:
    batch: int
    base: Config
    head: Config


@dataclass(frozen=True)
class Failure:
    rule: Literal["launch", "wrong-result"]
    cause: str


@dataclass
class Outcome:
    rows: list[TimedRow] = field(default_factory=list)
    head_failures: dict[int, Failure] = field(default_factory=dict)
    base_failures: dict[int, Failure] = field(default_factory=dict)


def batch_sizes(rows: Iterable[int]) -> list[int]:
    """The rows of both tables and the usual ones; then one size between each two, and one beyond the last."""
    anchors = sorted({*USUAL_BATCH_SIZES, *(row for row in rows if 0 < row <= LARGEST_BATCH)})
    # Just past the middle, a batch is at its farthest from the row that it gets.
    between = [(low + high) // 2 + (high - low > 2) for low, high in pairwise(anchors)]
    sizes = sorted({*anchors, *between, min(2 * anchors[-1], LARGEST_BATCH)})
    step = max(1, (len(sizes) - 1) / (MOST_BATCH_SIZES - 1))
    return [sizes[round(index * step)] for index in range(min(len(sizes), MOST_BATCH_SIZES))]


def compare(rig: Rig, pairs: Sequence[Pair], progress: Callable[[str], None]) -> Outcome:
    """A time counts only after both sides' output has matched the reference."""
    progress("compiling")
    complaints = rig.compile([(pair.batch, config) for pair in pairs for config in (pair.base, pair.head)])
    outcome = Outcome()
    for number, (pair, *complaint) in enumerate(zip(pairs, complaints[::2], complaints[1::2], strict=True), 1):
        progress(f"timing batch {pair.batch} ({number} of {len(pairs)})")
        base_failure = try_out(rig, pair.batch, pair.base, complaint[0])
        head_failure = base_failure if pair.base == pair.head else try_out(rig, pair.batch, pair.head, complaint[1])
        if base_failure:
            outcome.base_failures[pair.batch] = base_failure
        if head_failure:
            outcome.head_failures[pair.batch] = head_failure
        if not (base_failure or head_failure):
            outcome.rows.append(time_pair(rig, pair, len(pairs)))
    return outcome


def try_out(rig: Rig, batch: int, config: Config, compiler_complaint: str | None = None) -> Failure | None:
    if compiler_complaint:
        return Failure("launch", code(compiler_complaint))
    try:
        accuracy = rig.check(batch, config)
    except ProbeError as error:
        if "OutOfMemory" in str(error):  # the card's state, and no fault of the config
            raise
        return Failure("launch", code(error))
    if accuracy.is_right:
        return None
    distance = f"is {accuracy.error:.0%} off" if accuracy.error < 1e6 else "holds NaN or unwritten values, unlike"
    return Failure("wrong-result", f"the output {distance} the float32 reference")


def time_pair(rig: Rig, pair: Pair, rows: int) -> TimedRow:
    base: list[float] = []
    head: list[float] = []
    judged = None
    if pair.base == pair.head:
        base = head = rig.time(pair.batch, [pair.base], ROUNDS)[0]
    else:
        while len(base) < MOST_ROUNDS and (judged is None or judged.verdict == "unsure"):
            more_base, more_head = rig.time(pair.batch, [pair.base, pair.head], ROUNDS)
            base, head = base + more_base, head + more_head
            judged = estimate(base, head, rows)
    return TimedRow(
        batch=pair.batch, base_config=pair.base, head_config=pair.head, base_us=base, head_us=head, estimate=judged
    )
