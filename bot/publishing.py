"""Makes GitHub show a pull request's standing. It may be repeated, or cut short, at any point."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from github import UnknownObjectException

from bot.github.api import PullApi
from bot.reviews import BuildRequest, Posted, PostedComment, PostedRun, Review
from bot.standing import Standing
from bot.views import replies
from bot.views.checks import check_run, superseded
from bot.views.comment import MARKER, comment, tunings
from bot.views.markdown import render
from workers.jobs.records import Record
from workers.report import CHECKS


def publish(api: PullApi, review: Review, standing: Standing, public_url: str) -> None:
    """Updates the review's `posted` after each write; the caller saves it whatever happens."""
    posted, report = review.posted, standing.report
    _answer_commands(api, review, standing)
    # Every change to a kernel could be built, and an offer to do so is not worth a comment by itself.
    unchecked = [
        entry for entry in report.not_checked if entry.check != "build" or entry not in standing.plan.held_back
    ]
    has_news = any([report.findings, unchecked, tunings(standing), standing.plan.offer])
    _show(api, posted, MARKER, comment(standing, public_url), may_post=has_news and not standing.plan.is_closed)
    _publish_checks(api, standing, posted)
    url = f"{standing.plan.url}#issuecomment-{posted.comments[MARKER].id}"
    for state in standing.tunes:
        if state.request.author and state.is_finished and not state.request.is_cancelled:
            _reply(api, posted, f"result {state.request.id}", render(replies.outcome(state, standing, url)))
    for record in standing.records:
        if record.job.task.asked_in and not record.is_open and record.state != "cancelled":
            _reply(api, posted, f"result {record.job.id}", render(replies.bench_outcome(record, standing, url)))
    built, asked = standing.of("build"), review.build
    if asked and asked.head == standing.plan.commits.head and any(_answers(record, asked) for record in built.records):
        _reply(api, posted, f"result {asked.comment_id}", render(replies.build_outcome(built)))


def _answers(record: Record, asked: BuildRequest) -> bool:
    task = record.job.task
    return (task.cuda, task.archs) == (asked.cuda, asked.archs) and not record.is_open and record.state != "cancelled"


def _answer_commands(api: PullApi, review: Review, standing: Standing) -> None:
    for answer in review.answers:
        if answer.comment_id not in review.posted.reacted_to:
            api.react(answer.comment_id, answer.reaction)
            review.posted.reacted_to.add(answer.comment_id)
        tunes = [state for state in standing.tunes if state.request.comment_id == answer.comment_id]
        parts = [*(render(replies.acknowledgement(state, standing)) for state in tunes), answer.text]
        _reply(api, review.posted, f"reply {answer.comment_id}", "\n\n".join(filter(None, parts)))
        for state in tunes:
            state.request.names_shown = bool(state.paths)


def _reply(api: PullApi, posted: Posted, name: str, text: str) -> None:
    _show(api, posted, f"<!-- kernelwatch {name} -->", text, may_post=True)


def _show(api: PullApi, posted: Posted, marker: str, text: str, *, may_post: bool) -> None:
    """Makes the comment with this marker hold this text."""
    shown, body = posted.comments.setdefault(marker, PostedComment()), f"{marker}\n{text}"
    if shown.digest == _digest(body) or not (may_post or shown.digest):
        return
    shown.digest = "unknown"  # an error does not mean that the write failed
    shown.id = shown.id or api.find_comment(marker)
    if not (shown.id and _edit(api, shown.id, body)):
        shown.id = None
        shown.id = api.post_comment(body) if may_post else None
    shown.digest = _digest(body)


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
