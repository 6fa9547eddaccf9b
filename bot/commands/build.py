"""`/build [cuda=VERSION] [archs=LIST]`: a maintainer has the present commit compiled."""

import re

from bot.arguments import arch_list
from bot.commands.conversation import Conversation, Refusal
from bot.reviews import BuildRequest
from bot.views.document import Block, Code, Paragraph
from config_tables.cuda import Toolkit
from workers.wording import code, listed

USAGE = Code("/build [cuda=12.8] [archs=9.0,10.0]")
OPTION = re.compile(r"-*(cuda|archs?)\s*[=:]?\s*((?:[\d.]+[af]?(?:\+ptx)?[\s,;]*)+)")


def run(talk: Conversation, text: str) -> list[Block]:
    talk.require_leave_to_run()
    cuda, archs = _options(re.sub(r"[`\"']", "", text[:400].lower()))
    plan, online = talk.review.plan, talk.roster.toolkits()
    talk.require_trust("A build")
    if not (cuda := cuda or next(iter(online), None)):
        raise Refusal("No runner with nvcc is online. Name a CUDA version to wait for one.", [USAGE])
    if not talk.quotas.take("builds", talk.author, [str(talk.comment_id)], talk.policy.builds_per_day):
        raise Refusal(f"That would pass your quota of {talk.policy.builds_per_day} builds in 24 hours.")
    instead = (
        " This replaces the earlier request."
        if talk.review.build and talk.review.build.head == plan.commits.head
        else ""
    )
    talk.review.build = BuildRequest(
        comment_id=talk.comment_id, head=plan.commits.head, cuda=cuda, archs=archs, author=talk.author
    )
    waiting = (
        ""
        if cuda in online
        else f" No such runner is online{f', only {listed(online)}' if online else ''}; the job waits a day."
    )
    what = f"{code(plan.commits.head[:7])} with CUDA {cuda}{f' for {code(archs)}' if archs else ''}"
    return [Paragraph(f"Building {what}.{instead}{waiting}")]


def _options(text: str) -> tuple[str | None, str | None]:
    given = {name[:4]: value.strip(" ,;.") for name, value in OPTION.findall(text)}
    try:
        if rest := OPTION.sub("", text).strip(" ."):
            raise ValueError(f"{code(rest, 40)} is not understood.")
        return str(Toolkit.parse(given["cuda"])) if "cuda" in given else None, arch_list(
            given["arch"]
        ) if "arch" in given else None
    except ValueError as error:
        raise Refusal(str(error), [USAGE]) from None
