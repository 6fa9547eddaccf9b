"""Who gave a command, what they may do, and what the command may touch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from bot.commands.quotas import Quotas
from bot.github.api import PullApi
from bot.reviews import BenchRequest, Review
from bot.settings import Policy
from bot.trust import is_trusted
from bot.views.document import Block
from workers.jobs.roster import Roster
from workers.jobs.store import JobStore
from workers.wording import code

READY_LABEL = "ready"


class Refusal(Exception):
    def __init__(self, reason: str, more: Sequence[Block] = ()) -> None:
        super().__init__(reason)
        self.more = more


@dataclass(frozen=True)
class Conversation:
    comment_id: int
    author: str
    said_at: datetime
    review: Review
    api: PullApi
    jobs: JobStore
    roster: Roster
    quotas: Quotas
    policy: Policy

    @cached_property
    def is_maintainer(self) -> bool:
        return self.api.can_write(self.author)

    def is_under_way(self, request: BenchRequest) -> bool:
        finished = (record.job.task for record in self.jobs.records(self.review.plan.jobs) if not record.is_open)
        is_wanted = request.head == self.review.plan.commits.head and not request.is_cancelled
        return is_wanted and not any(map(request.is_done_by, finished))

    def require_trust(self, what: str) -> None:
        if not is_trusted(self.api, self.review):
            raise Refusal(
                f"{what} runs the pull request's own code, so someone with write access must approve "
                f"{code(self.review.plan.commits.head[:7])} or give this command, after that commit was pushed."
            )

    def require_leave_to_run(self) -> None:
        """vLLM's own rule for who may start its CI."""
        pull = self.api.read()
        if not pull.is_open:
            raise Refusal("This pull request is closed.")
        if self.author.lower() in self.policy.allowed_users or self.is_maintainer:
            return
        if self.author.lower() != pull.author.lower():
            raise Refusal("Only people with write access, listed users and the author may ask for a run.")
        if pull.is_draft or not (READY_LABEL in pull.labels or any(map(self.api.can_write, self.api.approvers()))):
            raise Refusal(
                "As the author, you may ask once the pull request is out of draft, and a maintainer has approved it "
                f"or labelled it `{READY_LABEL}`. A maintainer can ask for you now."
            )
