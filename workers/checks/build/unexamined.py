"""Names the changes to kernels, pins and packaging that no check examines, so that they never read as a pass."""

import re
from collections.abc import Collection, Iterator

from config_tables.families import FAMILIES
from workers.checks.build import review as build
from workers.checks.build.pins import changed_pins, may_hold_pins
from workers.core.report import NotChecked, Report
from workers.core.task import Task
from workers.core.wording import code, file_names, listed
from workers.kind import Scope
from workers.repo.tree import Change
from workers.runtime.context import RunContext

SOURCE = re.compile(r"csrc/.*\.(cu|cuh|c|cc|cpp|h|hpp|inl|hip)")
PACKAGING = re.compile(r"setup\.py|(docker/)?Dockerfile[\w.-]*")
KERNEL_DECORATOR = re.compile(r"^[ \t]*@(?!triton|gluon)\w+\.(jit|kernel)\b", re.MULTILINE)
"""Helion, CuTe DSL and the like. The kernels check examines Triton's."""


class UnexaminedTask(Task):
    work: str = "unexamined"
    has_build: bool = False
    """Whether a build is planned too, which names what it leaves out by itself."""


def concerns(path: str) -> bool:
    return may_hold_pins(path) or _may_hold_kernels(path) or bool(SOURCE.fullmatch(path) or PACKAGING.fullmatch(path))


def plan(scope: Scope) -> list[UnexaminedTask]:
    is_left_to_the_build = scope.paths and all(_is_built(path) or not concerns(path) for path in scope.paths)
    if scope.is_audit or (is_left_to_the_build and not scope.is_local):
        return []
    return [UnexaminedTask(has_build=not scope.is_local)]


def uncompiled(paths: Collection[str]) -> str:
    return file_names(filter(_is_built, paths)) or "the build"


def review(change: Change, task: UnexaminedTask, context: RunContext) -> Report:
    entries = _unexamined(change, task)
    return Report(not_checked=[NotChecked(check="build", subject=name, reason=reason) for name, reason in entries])


def _unexamined(change: Change, task: UnexaminedTask) -> Iterator[tuple[str, str]]:
    if pins := changed_pins(change):
        names = f"the {'pins' if len(pins) > 1 else 'pin'} of {listed(code(name, 40) for name in pins)}"
        where = file_names(dict.fromkeys(pins.values()))
        yield names, f"This changes {names}, in {where}. Nothing was run with the new version. Test it yourself."
    sources = change.paths(SOURCE.fullmatch)
    if not task.has_build and (names := file_names(filter(_is_built, sources))):
        yield names, f"No compiler saw the change to {names}. To compile it, use `kernelwatch build`."
    if names := file_names(path for path in sources if not _is_built(path)):
        yield names, f"No compiler saw the change to {names}, because only CUDA is built. Build it yourself."
    if names := file_names(change.paths(PACKAGING.fullmatch)):
        yield names, f"kernelwatch reads {names} but never runs it. Build the wheel or the image yourself."
    changed = change.paths(_may_hold_kernels)
    trees = change.base, change.head
    if names := file_names(p for p in changed if any(KERNEL_DECORATOR.search(tree.text(p) or "") for tree in trees)):
        yield names, f"The kernels in {names} were not compiled or run. Run their tests yourself."


def _is_built(path: str) -> bool:
    return bool(SOURCE.fullmatch(path)) and build.concerns(path)


def _may_hold_kernels(path: str) -> bool:
    """The tables check examines the kernels that tables configure."""
    return path.startswith("vllm/") and path.endswith(".py") and not any(path in each.LOADERS for each in FAMILIES)
