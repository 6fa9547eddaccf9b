"""What differs between two configured builds besides GPU coverage: flags, macros, host sources, targets and steps.

Something that a build loses is a problem, unless the change also edits the code that needed it. Every other difference
is named as not checked, because only a compiler can tell what it does.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from config_tables.hardware.cuda import Images, split_target
from workers.checks.archs.configuration import Unit
from workers.checks.archs.coverage import Side
from workers.checks.archs.rules import Problem
from workers.checks.archs.symbols import OWN_MACRO, read_sources
from workers.core.wording import code, file_names, listed
from workers.repo.cmake import is_cmake_file
from workers.repo.tree import Change


class SettingsComparison:
    def __init__(self, change: Change, renamed: Mapping[str, str], still_there: Collection[str]) -> None:
        self._change, self._renamed, self._still_there = change, renamed, still_there
        self.problems: list[Problem] = []
        self._unchecked: set[str] = set()

    def not_checked(self) -> Iterator[str]:
        if names := sorted(self._unchecked - {code(problem.name) for problem in self.problems}):
            yield f"CMake's result changed, and no compiler has tested these differences: {listed(names, 8)}."

    def compare(self, old: Side, new: Side, *, gained: set[str], lost: set[str]) -> None:
        """`gained` and `lost` are the files whose coverage changed. Those explain other differences in this build."""
        before, after = old.configuration, new.configuration
        if before.cuda != after.cuda or lost or before == after:
            return
        self._unchecked |= {f"the target {code(name)}" for name in after.targets - before.targets}
        for name in before.targets - after.targets:
            is_wanted = f'.{name}"' in (self._change.head.text("setup.py") or "") and "setup.py" not in self._edited
            self._add("lost-target", name, new, is_problem=is_wanted)
        for name in after.unknown_targets - before.unknown_targets:  # a dependency's own CMake may define it
            self._add("missing-target", name, new, is_problem=before.pins == after.pins)
        if old.build.archs == new.build.archs and before.steps != after.steps:
            self._compare_steps(old, new)
        units = {(unit.library, unit.path): unit for unit in after.units}
        for unit in before.units:
            path = self._renamed.get(unit.path, unit.path)
            if counterpart := units.pop((unit.library, path), None):
                if unit.flags != counterpart.flags:
                    self._compare_flags(unit, counterpart, new, has_gains=bool(gained))
                if path not in gained and unit.is_gpu_code and before.cuda:
                    self._compare_archs(old.images(unit.path), new.images(path), path, new)
            elif path in after.paths:
                self._unchecked.add(f"the library of {file_names([path])}")
            elif not unit.is_gpu_code and path in self._still_there:
                self._add("lost-source", "", new, path)
            elif path not in self._change.base.paths and before.pins == after.pins:  # generated, or a dependency's
                self._unchecked.add(file_names([path]))
        self._unchecked |= {file_names([path]) for _, path in units if path not in gained and path not in before.paths}

    def _compare_steps(self, old: Side, new: Side) -> None:
        before, after = old.configuration, new.configuration
        is_explained = before.pins != after.pins or any(path.endswith(".py") for path in self._edited)
        for target, step in before.steps ^ after.steps:
            if (target in before.targets) == (target in after.targets):  # else the whole target comes or goes
                is_problem = (target, step) in before.steps and not is_explained
                self._add("lost-step", f"{target}: {step}" if target else step, new, is_problem=is_problem)

    def _compare_flags(self, old: Unit, new: Unit, side: Side, *, has_gains: bool) -> None:
        for flag in (before := old.options) ^ new.options:
            macro, is_lost = flag[2:].partition("=")[0], flag in before
            if not flag.startswith("-D"):
                self._add("lost-flag", flag, side, new.path, is_problem=is_lost and not self._edits_sources)
            elif is_lost:
                self._add("lost-definition", flag[2:], side, is_problem=self._is_still_read(macro))
            else:  # the change switches on a macro that it never mentions
                is_problem = not has_gains and macro not in self._edited_cmake_lines + self._edited_source_lines
                self._add("new-definition", flag[2:], side, is_problem=is_problem)

    def _compare_archs(self, before: Images, after: Images, path: str, side: Side) -> None:
        for target in {*before.sass} ^ {*after.sass}:
            self._add("lost-arch", f"sm_{target}", side, path, is_problem=not _stands_for(after.sass, target))
        for target in {*before.ptx} ^ {*after.ptx}:
            self._add("lost-arch", f"compute_{target}", side, path, is_problem=not _stands_for(after.ptx, target))

    def _add(self, rule: str, name: str, side: Side, path: str = "CMakeLists.txt", *, is_problem: bool = True) -> None:
        if is_problem:
            self.problems.append(Problem(rule, path, None, side.build.name, name=name))
        else:
            self._unchecked.add(code(name))

    def _is_still_read(self, macro: str) -> bool:
        """A macro that is not vLLM's own may be read by torch or CUTLASS."""
        if macro in self._edited_source_lines:
            return False
        return macro in self._own_macros or not OWN_MACRO.fullmatch(macro)

    @cached_property
    def _own_macros(self) -> set[str]:
        texts = read_sources(self._change.head)
        return {macro for text in texts.values() for macro in OWN_MACRO.findall(text)}

    @cached_property
    def _edited(self) -> list[str]:
        return self._change.paths(lambda path: path.startswith("csrc/") or path == "setup.py" or is_cmake_file(path))

    @cached_property
    def _edits_sources(self) -> bool:
        return any(path.startswith("csrc/") for path in self._edited)

    @cached_property
    def _edited_source_lines(self) -> str:
        return "\n".join(line for path in self._edited if path.startswith("csrc/") for line in self._lines(path))

    @cached_property
    def _edited_cmake_lines(self) -> str:
        return "\n".join(line for path in self._edited if is_cmake_file(path) for line in self._lines(path))

    def _lines(self, path: str) -> Iterator[str]:
        """Those that the change adds or removes."""
        before, after = (
            Counter((tree.text(path) or "").splitlines()) for tree in (self._change.base, self._change.head)
        )
        return iter((before - after) + (after - before))


def _stands_for(targets: tuple[str, ...], target: str) -> bool:
    """Whether one of them is the same arch, or a family that includes it."""
    number, _ = split_target(target)
    return any(
        its == number or (suffix == "f" and its // 10 == number // 10) for its, suffix in map(split_target, targets)
    )
