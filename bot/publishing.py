"""Makes GitHub show a pull request's standing. It may be repeated, or cut short, at any point."""

import hashlib
import secrets
from contextlib import suppress

from github import UnknownObjectException

from bot.github.api import CheckRun, PullApi
from bot.links import Links
from bot.reviews import BuildRequest, Posted, PostedComment, PostedRun, Review
from bot.standing import Standing
from bot.views import replies
from bot.views.checks import check_run, superseded
from bot.views.comment import MARKER, comment, tunings
from bot.views.markdown import render
from workers.jobs.records import Record
from workers.report import CHECKS, Check


def publish(api: PullApi, review: Review, standing: Standing, links: Links) -> None:
    """Notes each write in the review's `posted` beforehand. The caller saves that before each, and at the end."""
    posted, report = review.posted, standing.report
    _answer_commands(api, review, standing)
    # Every change to a kernel could be built, and an offer to do so is not worth a comment by itself.
    unchecked = [
        entry for entry in report.not_checked if entry.check != "build" or entry not in standing.plan.held_back
    ]
    has_news = any([report.findings, unchecked, tunings(standing), standing.plan.offer])
    _show(api, posted, MARKER, comment(standing, links), may_post=has_news and not standing.plan.is_closed)
    for check in CHECKS:
        _publish_check(api, posted, check, standing.of(check), links)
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
    shown.digest = "unknown"  # a crash or an error does not mean that the write failed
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


def _publish_check(api: PullApi, posted: Posted, check: Check, standing: Standing, links: Links) -> None:
    head, run, shown = standing.plan.commits.head, check_run(check, standing, links), posted.runs.get(check)
    # With the jobs in it, a re-run that finds the same still gets an answer.
    digest = _digest(head, run, [record.job.id for record in standing.records])
    if shown and shown.is_unsure:
        shown.id, shown.is_completed = api.find_check_run(shown.head, shown.external_id) or (None, False)
        # Nothing is written to a completed run, so if it is one, the last write arrived.
        shown.digest, shown.is_unsure = shown.digest if shown.is_completed else "", False
    if shown and shown.digest == digest:
        return
    if shown and shown.id and not shown.is_completed and shown.head != head:
        _write_run(api, shown, superseded(check), "")
    # A completed run cannot be reopened, and keeps its annotations; a new one of the same name replaces it.
    if not shown or shown.is_completed or shown.head != head:
        shown = posted.runs[check] = PostedRun(external_id=f"{api.ref.number}:{secrets.token_hex(8)}", head=head)
    _write_run(api, shown, run, digest)


def _write_run(api: PullApi, shown: PostedRun, run: CheckRun, digest: str) -> None:
    shown.digest, shown.is_unsure = digest, True
    shown.id = api.write_check_run(shown.id, shown.head, shown.external_id, run)
    shown.is_completed, shown.is_unsure = run.status == "completed", False


def _digest(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
