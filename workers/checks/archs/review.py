"""Runs both sides' CMake for every build that matters, and reports which GPU gains or loses what."""

from collections.abc import Iterator, Mapping, Sequence

from config_tables.hardware.builds import Build
from workers.checks.archs.annotations import Annotator
from workers.checks.archs.builds import ARCHS, CUDA, paired, release_builds, source_builds
from workers.checks.archs.comparing import Comparison, all_problems
from workers.checks.archs.configuring import Project, generator_folders, project_of
from workers.checks.archs.coverage import Side
from workers.checks.archs.failures import CMakeError, PipelineError
from workers.checks.archs.findings import findings_of, release_changes
from workers.checks.archs.pipeline import changed_arguments, pipeline_problems, scripts_of
from workers.checks.archs.results import COVERAGE
from workers.checks.archs.rules import Problem
from workers.checks.archs.steps import new_step_problems
from workers.core.errors import CannotCheck
from workers.core.report import Checked, Location, NotChecked, Report
from workers.core.task import Task
from workers.core.wording import code, counted, file_names, listed
from workers.repo.cmake import PIPELINE, defines_builds, is_cmake_file, is_generator
from workers.repo.tree import Change
from workers.runtime.context import RunContext

# These have a CMake of their own, which decides their archs and is not seen.
OPAQUE_DEPENDENCIES = ("vllm-flash-attn",)
Pair = tuple[Build | None, Build]
"""A build of the head, after the base's build that it replaces."""
Generating = Mapping[Build | None, tuple[str, ...]]
"""For some builds, the folders whose generators really run."""


class ArchsTask(Task):
    work: str = "archs"
    build: Build | None = None
    is_audit: bool = False


def concerns(path: str) -> bool:
    """Sources too: one may be deleted while it is listed, or use a function that some build leaves out."""
    is_source = path.startswith("csrc/") and path.endswith((".cu", ".hip", ".cpp", "ops.h"))
    return (is_source and not path.startswith("csrc/cpu/")) or defines_builds(path)


def review(change: Change, task: ArchsTask, context: RunContext) -> Report:
    run = _Review(change, task, context)
    return Report.merged([run.audit() if task.is_audit else run.compare()])


