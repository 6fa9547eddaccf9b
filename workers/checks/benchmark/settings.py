"""The variables and options that a commit has. vLLM ignores any other variable, so the default would be measured."""

import ast
from contextlib import suppress

from config_tables.specs.bench import LayerBench, ModelBench
from config_tables.spelling import nearest
from workers.core.errors import CannotCheck
from workers.core.wording import code, tree_name
from workers.repo.tree import Change, Tree

ENVS, ARGUMENTS = "vllm/envs.py", "vllm/engine/arg_utils.py"


def refuse_unknown(change: Change, asked: LayerBench | ModelBench) -> None:
    """One side may lack a variable, since the change may add it. An unknown option would stop that side."""
    problems, sides = [], {"base": change.base, "head": change.head}
    for name, _ in asked.variables:
        if name not in (known := variables_in(change.base) | variables_in(change.head)):
            option = name.removeprefix("VLLM_").lower()
            meant = f"{option}=" if option in options_in(change.head) else nearest(name, known, 0.9)
            hint = f"Did you mean {code(meant)}?" if meant else "Run it again without that variable."
            problems.append(f"Neither side has {code(name)} in `{ENVS}`, so vLLM would ignore it. {hint}")
    for name, _ in asked.engine:
        if lacking := [side for side, tree in sides.items() if name not in options_in(tree)]:
            where = " and the ".join(lacking)
            problems.append(f"vLLM has no option {code(name)} on the {where}. Run it again without that option.")
    if problems:
        raise CannotCheck(" ".join(["Nothing was measured.", *problems]))


def variables_in(tree: Tree) -> set[str]:
    """The keys of the table from which `vllm.envs` answers."""
    keys = (key for node in _nodes(tree, ENVS) if isinstance(node, ast.Dict) for key in node.keys)
    return {key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)}


def options_in(tree: Tree) -> set[str]:
    """The fields of `EngineArgs`, which layers, `vllm bench` and lm_eval all fill in."""
    classes = (node for node in _nodes(tree, ARGUMENTS) if isinstance(node, ast.ClassDef) and node.name == "EngineArgs")
    return {ast.unparse(line.target) for each in classes for line in each.body if isinstance(line, ast.AnnAssign)}


def _nodes(tree: Tree, path: str) -> list[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return list(ast.walk(ast.parse(tree.text(path) or "")))
    raise CannotCheck(f"Nothing was measured, because `{path}` is not valid Python at {tree_name(tree.label)}.")
