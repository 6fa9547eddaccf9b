"""The check runs on a pull request's head."""

from collections.abc import Iterator
from typing import Any

from bot.github.api import CheckRun, Conclusion, Status
from bot.links import Links
from bot.preferences import PATH
from bot.standing import Standing
from bot.views import report as view
from bot.views.comment import body
from bot.views.document import Paragraph
from bot.views.markdown import render
from workers.report import Check, Report
from workers.wording import counted

MOST_ANNOTATIONS = 50  # in one request; a second would be added twice if it had to be repeated
LEVELS = {"error": "failure", "warning": "warning", "note": "notice"}


def check_name(check: Check) -> str:
    return f"kernelwatch / {check}"


def check_run(check: Check, standing: Standing, links: Links) -> CheckRun:
    report, finished, url = standing.report, not standing.pending, links.report(check)
    heading = view.heading(report, standing.plan.branch, finished=finished)
    output: dict[str, Any] = {
        "title": view.verdict(report, finished=finished).capitalize(),
        "summary": render([heading, *_settings(check, standing), *body(standing)], url),
    }
    if not finished:
        begun = any(record.attempts for record in standing.records)
        status: Status = "in_progress" if begun else "queued"
        return CheckRun(name=check_name(check), status=status, details_url=url, output=output)
    output["annotations"] = _annotations(report)
    conclusion = _conclusion(check, standing)
    return CheckRun(name=check_name(check), status="completed", conclusion=conclusion, details_url=url, output=output)


def superseded(check: Check) -> CheckRun:
    output = {"title": "Superseded", "summary": "The pull request has a newer commit."}
    return CheckRun(name=check_name(check), status="completed", conclusion="cancelled", output=output)


def _settings(check: Check, standing: Standing) -> Iterator[Paragraph]:
    if standing.plan.trouble:
        text = f"{standing.plan.trouble} Until it is mended, the defaults hold, and only a command grants trust."
        yield Paragraph(text, lead=f"`{PATH}` is not used.", icon="⚠️")
    if standing.plan.unwatched and not standing.records:
        yield Paragraph(f"`{PATH}` leaves out {counted(standing.plan.unwatched, 'changed file')}.", icon="ℹ️")
    if check not in standing.plan.blocking and standing.report.count("error"):
        yield Paragraph(f"This check does not fail, since `{PATH}` leaves it out of `blocking`.", icon="ℹ️")


def _conclusion(check: Check, standing: Standing) -> Conclusion:
    report = standing.report
    if report.count("error"):
        return "failure" if check in standing.plan.blocking else "neutral"
    if any(record.state == "cancelled" for record in standing.records):
        return "cancelled"
    if report.count("warning") or report.not_checked:
        return "neutral"
    return "success" if report.checked else "skipped"


def _annotations(report: Report) -> list[dict[str, Any]]:
    annotations = [
        {
            "path": location.path,
            "start_line": location.line,
            "end_line": location.line,
            "annotation_level": LEVELS[finding.severity],
            "title": _plain(finding.headline, 255),
            "message": _plain(finding.detail or finding.headline, 4000),
        }
        for finding in report.findings
        for location in finding.locations
    ]
    return annotations[:MOST_ANNOTATIONS]


def _plain(text: str, most_bytes: int) -> str:
    return text.replace("`", "").encode()[:most_bytes].decode(errors="ignore")