class _Review:
    def __init__(self, change: Change, task: ArchsTask, context: RunContext) -> None:
        self._change, self._context, self._asked = change, context, [task.build] if task.build else []
        self._report, self._before, self._after = Report(), dict[Build, Side](), dict[Build, Side]()
        self._failures: dict[tuple[str, int], tuple[CMakeError, list[Build]]] = {}
        """By the place where the head's CMake fails."""

    def audit(self) -> Report:
        tree, report = self._change.head, self._report
        try:
            releases, problems = release_builds(tree), list(pipeline_problems(tree))
        except PipelineError as error:
            releases, problems, report.findings = [], [], [error.finding]
        with project_of(tree, self._context.sandbox) as project:
            self._after = self._configure(project, [*releases, *self._asked], is_head=True)
            self._after |= self._configure(project, source_builds(releases, self._after.values(), [tree]), is_head=True)
        problems += all_problems(tree, list(self._after.values()))
        # Only a new kernel can stop short, and an argument that was always ignored does no harm.
        report.findings += findings_of(
            each for each in problems if each.rule not in ("stops-short", "unused-build-arg")
        )
        return self._summed_up("the tree")

    def compare(self) -> Report:
        change, report = self._change, self._report
        old_releases, problems = release_builds(change.base), list[Problem]()
        try:
            releases = _releases_of_head(change)
            if change.paths(lambda path: path == PIPELINE or path.startswith("docker/")):
                problems += set(pipeline_problems(change.head)) - set(pipeline_problems(change.base))
                problems += new_step_problems(change, self._context.sandbox)
                if names := listed(map(code, sorted(changed_arguments(change) - {CUDA, ARCHS.lower()}))):
                    self._skip(f"The release pipeline changes {names}. No Docker image was built to test that.")
                elif scripts_of(change.head) - scripts_of(change.base):
                    self._skip("The release pipeline has new or changed commands. They were not run.")
        except PipelineError as error:
            releases = old_releases  # so that changes to CMake are still compared
            report.findings.append(error.finding)
        every_pair = [*paired(old_releases, releases), *zip(self._asked, self._asked, strict=True)]
        report.findings += release_changes(every_pair)
        by_recipe: dict[object, Pair] = {}
        for old, new in every_pair:
            if new:  # an image that is compiled like a wheel adds nothing
                by_recipe.setdefault((old and old.recipe, new.recipe), (old, new))
        pairs = list(by_recipe.values())

        # Generators take seconds for each arch list, so changed ones run for the first build and the one asked for.
        generating = dict.fromkeys([*pairs[0], *self._asked], generator_folders(change.paths(is_generator)))
        sandbox = self._context.sandbox
        with project_of(change.base, sandbox) as base, project_of(change.head, sandbox) as head:
            self._configure_both(base, head, pairs, generating)
            configured = [*self._before.values(), *self._after.values()]
            from_source = [(each, each) for each in source_builds(releases, configured, [change.base, change.head])]
            self._configure_both(base, head, from_source, {})
        before, after = self._before, self._after
        if compared := [
            (before[old], after[new]) for old, new in (*pairs, *from_source) if old in before and new in after
        ]:
            comparison = Comparison(change, compared, [after[new] for old, new in pairs if not old and new in after])
            report[COVERAGE] = [each for _, new, each in comparison.coverage if not new.build.is_from_source]
            problems += comparison.problems()
            self._skip(*_unseen(change, compared), *comparison.settings.not_checked())
        if problems:
            report.findings += findings_of(problems, Annotator(change, change.paths(defines_builds)))
        return self._summed_up("the base and the head")

    def _configure_both(self, base: Project, head: Project, pairs: Sequence[Pair], generating: Generating) -> None:
        self._context.progress(f"Running CMake for {counted(len(pairs), 'build')}")
        self._before |= self._configure(base, [old for old, _ in pairs if old], generating)
        possible = [new for old, new in pairs if old is None or old in self._before]
        self._after |= self._configure(head, possible, generating, is_head=True)

    def _configure(
        self,
        project: Project,
        builds: Sequence[Build],
        generating: Generating | None = None,
        *,
        is_head: bool = False,
    ) -> dict[Build, Side]:
        """The builds that configure. Each other build adds a finding or a "not checked" to the report."""
        started, sides = {build: project.start(build, (generating or {}).get(build, ())) for build in builds}, {}
        for build, configuration in started.items():
            try:
                sides[build] = Side(build, configuration.result())
            except CannotCheck as error:
                self._record(error, build, is_head=is_head)
        return sides

    def _record(self, error: CannotCheck, build: Build, *, is_head: bool) -> None:
        worked = build in self._before and self._before[build].configuration.has_gencode
        if isinstance(error, CMakeError) and error.refuses_archs and build.is_from_source and not worked:
            return  # vLLM does not support this GPU, and only kernelwatch asked for it
        if not (is_head and isinstance(error, CMakeError)):
            self._skip(str(error))
        else:
            self._failures.setdefault((error.location.path, error.location.line), (error, []))[1].append(build)

    def _skip(self, *reasons: str) -> None:
        entries = (NotChecked(check="archs", reason=reason) for reason in reasons)
        self._report.not_checked += [entry for entry in entries if entry not in self._report.not_checked]

    def _summed_up(self, trees: str) -> Report:
        builds, report = self._after or self._before, self._report
        report.findings[:0] = [error.finding(self._change, failed) for error, failed in self._failures.values()]
        names = [f"the {build.name} ({code(build.archs)})" for build in builds if not build.only_for]
        names += [counted(len(builds) - len(names), "single-GPU build")] if len(names) < len(builds) else []
        if self._after or report.count("error") or report.count("warning"):
            summary = f"Ran CMake on {trees}, without a compiler, for {listed(names, 30)}."
            report.checked.append(Checked(check="archs", summary=summary if names else "Read the build files."))
        return report


def _releases_of_head(change: Change) -> list[Build]:
    if PIPELINE in change.base.paths - change.head.paths:
        is_moved = any(
            "release" in path and path.endswith((".yaml", ".yml")) for path in change.head.paths - change.base.paths
        )
        advice = "Buildkite builds every release from this file."
        headline = f"{code(PIPELINE)} no longer exists"
        raise PipelineError(change.head.label, headline, advice, Location(path=PIPELINE), is_certain=not is_moved)
    return release_builds(change.head)


def _unseen(change: Change, pairs: Sequence[tuple[Side, Side]]) -> Iterator[str]:
    ran = {path for pair in pairs for side in pair for path in side.configuration.files}
    if names := file_names(path for path in change.paths(is_cmake_file) if path not in ran):
        yield f"{names} was not run, because no CUDA or ROCm build includes it."
    old, new = (side.configuration for side in pairs[0])
    for name in OPAQUE_DEPENDENCIES:
        if name in old.pins and name in new.pins and old.pins[name] != new.pins[name]:
            yield f"The pin of {code(name)} changed. Its archs are set in its own repository, which was not read."
    if unrun := sorted({*change.paths(is_generator)} & {*new.unrun_generators}):
        yield f"{file_names(unrun)} was not run, because it needs Python packages that are not installed here."
