"""Compares a wheel with what its tree's CMake predicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from config_tables.hardware.builds import Build
from config_tables.hardware.cuda import Images, Support
from workers.checks.archs.builds import release_builds
from workers.checks.archs.configuring import project_of
from workers.checks.archs.coverage import NOT_BUILT, Side, targets_of
from workers.checks.archs.findings import findings_of
from workers.checks.archs.rules import Problem, problems_of
from workers.checks.build.wheels import Wheel, WheelFile
from workers.core.errors import CannotCheck
from workers.core.report import Checked, NotChecked, Report
from workers.core.wording import code, counted, listed, tree_name
from workers.repo.tree import Tree
from workers.runtime.sandbox import Sandbox


def check_wheel(wheel: Wheel, tree: Tree, build: Build | None, sandbox: Sandbox) -> tuple[Build, Report]:
    """Without a build, it is compared with the release build that is most similar."""
    builds = [build] if build else [each for each in release_builds(tree) if each.cuda and each.arm == wheel.is_arm]
    if not builds:
        lack = f"There is no release build for this wheel's CPU in {tree_name(tree.label)}."
        raise CannotCheck(f"{lack} Pass `--archs` and `--cuda`.")
    with project_of(tree, sandbox) as project:
        sides = [Side(each, project.start(each).result()) for each in builds]
    side, mismatches = min(((side, list(_mismatches(wheel, side))) for side in sides), key=lambda pair: len(pair[1]))
    mismatched = {problem.path for problem in mismatches}
    confirmed = [p for p in problems_of(side) if p.path not in mismatched and p.rule != "stops-short"]

    report = Report(findings=findings_of([*mismatches, *confirmed]))
    predicted = {unit.library for unit in side.configuration.units}
    files = counted(len(wheel.files), "compiled file")
    summary = f"Read {files}, and compared them with the {side.build.name} of {tree_name(tree.label)}."
    report.checked.append(Checked(check="archs", summary=summary))
    if others := sorted({file.library for file in wheel.files} - predicted):
        reason = (
            f"The archs of {listed(map(code, others))} were not compared, because they are set outside vLLM's tree."
        )
        report.not_checked.append(NotChecked(check="archs", reason=reason))
    return side.build, Report.merged([report])


def _mismatches(wheel: Wheel, side: Side) -> Iterator[Problem]:
    files, expected = defaultdict(list), defaultdict(list)
    for file in wheel.files:
        files[file.library].append(file)
    for unit in side.configuration.units:
        if unit.is_gpu_code:
            expected[unit.library].append(unit.path)
    for library, paths in expected.items():
        for path, real in _matched(paths, files[library], side):
            predicted = side.images(path)
            if real != predicted:
                evidence = f"expected {code(predicted)}, found {code(real)}"
                support = {sm: real.support(sm, side.build.cuda) for sm in targets_of(side.build)}
                worse = [sm for sm, has in support.items() if has is Support.NONE < side.support(path, sm)]
                yield from (Problem("missing-image", path, sm, "wheel", evidence) for sm in worse)
                yield from () if worse else [Problem("other-images", path, None, "wheel", evidence)]


def _matched(paths: Sequence[str], files: Sequence[WheelFile], side: Side) -> Iterator[tuple[str, Images]]:
    """Each predicted path with what the wheel has for it, then each file that nothing predicted."""
    left = list(files)
    # Names before patterns, and narrow patterns before wide ones.
    for path in sorted(paths, key=lambda path: ("*" in path, -len(PurePosixPath(path).name))):
        fitting = [file for file in left if fnmatchcase(file.name, PurePosixPath(path).name)]
        if "*" not in path:  # names repeat, and each takes the file that agrees with it
            fitting = sorted(fitting, key=lambda file: file.images != side.images(path))[:1]
        yield from ((path, file.images) for file in fitting)
        yield from () if fitting or "*" in path else [(path, NOT_BUILT)]
        left = [file for file in left if not any(file is taken for taken in fitting)]
    yield from ((file.name, file.images) for file in left)
