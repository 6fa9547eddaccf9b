"""`kernelwatch tune`"""

import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from bot.cli import common
from bot.commands.values import batch_sizes, precision, sizes
from bot.service.errors import SetupError
from bot.views import tuning as view
from bot.views.report import notices
from bot.views.terminal import show
from config_tables.families import name_as_typed
from config_tables.families.base import CannotRun, Workload
from config_tables.specs.tune import AmbiguousSpec, TuneSpec, workloads_for
from workers.core.report import Report
from workers.registry import run_task
from workers.repo.naming import open_tree
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.gpus import LocalGpu, local_gpus
from workers.tuning.results import TUNINGS
from workers.tuning.tasks import TuneTask


def tune(
    out: Annotated[Path, typer.Option(help="Write the tables into this folder.", file_okay=False)],
    tree: common.Tree = None,
    model: Annotated[
        str | None, typer.Option(help="A name such as GLM-4.6, a Hugging Face id, or a config.json.")
    ] = None,
    tp: Annotated[str | None, typer.Option(help="The tensor parallel size, such as 8 or 2,4,8.")] = None,
    ep: Annotated[bool, typer.Option("--ep", help="Use expert parallelism over those GPUs.")] = False,
    dtype: Annotated[str | None, typer.Option(help="bf16, fp8, fp8-channel, fp8-block, int8 or int4.")] = None,
    table: Annotated[str | None, typer.Option(help="A table's name instead of a model: N=2112,K=7168.")] = None,
    batch: Annotated[str | None, typer.Option(help="Search only at these batch sizes, such as 1,2,4.")] = None,
    repo: common.Repo = None,
    as_json: common.Json = False,
) -> None:
    """Tune a table on this machine's GPU. One GPU is enough for any --tp. Run it again to resume."""
    from bot.commands.model_lookup import find_local_checkpoint

    gpus = local_gpus()
    device, splits = gpus[0].device.key if gpus else "none", common.read("--tp", tp, sizes) or ()
    if not model and not table:
        raise typer.BadParameter("Give --model with --tp, or --table.")
    spec = TuneSpec(
        checkpoint=common.read("--model", model, find_local_checkpoint),
        tp=splits,
        ep=splits if ep else (),
        precision=common.read("--dtype", dtype, precision),
        table=common.read("--table", table, lambda text: name_as_typed(text, device)),
    )
    workloads = _workloads(spec)
    batches = common.read("--batch", batch, lambda text: batch_sizes(sizes(text), workloads)) or ()
    if not gpus:
        raise SetupError("Tuning needs an NVIDIA GPU, and none is visible on this machine.")
    out.mkdir(parents=True, exist_ok=True)

    models = (spec.checkpoint.model,) if spec.checkpoint else ()
    tasks = [TuneTask(device=device, workloads=(each,), models=models, batch_sizes=batches) for each in workloads]
    report = Report.merged(_tune_each(tasks, tree, repo, gpus[0], out))
    if as_json:
        print(report.model_dump_json())
    else:
        show(common.stdout, [*notices(report.notices), *view.not_tuned(report)])
        for tuning in report[TUNINGS]:
            show(common.stdout, view.on_its_own(tuning, out / PurePosixPath(tuning.path).name))
    raise typer.Exit(0 if report[TUNINGS] else 2)


def _tune_each(
    tasks: list[TuneTask], tree_name: str | None, repo: Path | None, gpu: LocalGpu, out: Path
) -> Iterator[Report]:
    sandbox = common.optional_sandbox()
    with common.showing_progress() as progress:
        tree = open_tree(tree_name, repo, progress)
        for task in tasks:
            yield (report := run_task(task, Change(tree, tree), RunContext(sandbox, gpu, progress)))
            for tuning in report[TUNINGS]:
                (out / PurePosixPath(tuning.path).name).write_text(tuning.text)


def _workloads(spec: TuneSpec) -> list[Workload]:
    try:
        return workloads_for(spec)
    except AmbiguousSpec as ambiguous:
        remedies = [shlex.join(_flags_added(spec, reading)) for reading in ambiguous.choices]
        raise SetupError("\n  ".join([f"{ambiguous}{' Add one of:' if remedies else ''}", *remedies])) from None
    except CannotRun as error:
        raise SetupError(str(error)) from None


def _flags_added(spec: TuneSpec, reading: TuneSpec) -> Iterator[str]:
    if reading.checkpoint and not spec.checkpoint:
        yield from ("--model", reading.checkpoint.model.name)
    if reading.tp != spec.tp:
        yield from ("--tp", ",".join(map(str, reading.tp)))
    if reading.precision and not spec.precision:
        yield from ("--dtype", reading.precision)
