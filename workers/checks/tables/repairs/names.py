"""Gives a table that vLLM never loads the name that the commit's loader asks for, where only one can be meant."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import PurePosixPath

from config_tables.families import family_of, name_of
from config_tables.families.base import CannotRun, TableName
from config_tables.families.moe import DTYPES, MoeName
from config_tables.families.table import Table
from config_tables.models.formats import precision_named
from workers.checks.tables.compiling.outcomes import Side
from workers.checks.tables.compiling.problems import cannot_launch, is_bad
from workers.checks.tables.compiling.rows import rows_of
from workers.checks.tables.content import content_problems
from workers.checks.tables.loading import UNREAD, loading_problems, paths_sought, sorted_by_device
from workers.checks.tables.repairs.results import Repair
from workers.core.errors import CannotCheck
from workers.core.progress import quietly
from workers.core.wording import code, counted
from workers.repo.patch import renaming
from workers.repo.profiles import gpus_of
from workers.repo.renamed import Renamed
from workers.repo.tables import read_tables
from workers.repo.tree import Tree
from workers.runtime.context import RunContext
from workers.runtime.loader import Loader, loader_of
from workers.runtime.probing import ProbeError

NO_RIGHT_NAME = (
    "kernelwatch cannot tell which name is meant. Rename a file only if it was tuned for the same kernel and format as "
    "the new name. Otherwise delete it."
)


def repair_names(tree: Tree, context: RunContext) -> list[Repair]:
    paths, gpus = sorted_by_device(filter(family_of, tree.paths)), gpus_of(tree)
    context.progress(f"Asking the loader about {counted(len(paths), 'table')}")
    choices, claims = dict[str, str](), defaultdict(list)
    with loader_of(tree, context.sandbox, gpus) as loader:
        for path in paths:
            if not (cause := _why_dead(path, loader)):
                continue
            if len(right := _right_paths(path, loader)) == 1:
                claims[right[0]].append(path)
            else:
                choices[path] = f"{cause} {NO_RIGHT_NAME}"
    moves: dict[str, str] = {}
    for new, claimants in claims.items():
        if reasons := _conflicts(tree, new, claimants):
            choices |= reasons
        moves |= {old: new for old in claimants if old not in reasons}
    with ExitStack() as running:
        side = Side(renamed := Renamed(tree, moves), replace(context, progress=quietly), running, gpus)
        for old, new in moves.items():
            context.progress(f"Checking the rows of {PurePosixPath(new).name}")
            if obstacle := _obstacle(renamed, new, side):
                choices[old] = f"vLLM would load it as {_file(new)}, but it is not safe to rename. {obstacle}"
    repairs = [_renaming(tree, old, new) for old, new in moves.items() if old not in choices]
    return repairs + [Repair(path=path, summary=choice) for path, choice in sorted(choices.items())]


def _renaming(tree: Tree, old: str, new: str) -> Repair:
    return Repair(path=old, summary=f"Renamed to {_file(new, old)}.", patch=renaming(old, new, tree.contents([old])[0]))


def _why_dead(path: str, loader: Loader) -> str | None:
    if not (name := name_of(path)):
        return "The loader asks for no name of this form."
    problems = loading_problems(path, name, UNREAD, loader)
    return next((problem.cause for problem in problems if problem.rule == "unreachable"), None)


def _right_paths(path: str, loader: Loader) -> list[str]:
    name = name_of(path)
    return paths_sought(_respelt(name), loader) if name else []


def _respelt(name: TableName) -> TableName:
    """With vLLM's own word for its dtype."""
    if isinstance(name, MoeName):
        precision = precision_named(name.dtype) if name.dtype else "fp8-block" if name.block_shape else None
        if precision:
            return name.model_copy(update={"dtype": DTYPES[precision]})
    return name


def _conflicts(tree: Tree, new: str, claimants: list[str]) -> dict[str, str]:
    """For each of them that cannot have the name, the choice to be made."""
    if new in tree.paths:
        same = (
            "vLLM loads the same content under the right name. Delete each copy below, unless some GPUs still report "
            "the name that it has."
        )
        other = "vLLM loads another table under the right name. Time both on that GPU, and keep the faster one."
        return {old: same if tree.digest(old) == tree.digest(new) else other for old in claimants}
    if len(set(map(tree.digest, claimants))) > 1:
        return dict.fromkeys(claimants, f"Each of these could become {_file(new)}. Choose one, and delete the others.")
    return dict.fromkeys(
        claimants[1:], f"Another file with the same content can become {_file(new)}. Then delete this one."
    )


def _obstacle(tree: Tree, path: str, side: Side) -> str | None:
    """A table that was never loaded has never been run, so it must pass what a new one would."""
    name, table = name_of(path), read_tables(tree, [path])[path]
    if not (name and isinstance(table, Table)):
        return str(table)
    gpus = side.loader.gpus
    try:
        problems = [*loading_problems(path, name, table, side.loader)]
        problems += content_problems(name, table, gpus.device_for(name.device))
        if problem := next((each for each in problems if each.severity != "note"), None):
            return f"{problem.headline.replace('{}', 'it')}. {problem.cause}"
        bad = next(filter(is_bad, side.run(list(rows_of(path, table, gpus)))), None)
    except (CannotCheck, CannotRun, ProbeError) as reason:
        return f"Its rows were not compiled. {reason}"
    if bad and bad.plan.obstacle:
        return f"Its rows could not be compiled here: {code(bad.plan.obstacle)}."
    too_deep = "Their `BLOCK_SIZE_K` is larger than the block."
    return f"Some rows would fail. {cannot_launch(bad) or too_deep}" if bad else None


def _file(path: str, other: str = "") -> str:
    """Its name, unless the other has the same."""
    name = PurePosixPath(path).name
    return code(path if name == PurePosixPath(other).name else name)
