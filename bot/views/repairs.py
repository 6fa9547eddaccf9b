"""What a patch from an audit repairs, and what it leaves to a maintainer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.views.document import Block, Code, Paragraph
from workers.checks.tables.repairs.results import Repair
from workers.core.wording import code, counted, short_paths


def summary(repairs: Sequence[Repair]) -> Iterator[Block]:
    names, choices = short_paths(each.path for each in repairs), defaultdict(list)
    if patched := [each for each in repairs if each.patch]:
        advice = "Apply it with `git apply`, in the top folder of the checkout."
        yield Paragraph(advice, lead=f"The patch repairs {counted(len(patched), 'table')}.")
        yield from (Paragraph(f"{code(names[each.path])}: {each.summary}", icon="✅") for each in patched)
    else:
        yield Paragraph(lead="There is no patch, because no table has a fault with one right repair.")
    for each in repairs:
        if not each.patch:
            choices[each.summary].append(names[each.path])
    for choice, files in choices.items():
        yield Paragraph(choice, lead=f"Decide about {counted(len(files), 'table')}.", icon="⚠️")
        yield Code("\n".join(files))
