"""The one comment on a pull request."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from bot.reviews.status import ReviewStatus
from bot.views import kernel_tuning
from bot.views import report as view
from bot.views import tuning as tuning_view
from bot.views.document import Block, Paragraph
from bot.views.links import Links
from bot.views.markdown import render
from workers.core.task import Task
from workers.core.wording import code
from workers.queue.records import Job
from workers.registry import kind_of
from workers.tuning.results import KERNEL_TUNINGS, TUNINGS, KernelTuning, Tuning

MARKER = "<!-- kernelwatch -->"


def comment(status: ReviewStatus, links: Links) -> str:
    return render(blocks(status, links), links.report())


def blocks(status: ReviewStatus, links: Links) -> list[Block]:
    report, tuned = status.report, tunings(status)
    by_job = groupby(tuned, key=lambda pair: pair[0])
    offers = [block for job, own in by_job for block in _offer(status, job, [each for _, each in own], links)]
    times = [block for _, tuning in tuned for block in tuning_view.evidence(tuning, status.plan.branch)]
    for job, kernel in kernel_tunings(status):
        offers += [kernel_tuning.headline(kernel), *kernel_tuning.how_to_apply(kernel, links.tuned(job.id, "patch"))]
        times += kernel_tuning.evidence(kernel)
    if status.plan.offer:
        text = f"This may change which kernel vLLM chooses. To measure it, reply {code(status.plan.offer)}."
        offers.append(Paragraph(text, icon="⏱️"))
        if not (status.pending or status.requests or report.findings or report.checked or report.not_checked):
            return [*offers]
    lead = [heading(status), *advice(status)]
    return [*lead, *view.findings(report), *offers, *_pending(status), *times, *evidence(status)]


def heading(status: ReviewStatus) -> Paragraph:
    return view.heading(status.report, status.plan.branch, verdict(status))


def verdict(status: ReviewStatus) -> str:
    obstacle = "a check could not finish" if status.failed else "a required check has no runner" * status.unmet_runner
    return view.verdict(status.report, finished=not status.pending, obstacle=obstacle)


def advice(status: ReviewStatus) -> Iterator[Block]:
    """Answers the reader's first question: can I merge this?"""
    report = status.report
    if errors := report.count("error"):
        yield Paragraph(f"Do not merge this yet. Fix the {'error' if errors == 1 else 'errors'} below first.")
    elif status.failed:
        yield Paragraph("Do not merge this yet. kernelwatch itself failed, so what is marked ⚪ was not checked.")
    elif status.unmet_runner:
        yield Paragraph("Do not merge this yet. This repository requires a check for which no runner is available.")
    elif report.count("warning"):
        yield Paragraph(
            "A maintainer should read what is marked ⚠️ before merging. "
            "If it is intentional, they can reply `/accept` with the reason."
        )
    elif status.pending:
        yield Paragraph("Some checks are still running. Wait for them before you merge.")
    elif report.not_checked:
        yield Paragraph("Nothing here blocks merging, but what is marked ⚪ was not checked. Review it yourself.")
    elif report.checked:
        yield Paragraph("Nothing here blocks merging.")


def evidence(status: ReviewStatus) -> Iterator[Block]:
    return view.evidence(status.report, f"kernelwatch review {status.plan.url}")


def body(status: ReviewStatus) -> list[Block]:
    """For one check, which holds no tuning."""
    return [*advice(status), *view.findings(status.report), *_pending(status), *evidence(status)]


def tunings(status: ReviewStatus) -> list[tuple[Job, Tuning]]:
    """The newest for each table."""
    done = [(record.job, record.report) for record in status.background if record.report]
    return list({tuning.path: (job, tuning) for job, report in done for tuning in report[TUNINGS]}.values())


def kernel_tunings(status: ReviewStatus) -> list[tuple[Job, KernelTuning]]:
    return [(each.job, tuning) for each in status.background if each.report for tuning in each.report[KERNEL_TUNINGS]]


def doing(task: Task) -> str:
    return kind_of(task).activity + view.where(task)


def _offer(status: ReviewStatus, job: Job, tuned: list[Tuning], links: Links) -> Iterator[Block]:
    """One patch holds all the tables of a job."""
    url = partial(links.tuned, job.id)
    if job.commits.head == status.plan.commits.head:
        yield from map(tuning_view.headline, tuned)
        yield from tuning_view.how_to_apply(tuned, url)
    else:
        subject = f"{len(tuned)} tables were" if tuned[1:] else f"{tuned[0].title} was"
        text = f"{subject} tuned at commit {code(job.commits.head[:7])}, before the last push."
        yield Paragraph(text, icon="ℹ️", links=tuning_view.downloads(tuned, url))


def _pending(status: ReviewStatus) -> Iterator[Block]:
    for record in [*status.pending, *(each for each in status.background if each.state == "running")]:
        text = f"{'Running' if record.state == 'running' else 'Queued'}: {doing(record.job.task)}."
        yield Paragraph(f"{text} An earlier attempt failed. {record.fault}" if record.fault else text, icon="⏳")
