"""Finds constants that follow the number of tokens or requests. Serving then compiles again for each new number."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from workers.checks.kernels.recording.events import Input, Launch
from workers.checks.kernels.recording.exploring import TOKEN_COUNTS


@dataclass(frozen=True)
class Recompile:
    constant: str
    parameter: str
    inputs: tuple[Input, Input]
    values: tuple[int, int]


def recompiles(launches: Sequence[Launch]) -> dict[str, Recompile]:
    """By constant. It must grow with the count, as a size or a stride does."""
    runs: dict[object, dict[object, Launch]] = defaultdict(dict)
    for launch in launches:
        for parameter, count in launch.input.changes.items():
            if count in TOKEN_COUNTS:
                runs[launch.input.test, repr(launch.input.values), parameter].setdefault(count, launch)
    found = {}
    for few, many in ([own[count] for count in TOKEN_COUNTS] for own in runs.values() if own.keys() == {*TOKEN_COUNTS}):
        for name, first in few.settings.items():
            second = many.settings.get(name, "")
            if first.isdigit() and second.isdigit() and _grows_with_count(int(first), int(second)):
                [parameter] = few.input.changes
                found[name] = Recompile(name, parameter, (few.input, many.input), (int(first), int(second)))
    return found


def _grows_with_count(first: int, second: int) -> bool:
    step, rest = divmod(second - first, TOKEN_COUNTS[1] - TOKEN_COUNTS[0])
    return step > 0 and not rest
