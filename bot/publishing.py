"""Makes GitHub show a pull request's standing. It may be repeated, or cut short, at any point."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from github import UnknownObjectException

from bot.github.api import PullApi
from bot.reviews import Posted, PostedRun
from bot.standing import Standing
from bot.views.checks import check_run, superseded
from bot.views.comment import MARKER, comment
from workers.report import CHECKS


def publish(api: PullApi, standing: Standing, posted: Posted) -> None:
    """Updates `posted` after each write; the caller saves it whatever happens."""
    _publish_comment(api, standing, posted)
    _publish_checks(api, standing, posted)


def _publish_comment(api: PullApi, standing: Standing, posted: Posted) -> None:
    body, report = comment(standing), standing.report
    has_news = bool(report.findings or report.not_checked) and not standing.plan.is_closed
    if posted.comment_digest == _digest(body) or not (has_news or posted.comment_digest):
        return
    posted.comment_digest = "unknown"  # an error does not mean that the write failed
    posted.comment_id = posted.comment_id or api.find_comment(MARKER)
    if not (posted.comment_id and _edit(api, posted.comment_id, body)):
        posted.comment_id = None
        posted.comment_id = api.post_comment(body) if has_news else None
    posted.comment_digest = _digest(body)


def _edit(api: PullApi, comment_id: int, body: str) -> bool:
    """False if someone deleted the comment."""
    with suppress(UnknownObjectException):
        api.edit_comment(comment_id, body)
        return True
    return False


def _publish_checks(api: PullApi, standing: Standing, posted: Posted) -> None:
    head = standing.plan.commits.head
    existing: Callable[[], dict[str, int]] = cache(lambda: api.check_run_ids(head))
    for check in CHECKS:
        old, run = posted.runs.get(check), check_run(check, standing.of(check))
        # With the jobs in it, a re-run that finds the same still gets an answer.
        digest = _digest(head, run, [record.job.id for record in standing.of(check).records])
        if old and old.digest == digest:
            continue
        if old and not old.is_completed and old.head != head:
            api.update_check_run(old.id, superseded(check))
            old.is_completed = True
        # A completed run cannot be reopened, and keeps its annotations; a new one of the same name replaces it.
        external_id = f"{api.ref.number}:{check}:{old.id if old else 0}"
        if run_id := old.id if old and not old.is_completed else existing().get(external_id):
            api.update_check_run(run_id, run)
        else:
            run_id = api.create_check_run(head, external_id, run)
        posted.runs[check] = PostedRun(id=run_id, head=head, digest=digest, is_completed=run.status == "completed")


def _digest(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
