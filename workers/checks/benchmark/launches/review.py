"""Records calls of the changed kernels on both sides, compares their outputs, and times them."""

from collections.abc import Iterator

from workers.checks.benchmark.launches import findings
from workers.checks.benchmark.launches.findings import CHECK
from workers.checks.benchmark.launches.judging import Judge
from workers.checks.benchmark.launches.pairs import Recording, Sessions
from workers.checks.benchmark.launches.selection import MAX_KERNELS, Selection
from workers.checks.benchmark.tasks import LaunchesTask, ScriptTask
from workers.core.errors import CannotCheck
from workers.core.report import NotChecked, Report
from workers.core.wording import code, listed
from workers.measure.replay.messages import Input, Run
from workers.measure.replay.recording import (
    Effort,
    engine_may_launch,
    in_parallel,
    not_served,
    run_on,
    run_tests,
    tests_of,
)
from workers.measure.replay.setup import Wanted, workspace
from workers.measure.results import Conditions
from workers.measure.sides import gpu_for
from workers.repo.source.naming import script_named
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.probing import ProbeError
from workers.runtime.sandbox import CORES
from workers.runtime.testing import guests_of

EFFORT = Effort(cases=12, seconds=20)


def review(change: Change, task: LaunchesTask, context: RunContext, *, times_same_code: bool = False) -> Report:
    gpu_for(task, context)
    context.progress("Finding the kernels to time")
    if not (selection := Selection.of(change, task.kernels)).kernels:
        return Report()
    with workspace(change.base, context) as space:
        base = space.side(change.base, guests_of(selection.base, selection.head), wanted := selection.wanted)
        head = space.side(change.head, {}, wanted)
        by_tests = base.for_tests(), head.for_tests()
        is_served = engine_may_launch(selection.kernels, selection.head)
        by_engine = [(base.for_engine(), head.for_engine())] if is_served else []
        tests = tests_of(selection.kernels, selection.head)
        conditions, recording = _loaded(by_tests), Recording()
        context.progress("Running the tests that reach the kernels" + ", and a two-layer model" * bool(by_engine))
        sources = [(by_tests, run_tests(by_tests, tests, EFFORT)), *((each, _run(each)) for each in by_engine)]
        for session in (each for sessions, _ in sources for each in sessions if 4 * len(sources) <= CORES):
            session.prepare_restart()  # idle cores can import vLLM now for the run that confirms a change
        in_parallel(lambda source: recording.add(*source, space.folder), sources)
        names = {kernel.id for kernel in selection.kernels}
        judge = Judge(change, task, context.progress, conditions, selection.identity)
        report = judge.report(recording, names, times_same_code=times_same_code)
    paired = {kernel for pair in recording.pairs for kernel in pair.head.kernels}
    for kernel in (each for each in selection.kernels if each.id not in paired):
        own = [each for each in recording.attempts if each.input.file in tests[kernel.id] or each.input.is_engine]
        report.not_checked.append(findings.not_timed(kernel, own))
    unbroken = ((each.input, each.head) for each in recording.attempts if not each.breaks)
    report.not_checked += not_served(unbroken, "No kernel was timed", CHECK)
    if rest := listed(code(each.name, 80) for each in selection.over_limit):
        reason = f"At most {MAX_KERNELS} kernels are timed at once. To time {rest}, name them in `/bench GPU kernel=`."
        report.not_checked.append(NotChecked(check=CHECK, subject=f"the speed of {rest}", reason=reason))
    return report


def review_script(change: Change, task: ScriptTask, context: RunContext) -> Report:
    gpu_for(task, context)
    path = script_named(task.script, change.base)
    with workspace(change.base, context) as space:
        guests = {path: change.base.text(path) or ""}
        base, head = (space.side(tree, guests, Wanted(None)).for_tests() for tree in (change.base, change.head))
        conditions, recording = _loaded((base, head)), Recording()
        context.progress(f"Running {path} on both sides")
        recording.add((base, head), _run((base, head), Input(file=path)), space.folder)
        report = Judge(change, task, context.progress, conditions, change.head.label).report(recording, None)
    [attempt] = recording.attempts
    if not (recording.pairs or attempt.breaks):
        why = f"stops with {code(attempt.base.error)}" if attempt.base.error else "launches no Triton kernel"
        raise CannotCheck(f"With its default arguments and without vLLM's compiled code, {code(path)} {why}.")
    if error := attempt.base.error:
        reason = f"{code(path)} stopped early with {code(error)}, so its later launches were not compared."
        report.not_checked.append(NotChecked(check=CHECK, reason=reason))
    return report


def _run(sessions: Sessions, given: Input | None = None) -> Iterator[tuple[Input, list[Run]]]:
    yield (given := given or Input.engine()), run_on(sessions, given)


def _loaded(sessions: Sessions) -> Conditions:
    for side, session in zip(("base", "head"), sessions, strict=True):
        try:
            conditions = session.conditions()
        except ProbeError as error:
            raise CannotCheck(f"No kernel was timed, because importing the {side} stops with {code(error)}.") from error
    return conditions
