"""Finds the commands in a comment."""

from markdown_it import MarkdownIt


def command_lines(body: str) -> list[list[str]]:
    """The words of each line that begins with a slash, outside quotes, lists, code and HTML."""
    tokens = MarkdownIt().parse(body)
    paragraphs = [token.content for token in tokens if token.type == "inline" and token.level == 1]
    lines = (line.lower().split() for paragraph in paragraphs for line in paragraph.splitlines())
    return [words for words in lines if words and words[0].startswith("/")]
