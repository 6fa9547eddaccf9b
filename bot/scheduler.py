"""Handles stored events, wakes runners and publishes results. The only part that calls GitHub."""

import logging
import time
from collections.abc import Callable, Collection
from functools import cache, partial
from http import HTTPStatus

from github import GithubException
from kombu.exceptions import OperationalError
from redis import RedisError
from redis.exceptions import LockError

from bot import commands, tunes
from bot.commands.conversation import Conversation
from bot.commands.quotas import Quotas
from bot.github.api import PullApi, PullRef, asked_to_wait_s, connect_as_app
from bot.github.events import CommentPosted, Event, PullChanged, RunRerequested, is_signed, parse_event
from bot.inbox import Inbox
from bot.planning import replan
from bot.publishing import publish
from bot.reviews import Review, Reviews
from bot.settings import App
from bot.standing import Standing
from bot.views.checks import check_name
from workers.jobs.agenda import Agenda
from workers.jobs.connection import connect
from workers.jobs.roster import Roster
from workers.jobs.store import JobStore
from workers.jobs.waking import Sweeper
from workers.report import CHECKS, Check

log = logging.getLogger(__name__)
IDLE_S = 0.1
LONGEST_BACKOFF_S = 600
MOST_TRIES = 150  # about a day of them


class Scheduler:
    def __init__(self, app: App, redis_url: str) -> None:
        redis = connect(redis_url)
        self._app, self._client = app, cache(partial(connect_as_app, app))
        self._inbox, self._reviews, self._jobs = Inbox(redis), Reviews(redis), JobStore(redis)
        self._roster, self._sweeper = Roster(redis), Sweeper(redis, redis_url)
        self._quotas, self._silent_until = Quotas(redis), 0.0

    def serve(self) -> None:
        while True:
            try:
                if not self.step():
                    time.sleep(IDLE_S)
            except (RedisError, OperationalError) as error:
                log.warning("Redis cannot be reached: %s", error)
                time.sleep(1)

    def step(self) -> bool:
        """Handles one event and publishes one pull request, at most. Says whether there was any to do."""
        handled = self._work_on(self._inbox.agenda, self._handle_delivery, self._inbox.discard)
        published = self._work_on(self._jobs.urgent, self._publish) or self._work_on(self._jobs.changed, self._publish)
        self._sweeper.sweep()
        return handled or published

    def _work_on(self, agenda: Agenda, work: Callable[[str], None], then: Callable[[str], None] | None = None) -> bool:
        if time.monotonic() < self._silent_until or not (taken := agenda.take()):
            return False
        try:
            work(taken.item)
        except Exception as error:
            expected = isinstance(error, GithubException | OSError | LockError)
            log.warning("%s failed (try %d): %r", taken.item, taken.tries, error, exc_info=not expected)
            if self._is_worth_retrying(error) and taken.tries < MOST_TRIES:
                agenda.add(taken.item, min(2 ** (taken.tries - 2), LONGEST_BACKOFF_S))
                return True
        if then:
            then(taken.item)
        agenda.done(taken)
        return True

    def _is_worth_retrying(self, error: Exception) -> bool:
        if not isinstance(error, GithubException):
            return True
        self._silent_until = time.monotonic() + asked_to_wait_s(error)
        if error.status == HTTPStatus.UNAUTHORIZED:  # PyGithub would go on using the token
            self._client.cache_clear()
        return error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)

    def _handle_delivery(self, delivery_id: str) -> None:
        if not (delivery := self._inbox.read(delivery_id)):
            return
        body = delivery.body.encode()
        # Checked again, since whoever can write to Redis need not know the secret.
        if not is_signed(self._app.webhook_secret.get_secret_value(), body, delivery.signature):
            log.error("Delivery %s is not signed by GitHub, and is dropped", delivery_id)
        elif event := parse_event(delivery.event, body):
            self._handle(event, delivery_id)

    def _handle(self, event: Event, cause: str) -> None:
        if isinstance(event, PullChanged | CommentPosted):
            api = self._api(PullRef(repository=event.repository, number=event.number), event.installation)
            if isinstance(event, CommentPosted):
                self._obey(event, api, cause)
            else:
                self._replan(api, event.installation, cause)
            return
        rerun = [check for check in CHECKS if not isinstance(event, RunRerequested) or event.name == check_name(check)]
        for pull in self._reviews.pulls_at(event.repository, event.head):
            if (review := self._reviews.get(str(pull))) and review.plan.commits.head == event.head:
                self._replan(self._api(pull, event.installation), event.installation, cause, rerun)

    def _obey(self, event: CommentPosted, api: PullApi, cause: str) -> None:
        if not (typed := commands.commands_of(event)):
            return
        self._replan(api, event.installation, cause)  # the comment may overtake a push, or predate the App
        with self._reviews.lock(key := str(api.ref)):
            if review := self._reviews.get(key):
                means = self._jobs, self._roster, self._quotas, self._app
                commands.obey(typed, Conversation(event.comment_id, event.author, event.said_at, review, api, *means))
                self._save(review)
        self._replan(api, event.installation, cause)  # a command may call for a build

    def _replan(self, api: PullApi, installation: int, cause: str, rerun: Collection[Check] = ()) -> None:
        with self._reviews.lock(key := str(api.ref)):
            review = self._reviews.get(key)
            if plan := replan(api, self._jobs, review, self._roster.toolkits(), cause, rerun):
                review = review or Review(pull=api.ref, installation=installation, plan=plan)
                review.installation, review.plan = installation, plan
                self._save(review)

    def _save(self, review: Review) -> None:
        self._reviews.save(review)
        self._jobs.changed.add(str(review.pull))

    def _publish(self, key: str) -> None:
        with self._reviews.lock(key):
            if review := self._reviews.get(key):
                try:
                    tunes.follow_plan(review, self._jobs, self._app.unasked_tunes)
                    standing = Standing.read(review, self._jobs, self._roster)
                    publish(self._api(review.pull, review.installation), review, standing, self._app.public_url)
                finally:
                    self._reviews.save(review)
                    tunes.advance(review, self._jobs)

    def _api(self, pull: PullRef, installation: int) -> PullApi:
        return PullApi(self._client(installation), pull, self._app.app_id)
