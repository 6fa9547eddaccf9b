"""Checks and times a model's layers as each side's installed vLLM builds them, and names their kernels."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from config_tables.families.moe import LABELS
from config_tables.hardware.gpus import short_name
from config_tables.specs.bench import LayerBench, LayerShape
from workers.checks.benchmark.findings import ON_THE_CPU, Reporter, benchmarks_of, more_rounds, where
from workers.checks.benchmark.settings import refuse_unknown
from workers.checks.benchmark.tasks import LayersTask
from workers.core.errors import CannotCheck
from workers.core.report import Finding, Report
from workers.core.wording import code, counted, tree_name
from workers.measure.ab import Call, Case, Failure, Results, compare
from workers.measure.disturbances import monitored
from workers.measure.results import BENCHMARKS, Benchmark
from workers.measure.session import Accuracy, ProbeTimer, launch_failure
from workers.measure.verdicts import StoppingRule
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.install.sides import Installed, conditions, installed
from workers.runtime.probing import Probe, ProbeError

BATCH_SIZES = (1, 16, 128, 1024, 4096)
START_S = 900  # some backends compile their kernels on first use
MAX_NAME_LENGTH, MAX_NAMES = 110, 20
ONE_THREAD = "OMP_NUM_THREADS", "1"  # the threads of the side that waits would spin


class _Side(ProbeTimer):
    def __init__(self, side: Installed, asked: LayerBench, max_tokens: int, context: RunContext) -> None:
        arguments, access = [json.dumps(dict(asked.engine))], side.access(context, (*asked.variables, ONE_THREAD))
        super().__init__(Probe(context.sandbox, "installed", arguments, access, side.environment.python))
        self._label, self._max_tokens = tree_name(side.tree.label), max_tokens

    def start(self, shape: LayerShape, context: RunContext) -> None:
        context.progress(f"Starting vLLM at {self._label}")
        try:
            device = self.ask("start", str, START_S, precision=shape.precision)
        except ProbeError as error:
            raise CannotCheck(f"vLLM at {self._label} could not be set up: {code(error)}.") from error
        if context.gpu and device != "cuda":
            raise CannotCheck(f"vLLM at {self._label} does not use the GPU. Use a CUDA build of vLLM.")

    def call(self, shape: LayerShape, batch: int) -> Call | Failure:
        try:
            accuracy = self.ask("check", Accuracy, START_S, shape=shape, max_tokens=self._max_tokens, batch=batch)
            if accuracy.failure:
                return accuracy.failure
            names = self.ask("stage", list[str], START_S, batch=batch)
        except ProbeError as error:
            return launch_failure(error)
        return Call(self, shape.label, list(dict.fromkeys(map(_shortened, names)))[:MAX_NAMES])


def review(change: Change, task: LayersTask, context: RunContext) -> Report:
    refuse_unknown(change, task.bench)
    with installed(change, context) as (base, head):
        return monitored(context.gpus, lambda: _measure(base, head, task, context))


def _measure(base: Installed, head: Installed, task: LayersTask, context: RunContext) -> Report:
    asked, batches = task.bench, task.batch_sizes or BATCH_SIZES
    machine = short_name(task.device) if task.device else "the CPU"
    with (
        closing(_Side(base, asked, max(batches), context)) as old,
        closing(_Side(head, asked, max(batches), context)) as new,
    ):
        for side in (old, new):
            side.start(asked.layers[0], context)
        cases = [
            Case(layer.label, partial(old.call, layer, batch), partial(new.call, layer, batch), batch, title)
            for layer in asked.layers
            for title in [f"{asked.user}, {LABELS.get(layer.precision, layer.precision)} on {machine}"]
            for batch in batches
        ]
        try:
            results = compare(cases, [old, new], StoppingRule(len(cases), task.thresholds), context.progress)
        except ProbeError as error:
            raise CannotCheck(f"The layers failed with {code(error)}.") from error

    advice = partial(more_rounds, results)
    reporter = Reporter(task.thresholds, head.tree.label, advice, "" if context.gpu else ON_THE_CPU)
    built_differently = "If this change alters how layers are built, kernelwatch may be building them wrongly."
    report = reporter.failures(results, lambda failure: "" if failure.is_certain else built_differently)
    how = "in a CUDA graph over rotating copies of its weights" if context.gpu else "by the clock"
    method = f"Each time is for one layer without `torch.compile`, measured {how}. It is not serving speed."
    report[BENCHMARKS] = benchmarks_of(results, lambda _: f"{conditions(base, head, context)} {method}", task.words)
    report.findings += _findings(report[BENCHMARKS], results, reporter, machine)
    summary = f"Built, checked and timed {counted(len(asked.layers), 'layer')} of {asked.user} on {machine}."
    return Report.merged([report, Report.noting("benchmark", summary)]) if report.findings else report


def _findings(benchmarks: Sequence[Benchmark], results: Results, reporter: Reporter, machine: str) -> Iterator[Finding]:
    def note(rule: str, headline: str, detail: str) -> Finding:
        return Finding(check="benchmark", rule=rule, severity="note", headline=headline, detail=detail)

    rows = results.rows.values()
    is_same_work = bool(rows) and all(row.base_kernels and row.base_kernels == row.head_kernels for row in rows)
    if is_same_work and all(row.verdict == "same" for row in rows) and not results.head_failures:
        detail = f"In all {len(rows)} cases measured, both sides launch the same kernels, at the same speed."
        yield note("same-speed", f"This changes nothing on {machine}", detail)
        return
    yield from reporter.speed(benchmarks)
    if is_same_work:
        yield note("same-kernels", f"Both sides launch the same kernels on {machine}", "")
    for each in benchmarks:
        if changed := [row for row in each.rows if row.base_kernels != row.head_kernels]:
            first = changed[0]
            sides = (first.base_kernels, first.head_kernels), (first.head_kernels, first.base_kernels)
            gone, new = (next((code(name, 60) for name in own if name not in other), "nothing") for own, other in sides)
            yield note(
                "other-kernels",
                f"{each.title} launches different kernels {where(changed, each.rows)}",
                f"For {first.label} at batch {first.batch}, {new} replaces {gone}.",
            )


def _shortened(name: str) -> str:
    """CUTLASS's names run to thousands of characters, and may differ only at the end."""
    name = re.sub(r"^void |\(anonymous namespace\)::", "", name)
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 8]}… {digest}"
