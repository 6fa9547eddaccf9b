"""`/cancel`: stops one's own tuning. A maintainer stops all of it."""

from bot.commands.conversation import Conversation, Refusal
from bot.tunes import states_of
from bot.views.document import Block, Paragraph
from workers.wording import counted


def run(talk: Conversation, _: str) -> list[Block]:
    unfinished = [state for state in states_of(talk.review, talk.jobs) if not state.is_finished]
    if not unfinished:
        raise Refusal("Nothing is being tuned here.")
    chosen = [state for state in unfinished if state.request.author == talk.author or talk.is_maintainer]
    if not chosen:
        raise Refusal("Only the person who asked, or someone with write access, may cancel a run.")
    for state in chosen:
        state.request.is_cancelled = True
    return [Paragraph(f"Cancelled the tuning of {counted(sum(state.tables_left for state in chosen), 'table')}.")]
