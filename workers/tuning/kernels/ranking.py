"""Ranks the kernels that a served model launches by the time that other warps and stages would save."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from config_tables.hardware.gpus import short_name
from workers.core.errors import CannotCheck
from workers.core.progress import quietly
from workers.core.report import Checked, Report
from workers.core.wording import code, counted
from workers.measure.replay.messages import Input
from workers.measure.replay.setup import Wanted, workspace
from workers.measure.sides import gpu_for
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Definition
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.probing import ProbeError
from workers.tuning.journal import Journal
from workers.tuning.kernels import space
from workers.tuning.kernels.cases import Case, cases_in
from workers.tuning.kernels.choosing import Chooser
from workers.tuning.kernels.ranges import Range, Ratios, best_for
from workers.tuning.kernels.tuner import is_autotuned
from workers.tuning.results import SAVINGS, Saving
from workers.tuning.tasks import RankTask


def rank(change: Change, task: RankTask, context: RunContext) -> Report:
    gpu, graph, savings = gpu_for(task, context), Graph(change.head), list[Saving]()
    context.progress("Serving a two-layer model")
    with workspace(change.head, context) as own:
        session = own.side(change.head, {}, Wanted(None)).for_engine()
        if (run := session.run(Input.engine())).error:
            raise CannotCheck(f"No kernel was ranked, because the two-layer model stops with {code(run.error)}.")
        launched = list(dict.fromkeys(kernel for call in run.calls.values() for kernel in call.kernels))
        try:
            for done, kernel in enumerate(kernels := list(filter(None, map(graph.find, launched)))):
                context.progress(f"Trying other settings for {kernel.name}", done / len(kernels))
                savings += _savings(kernel, graph, cases_in(session, Input.engine(), run, kernel.id))
        except ProbeError as error:
            raise CannotCheck(f"vLLM's kernel failed with {code(error)}.") from error
    summary = (
        f"A two-layer model launched {counted(len(launched), 'Triton kernel')} on {short_name(gpu.device.key)}. "
        "Each was tried with other warps and stages, unless its time is mostly that of launching."
    )
    report = Report(checked=[Checked(check="benchmark", summary=summary)])
    report[SAVINGS] = sorted(savings, key=lambda saving: -saving.saved_us)
    return report


def _savings(kernel: Definition, graph: Graph, found: Sequence[Case]) -> Iterator[Saving]:
    cases = [case for case in found if not case.is_too_small()]
    if not cases or is_autotuned(kernel):
        return
    kernel_code = "\n".join(each.code for each in graph.inlined(kernel))
    names = list(space.knobs_of(kernel, None, cases, kernel_code))
    cases[0].session.set_up("tune", kernel=kernel.id, tiles=[])
    chooser, present = Chooser(cases, names, quietly), space.present(cases, names)
    journal = Journal(kernel.id, [case.call.fingerprint for case in cases], cases[0].session.conditions())
    search = chooser.search(space.configs(present, kernel_code), range(len(cases)), journal)
    choice = chooser.choose(search, _each_alone)
    journal.discard()
    for index, row in choice.rows.items():
        before, after = (geometric_mean(times) * cases[index].call.count for times in (row.base_us, row.tuned_us))
        facts = {"kernel": kernel.name, "path": kernel.path, "step": cases[index].label, "config": row.config}
        yield Saving(before_us=before, saved_us=before - after, **facts)


def _each_alone(ratios: Ratios) -> list[Range]:
    cases = ratios[0][1] if ratios else ()
    return [Range([case], config) for case in cases if (config := best_for([case], ratios)[1])]
