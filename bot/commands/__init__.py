"""Slash commands in a pull request's comments."""

from bot.commands.reading import command_lines
from bot.github.api import PullApi
from bot.github.events import CommentPosted
from bot.views.replies import HELP


def answer(event: CommentPosted, api: PullApi) -> None:
    if event.author_type == "Bot" or not any(words[0] == "/kernelwatch" for words in command_lines(event.body)):
        return
    marker = f"<!-- kernelwatch reply {event.comment_id} -->"
    if not api.find_comment(marker):
        api.post_comment(f"{marker}\n{HELP}")
