"""Chooses the inputs that are worth compiling, among the many that were explored."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations

from workers.checks.kernels.recording.events import Input, Launch

TOUCHED_WEIGHT = 5
ELEMENT_BYTES = {"*fp32": 4, "*fp16": 2, "*bf16": 2}


def main_inputs(launches: Sequence[Launch], touched: Collection[str], limit: int) -> list[Input]:
    """For every GPU: the tests' own, with as many different types and constants as possible."""
    return _covering(_distinct([each for each in launches if not each.input.is_varied]), touched, limit, size=1)


def more_inputs(launches: Sequence[Launch], touched: Collection[str], limit: int) -> list[Input]:
    """For the GPU with the least shared memory: the largest tiles on each branch, and then pairs of values."""
    distinct = sorted(_distinct(launches), key=lambda launch: (not launch.input.changes, _size(launch)))
    largest = list({_branch(launch): launch for launch in distinct}.values())
    chosen = _covering(sorted(largest, key=_size, reverse=True), touched, limit * 2 // 3, size=2, fill=True)
    rest = [launch for launch in distinct if launch.input not in chosen]
    # A new head size or head count is a new input even if the constants that it gives were each seen before.
    changed = list({repr(launch.input.changes): launch.input for launch in rest if launch.input.model}.values())
    return [*chosen, *changed, *_covering(rest, touched, limit, size=2)][:limit]


def _distinct(launches: Sequence[Launch]) -> list[Launch]:
    """One for each specialisation, from a test's own input if there is one."""
    first: dict[str, Launch] = {}
    for launch in sorted(launches, key=lambda launch: (launch.input.is_varied, bool(launch.input.changes))):
        first.setdefault(repr(launch.settings or launch.refusal), launch)
    return list(first.values())


def _covering(
    launches: Sequence[Launch], touched: Collection[str], limit: int, *, size: int, fill: bool = False
) -> list[Input]:
    """Greedily covers the groups of `size` settings. With `fill`, it goes on when nothing is left to cover."""
    varying = {
        name
        for launch in launches
        for name, value in launch.settings.items()
        if value != launches[0].settings.get(name)
    }
    left = [(launch.input, set(combinations(_features(launch, varying), size))) for launch in launches]
    chosen, covered = list[Input](), set[object]()

    def gain(groups: set[tuple[tuple[str, str], ...]]) -> int:
        return sum(TOUCHED_WEIGHT ** sum(name in touched for name, _ in group) for group in groups - covered)

    while left and len(chosen) < limit:
        given, groups = left.pop(max(range(len(left)), key=lambda index: gain(left[index][1])))
        if chosen and not (fill or gain(groups)):
            break
        chosen += [given] if given not in chosen else []
        covered |= groups
    return chosen


def _features(launch: Launch, names: Collection[str]) -> list[tuple[str, str]]:
    """Types and constants. Whether a stride is a multiple of 16 rarely changes a verdict."""
    return [
        (name, value) for name, value in launch.settings.items() if name in names and value[:3] not in ("i32", "i64")
    ]


def _branch(launch: Launch) -> tuple[str, ...]:
    return tuple(
        value.removesuffix(":16")
        for value in launch.settings.values()
        if value.startswith(("*", "True", "False", "None"))
    )


def _size(launch: Launch) -> float:
    tiles = [int(value) for name, value in launch.settings.items() if value.isdigit() and "stride" not in name.lower()]
    element = max((ELEMENT_BYTES.get(value.removesuffix(":16"), 1) for value in launch.settings.values()), default=1)
    return sum(math.log2(tile) for tile in tiles if 16 <= tile <= 1024) + math.log2(element)
