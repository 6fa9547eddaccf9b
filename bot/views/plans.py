"""A plan as a document: the tables that a deployment looks for, and how to make vLLM use tuned ones."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from bot.views.document import Block, Code, Paragraph
from config_tables.families import family_of
from config_tables.hardware.gpus import short_name
from workers.core.report import Report
from workers.core.wording import code, counted, listed, tree_name
from workers.tuning.results import BAD_SPLIT, PLANNED, PlannedTable, Tuning

VARIABLE = "VLLM_TUNED_CONFIG_FOLDER"


def plan(report: Report, deployments: Sequence[str], device: str) -> Iterator[Block]:
    gaps = [entry for entry in report.not_checked if entry.check != BAD_SPLIT]
    for deployment in deployments:
        tables = [table for table in report[PLANNED] if table.deployment == deployment]
        subject, present = f"{deployment} on {short_name(device)}", sum(table.present for table in tables)
        if tables:
            lead = f"{subject} looks for {'at least ' * bool(gaps)}{counted(len(tables), 'table')}."
            yield Paragraph(f"vLLM at {tree_name(report.head)} has {present or 'none'} of them.", lead=lead)
            yield from _by_family(tables)
        elif report.not_checked:
            yield Paragraph(lead=f"No table was found for {subject}.")
        else:
            yield Paragraph(lead=f"{subject} looks for no table.")
    yield from map(Paragraph, report.notices)
    yield from (Paragraph(entry.reason, lead="The list may be incomplete.", icon="⚪") for entry in gaps)
    for entry in (each for each in report.not_checked if each not in gaps):
        yield Paragraph(entry.reason, lead="vLLM is unlikely to start with this split.", icon="⚠️")


def how_to_use(tunings: Sequence[Tuning], planned: Sequence[PlannedTable], folder: Path) -> Iterator[Block]:
    """For tables that were all written into this folder."""
    yield Paragraph(lead=f"Wrote {counted(len(tunings), 'table')} into {code(folder, 4096)}.")
    if readers := dict.fromkeys(_title(each.path) for each in tunings if each.reads_own_folder):
        yield Paragraph(f"To use the {listed(readers)} tables, set this before you start vLLM:")
        yield Code(f"export {VARIABLE}={shlex.quote(str(folder))}", "sh")
    others = defaultdict(list)
    for path in (PurePosixPath(each.path) for each in tunings if not each.reads_own_folder):
        others[path.parent].append(path.name)
    for home, names in others.items():
        yield Paragraph(
            f"This vLLM does not read {_title(f'{home}/{names[0]}')} tables from {code(VARIABLE)}. "
            "Copy them into its package. Run this in the environment that serves the model:"
        )
        files = " ".join(shlex.quote(str(folder / name)) for name in names)
        package = "import importlib.util as u; print(u.find_spec('vllm').submodule_search_locations[0])"
        yield Code(f'cp {files} "$(python -c "{package}")/{home.relative_to("vllm")}"', "sh")
    paths = {each.path for each in tunings}
    ignored = (each for each in planned if each.path in paths and each.preferred_backends and each.triton_option)
    if options := " ".join(dict.fromkeys(each.triton_option for each in ignored)):
        yield Paragraph(
            f"vLLM may choose other backends, which read no tables. To use Triton, start vLLM with {code(options)}. "
            "Compare the speed with and without that, because the other backends were not timed."
        )


def _by_family(tables: Sequence[PlannedTable]) -> Iterator[Block]:
    groups = defaultdict(list)
    for table in tables:
        groups[_title(table.path), _backends(table), table.reads_own_folder].append(table)
    for (title, backends, reads_own_folder), group in groups.items():
        folder = "" if reads_own_folder else f"vLLM does not read them from {code(VARIABLE)}."
        yield Paragraph(f"{backends} {folder}".strip(), lead=f"{title[0].upper()}{title[1:]} tables.")
        yield Code("\n".join(map(_line, group)))


def _line(table: PlannedTable) -> str:
    layers = listed(dict.fromkeys(name.removeprefix("mlp.").removeprefix("self_attn.") for name in table.layers), 3)
    notes = f"{layers}{'' if table.workload else '; kernelwatch does not tune it'}"
    return f"{'present' if table.present else 'missing'}  {PurePosixPath(table.path).name}  ({notes})"


def _backends(table: PlannedTable) -> str:
    if table.preferred_backends is None:
        return "kernelwatch did not check whether vLLM prefers another backend to Triton."
    if not table.preferred_backends:
        return "vLLM tries the Triton backend first here."
    ahead = listed(map(code, table.preferred_backends))
    remedy = table.triton_option and f" To choose it, start vLLM with {code(table.triton_option)}."
    return f"vLLM tries {ahead} before Triton. Only Triton reads these tables.{remedy}"


def _title(path: str) -> str:
    return family.TITLE if (family := family_of(path)) else "other"
