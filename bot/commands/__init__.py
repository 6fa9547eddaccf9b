"""Slash commands. Each changes the stored review and says what to answer; publishing does the talking."""

from collections.abc import Callable, Sequence
from itertools import islice

from bot.commands import accept, bench, build, cancel, tune
from bot.commands.conversation import Conversation, Refusal
from bot.commands.reading import Typed, commands_in
from bot.github.events import CommentPosted
from bot.reviews import Answer
from bot.trust import vouch
from bot.views.document import Block, Paragraph
from bot.views.markdown import render
from bot.views.replies import HELP
from workers.wording import code

COMMANDS: dict[str, Callable[[Conversation, str], Sequence[Block]]] = {
    "tune": tune.run,
    "bench": bench.run,
    "build": build.run,
    "cancel": cancel.run,
    "accept": accept.run,
    "help": lambda *_: HELP,
}
VOUCHING = ("tune", "bench", "build")
"""Asking for a run says that the commit may be run. Cancelling one, or asking for help, does not."""
MOST_IN_A_COMMENT = 5
MOST_ANSWERS_A_DAY = 100
"""For each person. Anyone can comment, and GitHub limits what the bot may write."""


def commands_of(event: CommentPosted) -> list[Typed]:
    return [] if event.author_type == "Bot" else list(islice(commands_in(event.body, COMMANDS), MOST_IN_A_COMMENT))


def obey(commands: Sequence[Typed], talk: Conversation) -> None:
    if any(answer.comment_id == talk.comment_id for answer in talk.review.answers):
        return
    if not talk.quotas.take("answers", talk.author, [str(talk.comment_id)], MOST_ANSWERS_A_DAY):
        return
    if any(typed.name in VOUCHING and not typed.misspelt for typed in commands) and talk.is_maintainer:
        vouch(talk.review, talk.said_at)
    blocks, obeyed = list[Block](), False
    for typed in commands:
        try:
            if typed.misspelt:
                raise Refusal(f"Did you mean {code(f'/{typed.name} {typed.rest}'.strip())}?")
            blocks += COMMANDS[typed.name](talk, typed.rest)
            obeyed = True
        except Refusal as refusal:
            blocks += [Paragraph(str(refusal)), *refusal.more]
    reaction = "+1" if obeyed else "confused"
    talk.review.answers.append(Answer(comment_id=talk.comment_id, reaction=reaction, text=render(blocks)))
