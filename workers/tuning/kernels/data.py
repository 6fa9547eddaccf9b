"""Settings that come from a table of Python data, and are changed there."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from config_tables.families.table import Config
from config_tables.hardware.gpus import Device, gpu_word
from workers.measure.replay.messages import Launch
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Definition
from workers.tuning.kernels.edits import Edit, applied, formatted_like, replacing

ARCHITECTURES = {80: "ampere", 86: "ampere", 89: "ada", 90: "hopper", 100: "blackwell", 103: "blackwell"}
STEPS_TO_TABLE = 3


@dataclass(frozen=True)
class Entry:
    """The innermost tuple, dict or call that holds a launch's `num_warps`."""

    path: str
    line: int
    key: str
    """The one that names the GPU."""
    edits: tuple[tuple[str, Edit], ...]
    """Where each of its settings stands."""


def table_files(kernel: Definition, graph: Graph) -> list[str]:
    """Those whose constants may hold the kernel's settings."""
    used = graph.reachable(graph.launchers(kernel), graph.uses, STEPS_TO_TABLE)
    paths = {each.path for each in used if not (each.function or each.members) and "{" in each.text}
    return sorted(path for path in paths if "num_warps" in graph.texts[path])


def entry_of(launch: Launch, graph: Graph, device: Device) -> Entry | None:
    """None unless the entry is for this GPU. One that all GPUs share must stay as it is."""
    if (origin := launch.origins.get("num_warps")) is None or origin[0] not in graph.texts:
        return None
    path, module = origin[0], ast.parse(graph.texts[origin[0]])
    parents = {child: parent for parent in ast.walk(module) for child in ast.iter_child_nodes(parent)}
    literals = {(path, node.lineno, node.col_offset): node for node in parents if isinstance(node, ast.Constant)}
    if origin not in literals:
        return None
    holders = {name: _holder(literals[place], parents) for name, place in launch.origins.items() if place in literals}
    own = {name: literals[launch.origins[name]] for name in holders if holders[name] is holders["num_warps"]}
    words = "|".join(filter(None, [gpu_word(device.key), f"sm_?{device.sm}", ARCHITECTURES.get(device.sm or 0)]))
    for key in filter(re.compile(rf"(?i)(?<![a-z])({words})(?![a-z])").search, _keys_above(literals[origin], parents)):
        return Entry(path, origin[1], key, tuple((name, replacing(node, "")) for name, node in own.items()))
    return None


def patched(text: str, configs: Mapping[Entry, Config]) -> str:
    places = ((edit, config[name]) for entry, config in configs.items() for name, edit in entry.edits if name in config)
    return formatted_like(text, applied(text, (Edit(edit.start, edit.end, str(value)) for edit, value in places)))


def _holder(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> ast.AST:
    return _holder(parents[node], parents) if isinstance(parents[node], ast.keyword) else parents[node]


def _keys_above(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> Iterable[str]:
    while parent := parents.get(node):
        if isinstance(parent, ast.Dict) and node in parent.values:
            yield ast.unparse(parent.keys[parent.values.index(node)] or ast.Pass())
        elif isinstance(parent, ast.Assign | ast.AnnAssign):
            yield re.split("[:=]", ast.unparse(parent))[0].strip()
        node = parent
