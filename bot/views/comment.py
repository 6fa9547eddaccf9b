"""The one comment on a pull request."""

from collections.abc import Iterator
from functools import partial

from bot.links import Links
from bot.standing import Standing
from bot.views import report as view
from bot.views import tuning as tuning_view
from bot.views.document import Block, Paragraph
from bot.views.markdown import render
from workers.jobs.records import Job
from workers.report import Tuning
from workers.task import Task
from workers.wording import code, gpus

MARKER = "<!-- kernelwatch -->"
DOING = {"compile": "compiling rows", "benchmark": "timing", "kernels": "timing the kernels", "tune": "tuning"}
DOING |= {"layers": "timing layers", "serving": "measuring the whole model", "build": "building"}


def comment(standing: Standing, links: Links) -> str:
    return render(blocks(standing, links), links.report())


def blocks(standing: Standing, links: Links) -> list[Block]:
    heading = view.heading(standing.report, standing.plan.branch, finished=not standing.pending)
    tuned = tunings(standing)
    offers = [block for job, tuning in tuned for block in _offer(standing, job, tuning, links)]
    times = [block for _, tuning in tuned for block in tuning_view.evidence(tuning, standing.plan.branch)]
    if standing.plan.offer:
        line = Paragraph(
            f"This changes the choice of kernel. To measure it, reply {code(standing.plan.offer)}.", icon="⏱️"
        )
        if not (standing.records or standing.plan.held_back or standing.tunes):
            return [line]
        offers.append(line)
    return [heading, *findings(standing), *offers, *_pending(standing), *times, *evidence(standing)]


def findings(standing: Standing) -> Iterator[Block]:
    yield from view.findings(standing.report)
    if standing.report.count("warning"):
        yield Paragraph("If what is marked ⚠️ is meant, a maintainer can reply `/accept` with the reason.")


def evidence(standing: Standing) -> Iterator[Block]:
    return view.evidence(standing.report, f"kernelwatch review {standing.plan.url}")


def body(standing: Standing) -> list[Block]:
    """For one check, which holds no tuning."""
    return [*findings(standing), *_pending(standing), *evidence(standing)]


def tunings(standing: Standing) -> list[tuple[Job, Tuning]]:
    """The newest for each table."""
    done = [(record.job, record.report) for state in standing.tunes for record in state.records if record.report]
    return list({tuning.path: (job, tuning) for job, report in done for tuning in report.tunings}.values())


def doing(task: Task) -> str:
    return DOING.get(task.work, task.work) + (f" on {gpus(task.gpu, task.gpu_count)}" if task.gpu else "")


def _offer(standing: Standing, job: Job, tuning: Tuning, links: Links) -> Iterator[Block]:
    url = partial(links.tuned, job.id)
    if job.commits.head == standing.plan.commits.head:
        yield tuning_view.headline(tuning)
        yield from tuning_view.how_to_apply(tuning, url)
    else:
        text = f"{tuning.title} was tuned at {code(job.commits.head[:7])}, before the last push."
        yield Paragraph(text, icon="ℹ️", links=tuning_view.downloads(url))


def _pending(standing: Standing) -> Iterator[Block]:
    tuning = [record for state in standing.tunes for record in state.records if record.state == "running"]
    for record in [*standing.pending, *tuning]:
        yield Paragraph(f"{'Running' if record.state == 'running' else 'Queued'}: {doing(record.job.task)}.", icon="⏳")
