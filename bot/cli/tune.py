"""`kernelwatch tune`"""

import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from bot.arguments import batch_sizes, precision, sizes
from bot.cli import common
from bot.errors import SetupError
from bot.views import tuning as view
from bot.views.document import Paragraph
from bot.views.terminal import show
from config_tables.families import name_as_typed
from config_tables.families.base import CannotRun, Workload
from config_tables.wishes import Unclear, Wish, workloads_for
from workers.report import Report
from workers.review import run_task
from workers.source.cards import Card, local_cards
from workers.source.naming import open_tree
from workers.source.tree import Change
from workers.task import Task, Workbench


def tune(
    tree: Annotated[str, typer.Argument(help=common.TREE)],
    out: Annotated[Path, typer.Option(help="The folder for the tables.", file_okay=False)],
    model: Annotated[
        str | None, typer.Option(help="A name such as GLM-4.6, a Hugging Face id, or a config.json.")
    ] = None,
    tp: Annotated[str | None, typer.Option(help="Over how many GPUs the model is split, such as 8 or 2,4,8.")] = None,
    ep: Annotated[bool, typer.Option("--ep", help="Spread whole experts over those GPUs.")] = False,
    dtype: Annotated[str | None, typer.Option(help="bf16, fp8, fp8-channel, fp8-block, int8 or int4.")] = None,
    table: Annotated[
        str | None, typer.Option(help="A table's name in place of a model, such as N=2112,K=7168.")
    ] = None,
    batch: Annotated[str | None, typer.Option(help="Search only at these batch sizes, such as 1,2,4.")] = None,
    repo: common.Repo = None,
    as_json: common.Json = False,
) -> None:
    """Tune a table on this machine's GPU. One GPU is enough for any split. Run it again to resume."""
    from bot.model_lookup import find_local_checkpoint

    cards = local_cards()
    device, splits = cards[0].device.key if cards else "none", common.read("--tp", tp, sizes) or ()
    if not model and not table:
        raise typer.BadParameter("Give --model with --tp, or --table.")
    wish = Wish(
        checkpoint=common.read("--model", model, find_local_checkpoint),
        tp=splits,
        ep=splits if ep else (),
        precision=common.read("--dtype", dtype, precision),
        table=common.read("--table", table, lambda text: name_as_typed(text, device)),
    )
    workloads = _workloads(wish)
    batches = common.read("--batch", batch, lambda text: batch_sizes(sizes(text), workloads)) or ()
    if not cards:
        raise SetupError("Tuning takes an NVIDIA GPU, and none is visible here.")
    out.mkdir(parents=True, exist_ok=True)

    models = (wish.checkpoint.model,) if wish.checkpoint else ()
    tasks = [
        Task(work="tune", device=device, workloads=(each,), models=models, batch_sizes=batches) for each in workloads
    ]
    report = Report.merged(_tune_each(tasks, tree, repo, cards[0], out))
    if as_json:
        print(report.model_dump_json())
    else:
        show(common.stdout, [Paragraph(entry.reason, lead="Not tuned.", icon="⚪") for entry in report.not_checked])
        for tuning in report.tunings:
            show(common.stdout, view.on_its_own(tuning, out / PurePosixPath(tuning.path).name))
    raise typer.Exit(0 if report.tunings else 2)


def _tune_each(tasks: list[Task], tree_name: str, repo: Path | None, card: Card, out: Path) -> Iterator[Report]:
    sandbox = common.optional_sandbox()
    with common.showing_progress() as progress:
        tree = open_tree(tree_name, repo, progress)
        for task in tasks:
            yield (report := run_task(task, Change(tree, tree), Workbench(sandbox, card, progress)))
            for tuning in report.tunings:
                (out / PurePosixPath(tuning.path).name).write_text(tuning.text)


def _workloads(wish: Wish) -> list[Workload]:
    try:
        return workloads_for(wish)
    except Unclear as unclear:
        remedies = [shlex.join(_flags_added(wish, reading)) for reading in unclear.readings]
        raise SetupError("\n  ".join([f"{unclear}{' Add one of:' if remedies else ''}", *remedies])) from None
    except CannotRun as error:
        raise SetupError(str(error)) from None


def _flags_added(wish: Wish, reading: Wish) -> Iterator[str]:
    if reading.checkpoint and not wish.checkpoint:
        yield from ("--model", reading.checkpoint.model.name)
    if reading.tp != wish.tp:
        yield from ("--tp", ",".join(map(str, reading.tp)))
    if reading.precision and not wish.precision:
        yield from ("--dtype", reading.precision)
