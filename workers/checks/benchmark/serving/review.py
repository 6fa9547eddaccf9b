"""Measures a whole model on both sides: throughput and latency in alternating runs, and accuracy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, get_args

from config_tables.specs.bench import ModelBench
from config_tables.specs.dispatch import chooses_kernels
from workers.checks.benchmark.findings import ON_THE_CPU, UNCONFIRMED, Reporter
from workers.checks.benchmark.serving.accuracy import compare_scores
from workers.checks.benchmark.serving.downloads import model_folder, questions_for
from workers.checks.benchmark.serving.runs import LENGTH_TOLERANCE, Run
from workers.checks.benchmark.serving.tools import Tool, Tools
from workers.checks.benchmark.settings import refuse_unknown
from workers.checks.benchmark.tasks import ServingTask
from workers.core.errors import CannotCheck
from workers.core.report import Finding, Report
from workers.core.task import Thresholds
from workers.core.wording import code, counted, gpu_label
from workers.measure.ab import Call, Case, Timer, compare
from workers.measure.disturbances import monitored
from workers.measure.results import Benchmark, Measure
from workers.measure.verdicts import StoppingRule
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.install.programs import Failed
from workers.runtime.install.sides import conditions, installed
from workers.runtime.install.uncompiled import MISSING_OP

T = TypeVar("T")
TOOLS: tuple[Tool, ...] = get_args(Tool)
UNCOMPILED = Finding(
    check="benchmark",
    rule="uncompiled",
    severity="note",
    headline="This was measured without vLLM's compiled code",
    detail="Only Python and Triton changed, and no compiled vLLM was available. Both sides used Triton and torch "
    "in place of vLLM's CUDA kernels, such as FlashAttention. So these times are not serving speed, and they do not "
    "show a change that matters only with those kernels.",
)
MAY_DIFFER = "It may differ with vLLM's compiled code, so this does not fail the check."


class _HeadFailed(Exception):
    pass


class _NeedsCompiled(Exception):
    pass


@dataclass(eq=False)
class _Launcher(Timer):
    run: Callable[[str], Run]

    def time(self, calls: Sequence[str]) -> list[float]:
        return [self.run(side).main.time for side in calls]

    def restart(self) -> None:
        """Every run is a fresh process already."""


def stopping_rule(thresholds: Thresholds, repeats: int) -> StoppingRule:
    return StoppingRule(len(TOOLS), thresholds, min_rounds=2, max_rounds=repeats)


def review(change: Change, task: ServingTask, context: RunContext) -> Report:
    asked = task.bench
    if task.device and len(context.gpus) < asked.tp:
        raise CannotCheck(f"This model needs {gpu_label(task.device, asked.tp)}, which this machine does not have.")
    refuse_unknown(change, asked)
    model = model_folder(asked.model, context.progress, with_weights=asked.eval is not None)
    try:
        # A choice among kernels shows nothing when most of them are missing.
        return _review(change, task, model, context, needs_compiled=bool(change.paths(chooses_kernels)))
    except _NeedsCompiled as need:
        try:
            return _review(change, task, model, context, needs_compiled=True)
        except CannotCheck as reason:
            raise CannotCheck(f"{need} {reason}") from reason


def _review(change: Change, task: ServingTask, model: Path, context: RunContext, *, needs_compiled: bool) -> Report:
    asked = task.bench
    with installed(change, context, needs_compiled=needs_compiled) as sides:
        questions = questions_for(asked.eval, sides[0].environment, context.progress) if asked.eval else None
        base, head = (Tools(side, asked, model, context) for side in sides)
        return monitored(context.gpus, lambda: _ModelReview(base, head, task).run(questions))


class _ModelReview:
    def __init__(self, base: Tools, head: Tools, task: ServingTask) -> None:
        self._base, self._head, self._task, self._asked = base, head, task, base.asked
        self._where = gpu_label(task.device, self._asked.tp) if task.device else "the CPU"
        self._title = f"{Path(self._asked.model).name} on {self._where}"
        self._rule = stopping_rule(task.thresholds, self._asked.repeats)
        self._repeated: set[str] = set()

    def run(self, questions: Path | None) -> Report:
        """What was measured before something failed still stands."""
        rows, reports = list[Measure](), list[Report]()
        try:
            rows += map(self._time, TOOLS)
            reports += [self._score(questions)] if questions else []
        except CannotCheck as reason:
            reports.append(Report.skipping("benchmark", str(reason)))
        except _HeadFailed as cause:
            headline, detail = f"{self._title} does not run", f"{cause} It runs on the base."
            finding = Finding(check="benchmark", rule="launch", severity="warning", headline=headline, detail=detail)
            reports += [Report(findings=[finding]), Report.noting("benchmark", f"Started {self._title}.")]
        reports += [] if self._base.side.is_compiled else [Report(findings=[UNCOMPILED])]
        return Report.merged([self._speed(rows), *reports] if rows else reports)

    def _time(self, tool: Tool) -> Measure:
        runs: dict[str, list[Run]] = {"base": [], "head": []}

        def run(side: str) -> Run:
            doing = f"`vllm bench {tool}`, run {len(runs[side]) + 1}"
            runs[side].append(self._on(side, doing, lambda tools: tools.speed(tool)))
            return runs[side][-1]

        launcher = _Launcher(run)
        case = Case(tool, lambda: Call(launcher, "base"), lambda: Call(launcher, "head"))
        results = compare([case], [launcher], self._rule)
        self._repeated |= {row.label for row in results.repeated}
        old, new = ([run.lengths.get("total_len", 0) for run in runs[side]] for side in ("base", "head"))
        # The tool reports no failed requests. One that ends early only lowers the tokens, and so looks fast.
        if min(new) < min(old) * (1 - LENGTH_TOLERANCE):
            counts = f"{min(new):,.0f} tokens per request on the head, but {min(old):,.0f} on the base"
            raise _HeadFailed(f"`vllm bench {tool}` processed {counts}, so requests ended early.")
        values = {side: [run.main.value for run in runs[side]] for side in runs}
        return results.rows[case].model_copy(update={"unit": runs["base"][0].main.unit, **values})

    def _score(self, questions: Path) -> Report:
        base, head = (self._on(side, "`lm_eval`", lambda tools: tools.accuracy(questions)) for side in ("base", "head"))
        summary = f"Ran lm_eval once on each side, with the real weights of {code(self._asked.model)}."
        return Report.merged([compare_scores(base, head), Report.noting("benchmark", summary)])

    def _on(self, side: str, doing: str, run: Callable[[Tools], T]) -> T:
        tools = self._head if side == "head" else self._base
        tools.context.progress(f"Running {doing} on the {side}")
        try:
            return run(tools)
        except Failed as cause:
            if not tools.side.is_compiled and (side == "base" or MISSING_OP in str(cause)):
                raise _NeedsCompiled(f"Without compiled code, {doing} failed on the {side}: {cause}.") from cause
            if side == "head":
                raise _HeadFailed(f"{doing} failed: {cause}.") from cause
            raise CannotCheck(f"On the base, {doing} failed: {cause}.") from cause

    def _speed(self, rows: list[Measure]) -> Report:
        asked, base, head = self._asked, self._base, self._head
        method = (
            f"{conditions(base.side, head.side, base.context)} The model has dummy weights. Each request has "
            f"{asked.input_len} input and {asked.output_len} output tokens. Throughput is measured over "
            f"{counted(asked.prompts, 'prompt')}, and latency for a batch of {asked.batch}. "
            "Each run is a fresh process, and the sides take turns."
        )
        smallest, words = self._task.thresholds.smallest_change, self._task.words
        measured = Benchmark(title=self._title, method=method, words=words, smallest_change=smallest, rows=rows)
        caveat = ON_THE_CPU if not self._task.device else "" if base.side.is_compiled else MAY_DIFFER
        reporter = Reporter(self._task.thresholds, head.side.tree.label, self._advice, caveat)
        runs = " and ".join(f"`vllm bench {row.label}` {len(row.base)} times" for row in rows)
        found = Report(benchmarks=[measured], findings=list(reporter.speed([measured])))
        return Report.merged([found, Report.noting("benchmark", f"Ran {runs} for each side, on {self._where}.")])

    def _advice(self, unsure: Sequence[Measure]) -> str:
        if not (noisy := [row for row in unsure if row.label not in self._repeated]):
            return UNCONFIRMED
        needed = max(map(self._rule.rounds_to_settle, noisy))
        if needed <= ModelBench.MAX_REPEATS:
            return f"The runs varied too much for a verdict. Run it again with `repeats={needed}`."
        return f"A verdict would take about {needed} runs per side. Raise `prompts` or `output_len` for less noise."
