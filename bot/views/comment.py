"""The one comment on a pull request."""

from collections.abc import Iterator

from bot.standing import Standing
from bot.views import report as view
from bot.views.document import Block, Paragraph
from bot.views.markdown import render
from config_tables.gpus import short_name

MARKER = "<!-- kernelwatch -->"


def comment(standing: Standing) -> str:
    heading = view.heading(standing.report, standing.plan.branch, finished=not standing.pending)
    return f"{MARKER}\n{render([heading, *body(standing)])}"


def body(standing: Standing) -> Iterator[Block]:
    report = standing.report
    yield from view.findings(report)
    for record in standing.pending:
        task = record.job.task
        what = f"{task.check} on {short_name(task.device)}" if task.device else task.check
        yield Paragraph(f"{'Running' if record.state == 'running' else 'Queued'}: {what}.", icon="⏳")
    yield from view.evidence(report, f"kernelwatch review {standing.plan.url}")
