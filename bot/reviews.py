"""What the scheduler remembers of each pull request."""

from datetime import datetime
from typing import Literal, cast

from pydantic import BaseModel
from redis import Redis
from redis.lock import Lock

from bot.github.api import PullRef
from workers.report import Check, NotChecked
from workers.source.mirror import Commits
from workers.task import Task

LOCK_S = 120
RERUNNABLE_S = 90 * 24 * 3600


class Plan(BaseModel):
    """The work for a pull request's newest head. Only these jobs are ever published, so a late result shows nowhere."""

    url: str
    branch: str
    commits: Commits
    head_seen_at: datetime
    jobs: list[str]
    held_back: list[NotChecked] = []
    offer: str | None = None
    """A `/bench` command that would show what the change does."""
    is_closed: bool = False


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
    id: int
    head: str
    digest: str
    is_completed: bool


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


class Reviews:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def lock(self, key: str) -> Lock:
        return cast(Lock, self._redis.lock(f"review:{key}:lock", timeout=LOCK_S, blocking_timeout=1))

    def get(self, key: str) -> Review | None:
        stored = cast(str | None, self._redis.get(f"review:{key}"))
        return Review.model_validate_json(stored) if stored else None

    def save(self, review: Review) -> None:
        head = f"head:{review.pull.repository}@{review.plan.commits.head}"
        with self._redis.pipeline() as together:
            together.set(f"review:{review.pull}", review.model_dump_json())
            together.sadd(head, review.pull.number)
            together.expire(head, RERUNNABLE_S)
            together.execute()

    def pulls_at(self, repository: str, head: str) -> list[PullRef]:
        """A check's events name no pull request when it comes from a fork."""
        numbers = cast(set[str], self._redis.smembers(f"head:{repository}@{head}"))
        return [PullRef(repository=repository, number=int(number)) for number in sorted(numbers)]
