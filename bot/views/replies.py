"""Answers to commands."""

import math
from collections.abc import Iterator

from bot.standing import Standing
from bot.tunes import TuneState
from bot.views import report as view
from bot.views import tuning
from bot.views.document import Block, Link, Paragraph, Table
from config_tables.gpus import short_name
from workers.jobs.records import Record
from workers.wording import code, counted, file_names, gpus, listed

MINUTES_A_JOB = 1
HELP: list[Block] = [
    Paragraph(
        "kernelwatch compares a pull request with its target branch when it touches tuned tables or CMake arch lists. "
        "That needs no command. To check against the branch's newest commit, press Re-run on one of its checks."
    ),
    Table(
        ["Command", "What it does"],
        [
            [
                "`/tune b300 tp=8`",
                "Tunes a table on that GPU. Also takes `model=`, `dtype=`, `ep=`, `table=` and `batch=`; "
                "what is left out comes from the pull request.",
            ],
            [
                "`/bench h100 linear model=Qwen2-7B dtype=fp8`",
                "Checks and times a model's `linear` or `moe` layers on both sides, and names their kernels.",
            ],
            [
                "`/bench b200 model=Qwen/Qwen3-30B-A3B-FP8 eval=gsm8k`",
                "Measures a whole model's speed and accuracy. Also takes `tp=`, `profile=` and `VLLM_…=`.",
            ],
            [
                "`/build cuda=12.8 archs=9.0`",
                "Compiles the changed files with nvcc, once a maintainer trusts the commit.",
            ],
            ["`/cancel`", "Stops your runs here. From a maintainer, it stops all."],
            ["`/accept REASON`", "From a maintainer, clears the present warnings."],
        ],
    ),
]


def acknowledgement(state: TuneState, standing: Standing) -> Iterator[Block]:
    """Edited as the request moves on."""
    device = state.request.tasks[0].gpu or ""
    workloads = [workload for task in state.request.tasks for workload in task.workloads]
    layers = listed(f"{each.name(device)}{f' ({each.user}, {each.label})' if each.user else ''}" for each in workloads)
    yield Paragraph(f"{layers}.", lead=f"Tuning on {short_name(device)}:")
    if state.paths:
        yield Paragraph(f"This commit's loader opens {file_names(state.paths, most=len(state.paths))}.")
    yield Paragraph(progress(state, standing))


def progress(state: TuneState, standing: Standing) -> str:
    if state.is_finished:
        return "Cancelled." if state.request.is_cancelled else "Finished."
    place = standing.places[state.request.id]
    if not place.runners:
        return standing.no_runner_for(state.request.tasks[0].gpu or "")
    minutes = counted(math.ceil((place.jobs_ahead + state.tables_left) * MINUTES_A_JOB / place.runners), "minute")
    if any(record.state == "running" for record in state.records):
        return f"Running. Expect the result in about {minutes}."
    return f"Number {place.jobs_ahead + 1} in the queue. Expect the result in about {minutes}."


def outcome(state: TuneState, standing: Standing, comment_url: str) -> Iterator[Block]:
    """A comment of its own, since an edit notifies nobody."""
    reports = [standing.report_of(record) for record in filter(None, [state.naming, *state.records])]
    tunings = [each for report in reports for each in report.tunings]
    yield from map(tuning.headline, tunings)
    for reason in dict.fromkeys(entry.reason for report in reports for entry in report.not_checked):
        yield Paragraph(reason, lead="Not tuned.", icon="⚪")
    if tunings:
        what = "times and the patch" if any(each.is_better for each in tunings) else "times"
        yield Paragraph(links=[Link(f"See the {what}", comment_url)])


def build_outcome(built: Standing) -> Iterator[Block]:
    yield Paragraph(
        " ".join(entry.summary for entry in built.report.checked), lead=f"Build: {view.verdict(built.report)}."
    )
    yield from view.findings(built.report)


def bench_outcome(record: Record, standing: Standing, comment_url: str) -> Iterator[Block]:
    report, task = standing.report_of(record), record.job.task
    cards = gpus(task.gpu or "", task.gpu_count)
    yield Paragraph(
        f"{code(task.words)} at {code(record.job.commits.head[:7])}", lead=f"{cards}: {view.verdict(report)}."
    )
    yield from view.findings(report)
    if report.benchmarks or report.scores:
        yield Paragraph(links=[Link("See the figures", comment_url)])
