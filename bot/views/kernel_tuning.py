"""A tuned kernel as a document, and the kernels that tuning would help most."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from bot.views.document import Block, Code, Fold, Link, Paragraph, Table
from bot.views.tuning import apply_command, change_of
from config_tables.families.table import Config
from workers.core.wording import code, counted, listed
from workers.measure.replay.resolution import NOISE_US
from workers.tuning.results import KernelTuning, Saving

METHOD = (
    "Each time is for the Triton launches of one call, with a cold L2 cache. It is not serving speed. "
    f"A change under 1%, or under {NOISE_US} µs for each launch, is ignored."
)
ROUNDING = "Its output is rounded differently, so do not use it where results must not depend on the batch."
CUT_SHORT = "The search stopped at its time limit. To continue it, tune this kernel again."


def headline(tuning: KernelTuning) -> Paragraph:
    cases = [case for each in tuning.ranges for case in each.cases]
    more = f" {CUT_SHORT}" if tuning.is_cut_short else ""
    if not (timed := [(case.row.over_base.ratio, case.label) for case in cases if case.row.over_base]):
        text = f"{_tried(tuning)} No config was clearly faster in one case without being slower in another.{more}"
        return Paragraph(text, lead=f"{tuning.title}: today's settings are the best that were found.", icon="✅")
    ratio, label = min(timed)
    output = ROUNDING if tuning.rounds_differently else "It gives exactly the same output."
    text = f"At best it takes {ratio:.2f}× the time, for {label}. No case is slower. {output}"
    if tuning.patch:
        return Paragraph(text + more, lead=f"{tuning.title}: a patch is ready.", icon="🚀")
    settings = " ".join(f"{each.when}: {_settings(each.config)}." for each in tuning.ranges)
    advice = f"No safe patch can be written. Set these near {code(f'{tuning.path}:{tuning.line}')}, for this GPU only."
    lead = f"{tuning.title}: other settings are faster."
    return Paragraph(f"{text} {advice} {settings}{more}", lead=lead, icon="🚀")


def how_to_apply(tuning: KernelTuning, url: str) -> Iterator[Block]:
    if tuning.patch:
        yield apply_command(url, tuning.kernel)
        yield Paragraph(links=[Link("Download the patch", url)])


def evidence(tuning: KernelTuning) -> Iterator[Fold]:
    if tuning.ranges:
        yield Fold(f"Tuned times for {tuning.title}", list(_times(tuning)))
    if tuning.patch:
        yield Fold(f"The patch for {tuning.title}", [Code(tuning.patch, "diff")])


def on_its_own(tuning: KernelTuning, file: Path) -> Iterator[Block]:
    yield headline(tuning)
    yield from _times(tuning) if tuning.ranges else ()
    if tuning.patch:
        command = code(f"git apply {shlex.quote(str(file.resolve()))}", 4096)
        yield Paragraph(f"To use it, run {command} in the top folder of vLLM's checkout.")


def savings(ranked: Sequence[Saving]) -> Fold:
    rows = [
        [code(each.kernel, 80), each.step, f"{each.before_us:,.0f}", f"{each.saved_us:,.0f}", _settings(each.config)]
        for each in ranked
    ]
    footer = (
        "The times are for one step of a two-layer model. Only warps and stages were tried. "
        f"To try tiles too and get a patch, run {code(f'kernelwatch tune --kernel {ranked[0].kernel} --out DIR')}."
    )
    table = Table(["Kernel", "Step", "Today, µs", "Saved, µs", "With"], rows, numeric=[2, 3])
    return Fold("What tuning each kernel would save", [table, Paragraph(footer)])


def _times(tuning: KernelTuning) -> Iterator[Paragraph | Table]:
    for each in tuning.ranges:
        yield Paragraph(f"{each.when}: {_settings(each.config)}.")
        rows = [
            [case.label, *(f"{geometric_mean(us):.1f}" for us in (row.base_us, row.tuned_us)), change_of(row.over_base)]
            for case in each.cases
            for row in [case.row]
        ]
        yield Table(["Case", "Before, µs", "Tuned, µs", "Change"], rows, numeric=[1, 2, 3])
    if kept := tuning.cases - sum(len(each.cases) for each in tuning.ranges):
        yield Paragraph(f"All other calls keep today's settings. That includes {counted(kept, 'recorded case')}.")
    yield Paragraph(
        f"{_tried(tuning)} The best were checked on {counted(tuning.cases, 'recorded case')}. "
        f"Other sizes were not timed. The job took {tuning.seconds:.0f} s. {tuning.conditions}. {METHOD}"
    )


def _tried(tuning: KernelTuning) -> str:
    tried = f"Tuning tried {counted(tuning.configs_tried, 'config')} of {listed(map(code, tuning.settings))}."
    failed = f"Of those, {tuning.configs_failed} gave a wrong output, did not launch or took too long to compile."
    return f"{tried} {failed}" if tuning.configs_failed else tried


def _settings(config: Config) -> str:
    return listed(code(f"{name}={value}") for name, value in config.items())
