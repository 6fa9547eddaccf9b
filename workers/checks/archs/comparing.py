"""Compares the base's builds with the head's, and lists the problems that are new."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from config_tables.hardware.builds import Build
from config_tables.hardware.cuda import Images, Support, Target
from workers.checks.archs.coverage import Side, differences, paths_of, targets_of
from workers.checks.archs.renames import renames
from workers.checks.archs.results import CoverageChange
from workers.checks.archs.rules import B300, Problem, problems_of
from workers.checks.archs.settings import SettingsComparison
from workers.checks.archs.symbols import SYMBOL_RULES, Symbols, symbol_inputs
from workers.core.report import Location
from workers.core.wording import code
from workers.repo.cmake import PIPELINE, is_generator
from workers.repo.tree import Change, Tree


def all_problems(tree: Tree, sides: Sequence[Side], others: Sequence[Side] = (), *, read: bool = True) -> list[Problem]:
    """`read` adds the rules that read the sources. `others` may build files that all of `sides` leave out."""
    found = [each for side in sides for each in problems_of(side) if not _is_served_elsewhere(each, sides)]
    if read:
        usable = [side for side in sides if side.configuration.has_gencode]
        found += Symbols(tree, paths_of([*sides, *others])).problems(usable)
    return found


def _is_served_elsewhere(problem: Problem, sides: Sequence[Side]) -> bool:
    """vLLM gives B300 its kernels in the builds with the newer toolkit only. That is intentional."""
    return problem.rule == "b300-left-out" and any(
        side.support(problem.path, B300) is Support.NATIVE for side in sides if not side.build.only_for
    )


def _knows(side: Side, target: Target) -> bool:
    cuda = side.build.cuda
    return cuda is None or not cuda.lacks(str(cuda.number_of(int(target))))


class Comparison:
    def __init__(self, change: Change, pairs: Sequence[tuple[Side, Side]], new_builds: Sequence[Side]) -> None:
        self._change, self._pairs = change, pairs
        self._before, self._after = [old for old, _ in pairs], [*(new for _, new in pairs), *new_builds]
        self._old_sources, self._new_sources = paths_of(self._before), paths_of(self._after)
        self._renamed = renames(change, self._old_sources, self._new_sources)

    @cached_property
    def coverage(self) -> list[tuple[Side, Side, CoverageChange]]:
        return [(*pair, each) for pair in self._pairs for each in differences(*pair, self._renamed, self._still_there)]

    @cached_property
    def settings(self) -> SettingsComparison:
        settings = SettingsComparison(self._change, self._renamed, self._still_there)
        for old, new in self._pairs:
            changes = [each for before, after, each in self.coverage if before is old and after is new]
            lost = {each.path for each in changes if each.lost or each.ptx_only}
            settings.compare(old, new, gained={each.path for each in changes} - lost, lost=lost)
        return settings

    @cached_property
    def _still_there(self) -> frozenset[str]:
        """Only a file that still exists can be lost. A dependency keeps its files while its pin stays the same."""
        old, new = (
            {pin for side in sides for pin in side.configuration.pins.items()} for sides in (self._before, self._after)
        )
        pinned = tuple(f"external/{name}/" for name, _ in old & new)
        kept = (path for path in self._old_sources if path.startswith(pinned) or self._is_orphan(path))
        return self._change.head.paths.union(self._new_sources, kept, self._still_generated())

    def _still_generated(self) -> set[str]:
        """The files that an unchanged generator writes, where CMake lists them by name."""
        absent = {path for side in self._before for path in side.configuration.absent}
        written = {path for path in self._old_sources - self._change.base.paths - absent if path.startswith("csrc/")}
        return set() if self._change.paths(is_generator) else {path for path in written if "*" not in path}

    def problems(self) -> Iterator[Problem]:
        yield from self.settings.problems
        for old, new, change in self.coverage:
            yield from self._of_change(old, new, change)
        for old, new in self._pairs:
            yield from self._stripped_suffixes(old, new)
            yield from self._of_arch_list(old.build, new.build)
        found = all_problems(self._change.head, self._after, self._before, read=self._may_change_symbols)
        read = any(problem.rule in SYMBOL_RULES for problem in found)
        before = all_problems(self._change.base, self._before, read=read)
        known = {replace(problem, path=self._renamed.get(problem.path, problem.path)) for problem in before}
        old_files = {self._renamed.get(path, path) for path in self._old_sources}
        flagless = {problem.path for problem in known if problem.rule == "no-gencode"}
        for problem in found:
            if problem.rule == "no-gencode" and problem.path in flagless:  # however many GPUs a build gains
                continue
            if problem not in known and not (problem.rule == "stops-short" and problem.path in old_files):
                yield problem

    @property
    def _may_change_symbols(self) -> bool:
        if len(self._before) != len(self._after) or self._change.paths(lambda path: path.startswith("csrc/")):
            return True
        return any(old != new and symbol_inputs(old) != symbol_inputs(new) for old, new in self._pairs)

    def _is_orphan(self, pattern: str) -> bool:
        """Whether it is a pattern whose generator is still there, and was not changed to write other files."""
        if "*" not in pattern or not pattern.startswith("csrc/"):
            return False
        folder = pattern.rpartition("/")[0]
        generators = (path.rpartition("/")[0] for path in self._change.head.paths if is_generator(path))
        successors = (path for path in self._new_sources - self._old_sources if "*" in path and path.startswith(folder))
        return pattern.startswith(tuple(generators)) and not (any(successors) and self._change.paths(is_generator))

    def _of_change(self, old: Side, new: Side, change: CoverageChange) -> Iterator[Problem]:
        step, place = f"{code(change.before)} → {code(change.after)}", self._place(old, new, change.path)
        yield from (Problem("gained-gpu", change.path, each, change.build, step, place) for each in change.gained)
        yield from (Problem("made-native", change.path, each, change.build, step, place) for each in change.made_native)
        for target in (*change.ptx_only, *change.lost):
            is_lost, about = target in change.lost, (change.path, target, change.build)
            if is_lost and _knows(old, target) and not _knows(new, target):
                yield Problem("outgrown-gpu", *about)
            elif target not in targets_of(new.build):
                yield Problem("dropped-gpu", *about, f"{code(old.build.archs)} → {code(new.build.archs)}")
            elif is_lost and change.path not in self._new_sources:
                yield Problem("left-build", *about)
            else:
                yield Problem("lost-gpu" if is_lost else "ptx-only", *about, step, place)

    def _of_arch_list(self, old: Build, new: Build) -> Iterator[Problem]:
        """CMake rounds an arch to one that it supports, so a mistake in the list may change none of vLLM's files."""
        if new.cuda is None or old.cuda != new.cuda:
            return
        step = f"{code(old.archs)} → {code(new.archs)}"
        lost = {sm for *_, each in self.coverage for sm in (*each.lost, *each.ptx_only)}
        for sm in {*targets_of(old)} - {*targets_of(new)} - lost:
            yield Problem("unlisted-gpu", PIPELINE, sm, new.name, step)
        for arch in {*new.archs.split()} - {*old.archs.split()}:
            if any(map(new.cuda.lacks, Images.from_archs([arch]).sass)):
                yield Problem("unknown-arch", PIPELINE, None, new.name, name=arch)

    def _stripped_suffixes(self, old: Side, new: Side) -> Iterator[Problem]:
        for path, before in old.configuration.sources.items():
            after, cuda = new.images(now := self._renamed.get(path, path)), new.build.cuda
            for sm in targets_of(new.build) if before != after and cuda else ():
                needed_one = before.plain().support(sm, cuda) is Support.NONE < before.support(sm, cuda)
                if needed_one and after.suffixed().support(sm, cuda) is Support.NONE < after.support(sm, cuda):
                    step = f"{code(before)} → {code(after)}"
                    yield Problem("suffix-stripped", now, sm, new.build.name, step, self._place(old, new, now))

    def _place(self, old: Side, new: Side, path: str) -> Location | None:
        """The arch list that decides for this file, if it is one that the change edits."""
        former = next((was for was, now in self._renamed.items() if now == path), path)
        lists = {choice.listed for choice in old.configuration.choices_for(former)}
        return next((each.location for each in new.configuration.choices_for(path) if each.listed not in lists), None)
