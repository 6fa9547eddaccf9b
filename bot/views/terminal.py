"""Documents in a terminal."""

from collections.abc import Iterable

from rich import box
from rich import table as rich_table
from rich.console import Console
from rich.segment import Segments
from rich.text import Text

from bot.views.document import Block, Code, Fold, Paragraph, Table, spans
from workers.core.wording import printable


def show(console: Console, blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Paragraph():
                parts = (
                    Text(block.icon),
                    _text(block.lead, "bold"),
                    _text(block.text),
                    *(Text(link.url) for link in block.links),
                )
                # Left to the terminal to wrap, so that a command or a file name can be copied whole.
                console.print(Text(" ").join(filter(None, parts)), end="\n\n", soft_wrap=True)
            case Code():
                console.out(*map(printable, block.text.splitlines()), sep="\n", end="\n\n", highlight=False)
            case Table():
                _show_table(console, block)
            case Fold():
                console.print(_text(block.title, "bold underline"), end="\n\n", soft_wrap=True)
                show(console, block.blocks)


def _show_table(console: Console, table: Table) -> None:
    """Where the labels do not fit beside the figures, each gets a line of its own, as in `df`."""

    def fits(grid: rich_table.Table) -> bool:
        return console.measure(grid, options=console.options.update_width(10_000)).maximum <= console.width

    whole, figures = _grid(table), _grid(table, has_labels=False)
    if not table.numeric or 0 in table.numeric or fits(whole) or not fits(figures):
        console.print(whole, "")
        return
    header, rule, *lines = console.render_lines(figures, pad=False, new_lines=True)
    console.print(Segments([*header, *rule]))
    for row, line in zip(table.rows, lines, strict=True):
        console.print(_text(row[0]), Segments(line))
    console.print()


def _grid(table: Table, *, has_labels: bool = True) -> rich_table.Table:
    grid = rich_table.Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=not has_labels)
    first = 0 if has_labels else 1
    for column, title in enumerate(table.header[first:], first):
        grid.add_column(_text(title), justify="right" if column in table.numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_text, row[first:]))
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text.assemble(*((part, "cyan" if is_code else "") for part, is_code in spans(printable(text))), style=style)
