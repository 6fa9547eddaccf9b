"""`/accept REASON`: a maintainer clears the present warnings."""

from bot.commands.conversation import Conversation, Refusal
from bot.reviews import Acceptance
from bot.standing import Standing
from bot.views.document import Block, Paragraph
from workers.wording import counted

LONGEST_REASON = 300


def run(talk: Conversation, reason: str) -> list[Block]:
    if not talk.is_maintainer:
        raise Refusal("Only someone with write access may accept a warning.")
    if not 0 < len(reason) <= LONGEST_REASON:
        raise Refusal(f"Say why, in up to {LONGEST_REASON} characters: `/accept B200 never calls this kernel`.")
    report = Standing.read(talk.review, talk.jobs, talk.roster).report
    errors_stay = " An error cannot be accepted." if report.count("error") else ""
    if not (warnings := [finding for finding in report.findings if finding.severity == "warning"]):
        raise Refusal(f"There is no warning to accept.{errors_stay}")
    if talk.review.plan.head_seen_at > talk.said_at:
        raise Refusal("A newer commit came after this comment. Look at its warnings, and say it again.")
    for finding in warnings:
        talk.review.accepted[finding.fingerprint] = Acceptance(by=talk.author, reason=reason)
    return [
        Paragraph(f"Accepted {counted(len(warnings), 'warning')}, for as long as the finding is the same.{errors_stay}")
    ]
