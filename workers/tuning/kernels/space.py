"""The settings of a kernel that can be varied, and the values to try."""

import ast
import itertools
from collections.abc import Collection, Mapping, Sequence

from config_tables.families.table import Config
from workers.repo.source.modules import Definition
from workers.tuning.kernels.cases import Case
from workers.tuning.kernels.launcher import Knob, Launcher

WARPS, STAGES = (1, 2, 4, 8, 16, 32), (1, 2, 3, 4, 5)
MAX_TILES, MIN_DOT_TILE = 3, 16
TILE_FACTORS = (0.25, 0.5, 1, 2, 4, 8)


def knobs_of(kernel: Definition, launcher: Launcher | None, cases: Sequence[Case], kernel_code: str) -> dict[str, Knob]:
    """Stages matter only to a loop. With no launcher, only the compiler's options can be set."""
    taken = _set_by_heuristics(kernel)
    options = [name for name in ("num_warps", *["num_stages"] * ("for " in kernel_code)) if name not in taken]
    if launcher is None:
        return dict.fromkeys(options, Knob())
    follows = all(case.launch.grid_follows_settings for case in cases)
    settings = [case.launch.settings for case in cases]
    names = [name for name in settings[0] if name not in taken and all(_is_tile(each.get(name)) for each in settings)]
    tiles = [(name, knob) for name in names if (knob := launcher.tile(name, grid_follows_settings=follows))]
    return dict(tiles[:MAX_TILES]) | {name: launcher.option(name) for name in options}


def present(cases: Sequence[Case], names: Sequence[str]) -> dict[str, set[int]]:
    return {name: {int(case.present([name])[name]) for case in cases} for name in names}


def configs(present: Mapping[str, Collection[int]], kernel_code: str) -> list[Config]:
    smallest = MIN_DOT_TILE if "dot(" in kernel_code else 1
    axes = {}
    for name, own in present.items():
        tiles = (tile for value in own for factor in TILE_FACTORS if (tile := int(value * factor)) >= smallest)
        axes[name] = sorted({*own, *{"num_warps": WARPS, "num_stages": STAGES}.get(name, tiles)})
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def neighbours(start: Config, space: Sequence[Config]) -> list[Config]:
    """For each setting, the configs with only that one a step lower or higher."""
    found = []
    for name, own in start.items():
        values = sorted({int(config[name]) for config in space})
        found += [{**start, name: value} for value in values if abs(values.index(value) - values.index(int(own))) == 1]
    return found


def without_idle_changes(ranking: Sequence[tuple[float, Config]], start: Config, margin: float) -> list[Config]:
    """Leaves out a config if only some of its changes do as well. Each one is a line for vLLM's reviewers."""
    changes = [(time, config, config.items() - start.items()) for time, config in ranking]
    return [
        config
        for time, config, own in changes
        if not any(fewer and fewer < own and other <= time * (1 + margin) for other, _, fewer in changes)
    ]


def _set_by_heuristics(kernel: Definition) -> set[object]:
    """`triton.heuristics` overwrites whatever the launcher gives."""
    assert kernel.function
    tables = (node for each in kernel.function.decorator_list for node in ast.walk(each) if isinstance(node, ast.Dict))
    return {key.value for table in tables for key in table.keys if isinstance(key, ast.Constant)}


def _is_tile(value: int | None) -> bool:
    return value is not None and value > 1 and value.bit_count() == 1
