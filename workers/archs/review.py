"""Runs both sides' CMake for each release build, and reports which GPU gains or loses what."""

from workers.archs.blame import Blame
from workers.archs.builds import DOCKERFILES, PIPELINE, paired, release_builds
from workers.archs.configuring import CMakeError, is_cmake_file, project_of
from workers.archs.coverage import Side, differences
from workers.archs.findings import coverage_findings
from workers.report import Checked, Finding, NotChecked, Report
from workers.source.tree import Change
from workers.task import Build, Task, Workbench
from workers.wording import code, listed


def concerns(path: str) -> bool:
    return is_cmake_file(path) or path in (*DOCKERFILES, PIPELINE)


def review(change: Change, task: Task, bench: Workbench) -> Report:
    pairs = paired(release_builds(change.base), release_builds(change.head))
    if task.build:
        pairs.append((task.build, task.build))
    report = Report(findings=[_unpaired(old, new) for old, new in pairs if not (old and new)])
    # An image that is compiled like a wheel adds nothing.
    distinct = {(old.recipe, new.recipe): (old, new) for old, new in reversed(pairs) if old and new}
    compared, broken = [], dict[str, Finding]()
    with project_of(change.base, bench.sandbox) as base, project_of(change.head, bench.sandbox) as head:
        for old, new in (pair for pair in pairs if pair in distinct.values()):
            assert old
            assert new
            bench.progress(f"Running CMake for the {new.name}")
            try:
                before = Side(old, base.sources(old))
            except CMakeError as error:
                report.not_checked.append(NotChecked(check="archs", reason=str(error)))
                continue
            try:
                report.coverage += differences(before, Side(new, head.sources(new)), change.head.paths)
            except CMakeError as error:
                broken.setdefault(error.complaint, _broken(error, new))
            compared.append(f"the {new.name} ({code(new.archs)})")
    report.findings += [*broken.values(), *coverage_findings(report.coverage, Blame(change, change.paths(concerns)))]
    if compared:
        summary = f"Ran each side's own CMake, with no compiler, for {listed(compared, most=30)}."
        report.checked.append(Checked(check="archs", summary=summary))
    return report


def _broken(error: CMakeError, build: Build) -> Finding:
    """Only a syntax error is certain: any other may come from the compiler and torch that are missing here."""
    place = code(f"{error.location.path}:{error.location.line}")
    caveat = "" if error.is_syntax else f" This was the {build.name}, configured without a compiler, torch or network."
    return Finding(
        check="archs",
        rule="cmake-error",
        severity="error" if error.is_syntax else "warning",
        headline=f"CMake stops at {place}",
        detail=f"{code(error.complaint)}. Coverage could not be compared.{caveat}",
        paths=[error.location.path],
        locations=[error.location],
    )


def _unpaired(old: Build | None, new: Build | None) -> Finding:
    build = old or new
    assert build
    headline = f"The {build.name} is {'no longer built' if old else 'new'}"
    detail = f"Its archs {'were' if old else 'are'} {code(build.archs)}."
    return Finding(
        check="archs", rule="release-build", severity="note", headline=headline, detail=detail, paths=[PIPELINE]
    )
