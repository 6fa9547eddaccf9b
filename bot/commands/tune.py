"""`/tune`: asks for tables to be tuned on one kind of GPU."""

import math
from collections.abc import Iterable, Iterator

from bot.commands.command import JobCommand
from bot.commands.context import CommandContext, Refusal
from bot.commands.gpu_choice import MAX_CHOICES, choose_gpu
from bot.commands.model_lookup import find_checkpoint
from bot.commands.parser import Arguments, Option, Syntax, UsageError
from bot.commands.values import BATCH, DTYPE, GPU, NUMBERS, TP, batch_sizes, precision, sizes
from bot.reviews.records import Request
from bot.reviews.requests import RequestState
from bot.reviews.status import ReviewStatus, why_no_runner
from bot.views import tuning as view
from bot.views.document import Block, Link, Paragraph
from config_tables.families import name_as_typed, name_of
from config_tables.families.base import CannotRun
from config_tables.hardware.gpus import gpu_word, short_name
from config_tables.models.checkpoints import SPELLINGS
from config_tables.models.moe import all_models, models_named_in
from config_tables.specs.tune import AmbiguousSpec, TuneSpec, workloads_for
from workers.core.report import Report
from workers.core.wording import code, counted, file_names, listed
from workers.tuning.results import TABLE_PATHS, TUNINGS
from workers.tuning.tasks import TuneTask

MAX_TABLES = 8
MINUTES_PER_JOB = 1
SYNTAX = Syntax(
    {
        "gpu": GPU,
        "tp": TP,
        "ep": Option(["ep_size", "enable_expert_parallel"], item=NUMBERS, is_flag=True),
        "dtype": DTYPE,
        "model": Option(recognises=lambda word: "/" in word or models_named_in(word)),
        "batch": BATCH,
        "table": Option(inner_keys=["e", "n", "headdim"]),
    }
)


def _tasks(context: CommandContext, arguments: Arguments) -> list[TuneTask]:
    if arguments.options.get("ep") == "true":  # vLLM's flag, which takes its size from TP
        arguments.options["ep"] = arguments.options.get("tp", "")
    tables = list(filter(None, map(name_of, context.api.paths() or ())))
    named = models_named_in(context.api.read().text)
    key, device = choose_gpu(context, arguments, list({name.device: 0 for name in tables}), arguments.without("gpu"))
    spec = TuneSpec(
        checkpoint=arguments.read("model", find_checkpoint, [model.name for model in all_models()]),
        tp=arguments.read("tp", sizes) or (),
        ep=arguments.read("ep", sizes) or (),
        precision=arguments.read("dtype", precision, SPELLINGS),
        table=arguments.read("table", lambda text: name_as_typed(text, key)),
    )
    try:
        workloads = workloads_for(spec, [name for name in tables if name.device == key] or tables, named)
    except AmbiguousSpec as ambiguous:
        choices = [_as_arguments(each, key, arguments) for each in ambiguous.choices[:MAX_CHOICES]]
        raise UsageError(str(ambiguous), choices=choices) from None
    except CannotRun as reason:
        raise Refusal(str(reason)) from None
    if len(workloads) > MAX_TABLES:
        raise Refusal(
            f"This would tune {len(workloads)} tables, and the limit for one command is {MAX_TABLES}. "
            f"Choose fewer with `tp=`, or name one with {code(f'/tune {gpu_word(key)} table=FILE_NAME')}."
        )
    if device.sm and not device.has_fp8 and any(each.needs_fp8 for each in workloads):
        raise Refusal(f"{short_name(key)} does not support fp8. Add `dtype=bf16`, or name another GPU.")
    batches = arguments.read("batch", lambda text: batch_sizes(sizes(text), workloads)) or ()
    models = (spec.checkpoint.model,) if spec.checkpoint else tuple(named)
    return [TuneTask(device=key, workloads=(each,), models=models, batch_sizes=batches) for each in workloads]


def _as_arguments(spec: TuneSpec, device: str, typed: Arguments) -> str:
    options = {
        "tp": ",".join(map(str, spec.tp)),
        "ep": ",".join(map(str, spec.ep)),
        "model": typed.options.get("model") or (spec.checkpoint.model.name if spec.checkpoint else ""),
        "dtype": spec.precision,
        "table": typed.options.get("table"),
        "batch": typed.options.get("batch"),
    }
    return " ".join([gpu_word(device), *(f"{name}={value}" for name, value in options.items() if value)])


class TuneCommand(JobCommand[TuneTask]):
    """Its whole reply is edited as the request moves on, since the files' names are not known at first."""

    def confirmation(self, request: Request, context: CommandContext) -> Iterable[Block]:
        return ()

    def progress(self, state: RequestState, status: ReviewStatus) -> Iterator[Block]:
        device = state.request.tasks[0].gpu or ""
        workloads = [each for task in state.request.tasks if isinstance(task, TuneTask) for each in task.workloads]
        layers = (f"{each.name(device)}{f' ({each.user}, {each.label})' if each.user else ''}" for each in workloads)
        yield Paragraph(f"{listed(layers)}.", lead=f"Tuning on {short_name(device)}:")
        if state.preparation and (paths := status.report_of(state.preparation)[TABLE_PATHS]):
            yield Paragraph(f"At this commit, vLLM looks for {file_names(paths, most=len(paths))}.")
        yield Paragraph(_estimate(state, status))

    def result(self, state: RequestState, status: ReviewStatus, url: str) -> Iterator[Block]:
        report = Report.merged(map(status.report_of, state.every_record))
        yield from map(view.headline, report[TUNINGS])
        yield from view.not_tuned(report)
        if report[TUNINGS]:
            what = "times and the patch" if any(each.is_better for each in report[TUNINGS]) else "times"
            yield Paragraph(links=[Link(f"See the {what}", url)])


def _estimate(state: RequestState, status: ReviewStatus) -> str:
    if state.is_finished:
        return "This was cancelled." if state.request.is_cancelled else "This has finished."
    queue, ahead = state.request.tasks[0].queue, status.jobs_ahead[state.request.id]
    if reason := why_no_runner(queue, status.runners):
        return reason
    minutes = math.ceil((ahead + len(state.tasks_left)) * MINUTES_PER_JOB / status.runners[queue])
    is_running = any(record.state == "running" for record in state.records)
    place = "It is running" if is_running else f"It is number {ahead + 1} in the queue"
    return f"{place}. Expect the result in about {counted(minutes, 'minute')}."


COMMAND = TuneCommand(
    name="tune",
    usage="/tune GPU [tp=N[,N…]] [ep=N] [model=NAME] [dtype=D] [table=NAME] [batch=N[,N…]]",
    examples={
        "/tune b300 tp=8": "Tunes a table on that GPU. You can add `model=`, `dtype=`, `ep=`, `table=` and `batch=`. "
        "What you leave out is taken from the pull request."
    },
    syntax=SYNTAX,
    tasks=_tasks,
)
