"""The report page: the comment's own blocks, uncut, with what a comment has no room for between them."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.links import Links
from bot.standing import Standing
from bot.views import comment
from bot.views import report as view
from bot.views.document import Block, Code, Fold, Paragraph
from bot.views.gains import gains
from bot.views.plots import Figure, figures
from workers.jobs.records import Record
from workers.report import CHECKS, Check
from workers.wording import code, counted


@dataclass(frozen=True)
class Tab:
    check: Check
    icon: str
    verdict: str


@dataclass(frozen=True)
class ReportPage:
    check: Check | None
    tabs: Sequence[Tab]
    summary: Sequence[Block]
    figures: Sequence[Figure]
    matrix: Sequence[Block]
    evidence: Sequence[Block]
    logs: Sequence[Block]
    has_times: bool


def report_page(whole: Standing, check: Check | None, links: Links) -> ReportPage:
    """Of one check, or else of all, with the tuned tables."""
    standing = whole.of(check) if check else whole
    report, blocks = standing.report, comment.blocks(standing, links)
    return ReportPage(
        check=check,
        tabs=[tab for each in CHECKS if (tab := _tab(each, whole.of(each))).icon or each == check],
        summary=[block for block in blocks if not isinstance(block, Fold)],
        figures=list(figures(report, [tuning for _, tuning in comment.tunings(standing)], standing.plan.branch)),
        matrix=list(gains(report.coverage)),
        evidence=[block for block in blocks if isinstance(block, Fold)],
        logs=list(map(_log, standing.every_record)),
        has_times=bool(whole.report.comparisons),
    )


def _tab(check: Check, standing: Standing) -> Tab:
    report = standing.report
    icons = {
        view.ICONS["error"]: report.count("error"),
        "⏳": standing.pending,
        view.ICONS["warning"]: report.count("warning"),
        "⚪": report.not_checked,
        "✅": report.checked,
    }
    icon = next((icon for icon, applies in icons.items() if applies), "")
    return Tab(check, icon, view.verdict(report, finished=not standing.pending))


def _log(record: Record) -> Fold:
    tries = f", after {counted(record.attempts, 'attempt')}" if record.attempts > 1 else ""
    steps = [Code(record.log)] if record.log else []
    return Fold(
        f"{comment.doing(record.job.task)}: {record.state}{tries}", [*steps, Paragraph(f"Job {code(record.job.id)}.")]
    )
