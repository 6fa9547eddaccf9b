"""Tunes one kernel: records its calls, searches, validates, and writes the patch."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from workers.core.errors import CannotCheck
from workers.core.report import Checked, Report
from workers.core.wording import code, listed, numbered
from workers.kind import TUNE
from workers.measure.replay.recording import not_served
from workers.measure.replay.session import ReplaySession
from workers.measure.replay.setup import Wanted, workspace
from workers.measure.sides import gpu_for
from workers.repo.patch import patch
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Definition
from workers.repo.source.naming import kernels_named
from workers.repo.tree import Change, Tree
from workers.runtime.context import RunContext
from workers.runtime.probing import ProbeError
from workers.tuning.kernels import data, space
from workers.tuning.kernels.choosing import PATCHING, Choice, Chooser, search_seconds
from workers.tuning.kernels.journal import CaseJournal
from workers.tuning.kernels.ranges import Range
from workers.tuning.kernels.recording import Recording
from workers.tuning.kernels.targets import Target, target_for
from workers.tuning.results import KERNEL_TUNINGS, KernelTuning, TunedCase, TunedRange
from workers.tuning.tasks import TuneKernelTask

MAX_SEARCHED = 3


def tune(change: Change, task: TuneKernelTask, context: RunContext) -> Report:
    start, gpu = time.monotonic(), gpu_for(task, context)
    kernel = tunable(task.kernel, graph := Graph(change.head))
    context.progress(f"Recording calls of {kernel.name}", 0)
    try:
        with recorded(kernel, graph, change.base, context) as (recording, target):
            chooser = Chooser(target.cases, target.names, context.progress, search_seconds(time.monotonic() - start))
            journal = CaseJournal(target.cases, kernel.id, target.kernel_code, target.names, recording.conditions)
            search = chooser.search(space.configs(target.present, target.kernel_code), searched(target), journal)
            choice = chooser.choose(search, target.divide)
            if not search.is_cut_short:
                journal.discard()
            rounds_differently = any(target.cases[n].verdict(row.config) == "close" for n, row in choice.rows.items())
            context.progress("Checking the patch", PATCHING)
            text = _checked_edit(target, choice.ranges, recording)
    except ProbeError as error:
        raise CannotCheck(f"vLLM's kernel failed with {code(error)}. Run it again to resume.") from error
    tuning = KernelTuning(
        kernel=kernel.name,
        path=target.path,
        line=target.line,
        device=gpu.device.key,
        conditions=recording.conditions,
        settings=target.names,
        cases=len(target.cases),
        ranges=list(_ranges(target, choice)),
        configs_tried=search.configs_tried,
        configs_failed=search.configs_failed,
        is_cut_short=search.is_cut_short,
        seconds=round(time.monotonic() - start, 1),
        patch=_patch(change.head, target.path, text) if text else "",
        rounds_differently=rounds_differently,
    )
    report = Report(checked=[Checked(check=TUNE, summary=f"Tuned {tuning.title}.")])
    report.not_checked += not_served(((given, run) for _, given, run in recording.runs), "Nothing was tuned", TUNE)
    report[KERNEL_TUNINGS] = [tuning]
    return report


def tunable(name: str, graph: Graph) -> Definition:
    kernel, *more = kernels = kernels_named(name, graph)
    if more:
        choices = listed((code(each.id if name == each.name else each.name) for each in kernels), most=8)
        raise CannotCheck(f"{code(name, 80)} matches {len(kernels)} kernels. Name one of them: {choices}.")
    if is_autotuned(kernel):
        raise CannotCheck(f"{code(kernel.name, 80)} has `triton.autotune`, so Triton already tunes it on each GPU.")
    return kernel


def is_autotuned(kernel: Definition) -> bool:
    return "autotune(" in kernel.code.partition("def ")[0]


@contextmanager
def recorded(
    kernel: Definition, graph: Graph, trusted: Tree, context: RunContext
) -> Iterator[tuple[Recording, Target]]:
    """The target's sessions are ready to try configs."""
    assert context.gpu
    with workspace(trusted, context) as own:
        wanted = Wanted([kernel.id], tables=data.table_files(kernel, graph), memory_share=0.25)
        recording = Recording(own.side(graph.tree, {}, wanted), kernel, graph)
        target = target_for(kernel, graph, context.gpu.device, recording.cases())
        for session in _sessions(recording, target):
            target.prepare(session)
        yield recording, target


def searched(target: Target) -> list[int]:
    """The cases that guide the search. The rest only check its results."""
    if not target.names:
        raise CannotCheck(f"`triton.heuristics` sets all that could be tuned in {code(target.kernel.name, 80)}.")
    if not (large := [index for index, case in enumerate(target.cases) if not case.is_too_small()]):
        raise CannotCheck(
            f"The cases of {code(target.kernel.name, 80)} are too small to tune on. Their time is mostly that of "
            "launching. Add a larger case to its test."
        )
    return large[:MAX_SEARCHED]


def _sessions(recording: Recording, target: Target) -> list[ReplaySession]:
    return list(dict.fromkeys([recording.tests, *(case.session for case in target.cases)]))


def _checked_edit(target: Target, ranges: Sequence[Range], recording: Recording) -> str | None:
    """The file's new text, unless it would launch anything other than what was timed."""
    if not (text := ranges and target.patched(ranges)):
        return None
    timed = target.launched(ranges)
    if not all(target.try_out(text, session) for session in _sessions(recording, target)):
        return text
    if tests := listed(dict.fromkeys(code(each.test, 80) for each in recording.broken_tests())):
        name = code(target.kernel.name, 80)
        raise CannotCheck(f"Faster settings for {name} were found, but {tests} fails with them.")
    return text if target.launched([]) == timed else None


def _ranges(target: Target, choice: Choice) -> Iterator[TunedRange]:
    labels = numbered(case.label for case in target.cases)
    for chosen in choice.ranges:
        cases = [
            TunedCase(label=labels[index], present=case.present(target.names), row=choice.rows[index])
            for index in chosen.cases
            for case in [target.cases[index]]
        ]
        yield TunedRange(when=target.when(chosen), config=target.changes(chosen), cases=cases)


def _patch(tree: Tree, path: str, text: str) -> str:
    """New lines end as the file's own do."""
    [before] = tree.contents([path])
    mark = BOM_UTF8 if before.startswith(BOM_UTF8) else b""
    return patch(path, before, mark + re.sub(r"\r?\n", "\r\n" if b"\r\n" in before else "\n", text).encode())
