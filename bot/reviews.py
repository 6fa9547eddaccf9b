"""What the scheduler remembers of each pull request."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal, cast

from pydantic import BaseModel
from redis import Redis

from bot.github.api import PullRef
from workers.jobs.agenda import TAKEN_FOR_S, Agenda
from workers.jobs.connection import run_script
from workers.kernels.verdicts import Thresholds
from workers.report import CHECKS, Check, NotChecked
from workers.source.mirror import Commits
from workers.task import Task

KEPT_S, IDLE_KEPT_S = 90 * 24 * 3600, 14 * 24 * 3600

HOLDING = """
local key, token = 'review:' .. ARGV[1], ARGV[2]
if redis.call('GET', key .. ':lock') ~= token then return 0 end
"""
SAVE = """
local review, kept, held, head, number, agenda = unpack(ARGV, 3)
redis.call('SET', key, review, 'EX', kept)
redis.call('EXPIRE', key .. ':lock', held)
if head ~= '' then
    redis.call('SADD', head, number)
    redis.call('EXPIRE', head, kept)
end
if agenda ~= '' then redis.call('ZADD', agenda, now, ARGV[1]) end
return 1
"""
FORGET = "redis.call('DEL', key)"
RELEASE = "redis.call('DEL', key .. ':lock')"


class Plan(BaseModel):
    """The work for a pull request's newest head. Only these jobs are ever published, so a late result shows nowhere."""

    url: str
    branch: str
    commits: Commits
    head_seen_at: datetime
    jobs: list[str]
    held_back: list[NotChecked] = []
    unwatched: int = 0
    """How many changed files the repository's settings leave out."""
    offer: str | None = None
    """A `/bench` command that would show what the change does."""
    is_closed: bool = False
    title: str = ""
    updated_at: datetime | None = None
    """GitHub's time for the state that was planned for."""
    thresholds: Thresholds = Thresholds()
    blocking: list[Check] = list(CHECKS)
    trouble: str | None = None
    """With the repository's settings file."""


class TuneRequest(BaseModel):
    id: str
    commits: Commits
    tasks: list[Task]
    """One for each table."""
    author: str | None = None
    """None where nobody asked."""
    comment_id: int | None = None
    names_shown: bool = False
    is_cancelled: bool = False


class BuildRequest(BaseModel):
    comment_id: int
    head: str
    cuda: str
    archs: str | None
    author: str
    is_cancelled: bool = False


class BenchRequest(BaseModel):
    head: str
    task: Task
    author: str
    is_cancelled: bool = False

    def repeats(self, task: Task) -> bool:
        return (self.task.device, self.task.words) == (task.device, task.words)

    def is_done_by(self, task: Task) -> bool:
        return self.repeats(task) and self.task.asked_in == task.asked_in


class Answer(BaseModel):
    """To the commands in one comment."""

    comment_id: int
    reaction: str
    text: str


class Acceptance(BaseModel):
    by: str
    reason: str


class PostedRun(BaseModel):
    external_id: str
    head: str
    id: int | None = None
    digest: str = ""
    is_completed: bool = False
    is_unsure: bool = False
    """The last write may or may not have reached GitHub."""


class PostedComment(BaseModel):
    id: int | None = None
    digest: str = ""


class Posted(BaseModel):
    """What GitHub shows, so that only differences are sent."""

    comments: dict[str, PostedComment] = {}
    """By their markers."""
    reacted_to: set[int] = set()
    runs: dict[Check, PostedRun] = {}


class Review(BaseModel):
    format: Literal[1] = 1
    pull: PullRef
    installation: int
    is_private: bool = True
    plan: Plan
    tunes: list[TuneRequest] = []
    build: BuildRequest | None = None
    benches: list[BenchRequest] = []
    vouched_for: str | None = None
    """The commit at which someone with write access last asked for a run."""
    answers: list[Answer] = []
    accepted: dict[str, Acceptance] = {}
    """By the fingerprint of a finding."""
    posted: Posted = Posted()

    @property
    def is_idle(self) -> bool:
        """True of most pull requests: they concern no check, and get only skipped ones."""
        has_comments = any(comment.digest for comment in self.posted.comments.values())
        return not (self.plan.jobs or self.plan.held_back or self.answers or has_comments)


class HeldByAnother(Exception):
    """Another scheduler works on the pull request, or took it over while this one stood still."""


class Hold:
    """The right to change one review. It lapses, so that a dead scheduler blocks nothing, and each save renews it."""

    def __init__(self, redis: Redis, key: str, token: str) -> None:
        self._redis, self._key, self._token = redis, key, token
        self.review: Review | None = None

    def save(self, review: Review, to_publish: Agenda | None = None) -> None:
        head = "" if review.is_idle else _head_key(review.pull.repository, review.plan.commits.head)
        times = IDLE_KEPT_S if review.is_idle else KEPT_S, TAKEN_FOR_S
        agenda = "" if to_publish is None else to_publish.key
        if not self._run(SAVE, review.model_dump_json(), *times, head, review.pull.number, agenda):
            raise HeldByAnother

    def forget(self) -> None:
        self._run(FORGET)

    def release(self) -> None:
        self._run(RELEASE)

    def _run(self, lua: str, *arguments: str | int) -> object:
        return run_script(self._redis, HOLDING + lua, self._key, self._token, *arguments)


class Reviews:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    @contextmanager
    def hold(self, key: str) -> Iterator[Hold]:
        if not self._redis.set(f"review:{key}:lock", token := secrets.token_hex(16), nx=True, ex=TAKEN_FOR_S):
            raise HeldByAnother
        hold = Hold(self._redis, key, token)
        try:
            hold.review = self.get(key)
            yield hold
        finally:
            hold.release()

    def get(self, key: str) -> Review | None:
        stored = cast(str | None, self._redis.get(f"review:{key}"))
        return Review.model_validate_json(stored) if stored else None

    def pulls_at(self, repository: str, head: str) -> list[PullRef]:
        """A check's events name no pull request when it comes from a fork."""
        numbers = cast(set[str], self._redis.smembers(_head_key(repository, head)))
        return [PullRef(repository=repository, number=int(number)) for number in sorted(numbers)]


def _head_key(repository: str, head: str) -> str:
    return f"head:{repository}@{head}"
