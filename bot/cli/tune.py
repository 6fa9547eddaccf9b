"""`kernelwatch tune`"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Annotated, NoReturn

import typer

from bot.cli import common
from bot.cli.plan import MODEL, TP, Dtype, Ep, asking_for_flags
from bot.commands.values import batch_sizes, precision, sizes
from bot.service.errors import SetupError
from bot.views import kernel_tuning, plans
from bot.views import tuning as view
from bot.views.document import Block
from bot.views.report import notices
from bot.views.terminal import show
from config_tables.families import name_as_typed
from config_tables.families.base import Workload
from config_tables.families.moe import MoeWorkload
from config_tables.hardware.gpus import device_for
from config_tables.specs.tune import TuneSpec, deployments_for, workloads_for
from workers.core.progress import Progress
from workers.core.report import Report
from workers.measure.disturbances import monitored
from workers.measure.sides import Sides, sides_of
from workers.registry import run_task
from workers.repo.naming import open_tree
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.gpus import local_gpus
from workers.tuning.results import KERNEL_TUNINGS, PLANNED, TUNINGS
from workers.tuning.tasks import TuneKernelTask, TuneTask

NO_GPU = "Tuning needs an NVIDIA GPU, and none is visible on this machine."
EXAMPLE_GPU = "NVIDIA_H200"


def tune(
    out: Annotated[Path, typer.Option(help="Write the tables or the patch into this folder.", file_okay=False)],
    tree: common.Tree = None,
    model: Annotated[str | None, typer.Option(help=MODEL)] = None,
    tp: Annotated[str | None, typer.Option(help=TP)] = None,
    ep: Ep = False,
    dtype: Dtype = None,
    table: Annotated[str | None, typer.Option(help="Only this table, such as N=2112,K=7168.")] = None,
    kernel: Annotated[str | None, typer.Option(help="Any Triton kernel's name, instead of a model.")] = None,
    batch: Annotated[str | None, typer.Option(help="Search only at these batch sizes, such as 1,2,4.")] = None,
    repo: common.Repo = None,
    as_json: common.Json = False,
) -> None:
    """Tune all of a model's tables, one table or a kernel on this machine's GPU.

    One GPU is enough for any --tp. Run it again to resume.
    """
    from bot.commands.model_lookup import find_local_checkpoint
    from workers.tuning.planning.planner import plan
    from workers.tuning.session import workloads_in

    if kernel is not None:
        if model or table or tp or ep or dtype or batch:
            raise typer.BadParameter("--kernel takes none of --model, --table, --tp, --ep, --dtype and --batch.")
        _tune_kernel(kernel, tree, repo, out, as_json=as_json)
    gpu, splits = next(iter(local_gpus()), None), common.read("--tp", tp, sizes) or ()
    device = gpu.device if gpu else device_for(EXAMPLE_GPU)
    if not model and not table:
        raise typer.BadParameter("Give --model with --tp, or --table, or --kernel.")
    spec = TuneSpec(
        checkpoint=common.read("--model", model, find_local_checkpoint),
        tp=splits,
        ep=splits if ep else (),
        precision=common.read("--dtype", dtype, precision),
        table=common.read("--table", table, lambda text: name_as_typed(text, device.key)),
    )
    with asking_for_flags(spec):
        deployments, workloads = (deployments_for(spec), []) if spec.is_deployment else ([], workloads_for(spec))
    batches = common.read("--batch", batch, lambda text: batch_sizes(sizes(text), workloads)) or ()
    if not gpu and not deployments:
        raise SetupError(NO_GPU)

    sandbox, report = common.optional_sandbox(), Report()
    with common.showing_progress() as progress, ExitStack() as running:
        whole, context = open_tree(tree, repo, progress), RunContext(sandbox, gpu, progress)
        if gpu:  # its probe imports torch while the plan is made
            sides = running.enter_context(sides_of(Change(whole, whole), TuneTask(device=device.key), context))
        if deployments:
            report = plan(whole, deployments, device, context)
        planned = list(plans.plan(report, list(map(str, deployments)), device.key))
        if gpu:
            show(common.stderr, planned)
            workloads = workloads or workloads_in(report[PLANNED])
            task = _task(spec, workloads, batches, device.key)
            tuned = monitored([gpu], lambda: Report.merged(_tune_tables(sides, task, report, progress, out)))
    if not gpu:
        _print(report, planned, as_json=as_json)
        raise SetupError(f"{NO_GPU} This plan is for an example GPU. For another, run `kernelwatch plan` with --gpu.")
    _print(Report.merged([tuned, report]), _result(tuned, report, out), as_json=as_json)
    raise typer.Exit(0 if tuned[TUNINGS] else 2)


def _task(spec: TuneSpec, workloads: Sequence[Workload], batches: tuple[int, ...], device: str) -> TuneTask:
    named = (each.shard.model for each in workloads if spec.checkpoint and isinstance(each, MoeWorkload))
    return TuneTask(device=device, workloads=workloads, models=tuple(dict.fromkeys(named)), batch_sizes=batches)


def _tune_tables(sides: Sides, task: TuneTask, plan: Report, progress: Progress, out: Path) -> Iterator[Report]:
    """Each table is written as soon as it is ready."""
    from workers.tuning.session import tune_each

    out.mkdir(parents=True, exist_ok=True)
    tree = sides.change.head
    yield Report(base=tree.label, head=tree.label, notices=tree.notices)
    for report in tune_each(sides, task, progress, plan[PLANNED]):
        for tuning in report[TUNINGS]:
            (out / PurePosixPath(tuning.path).name).write_text(tuning.text)
        yield report


def _result(report: Report, plan: Report, out: Path) -> Iterator[Block]:
    yield from notices(report.notices)
    for tuning in report[TUNINGS]:
        is_detailed = tuning.is_better or not report[TUNINGS][1:]
        yield from view.on_its_own(tuning) if is_detailed else [view.headline(tuning, in_pull=False)]
    yield from view.not_tuned(report)
    if report[TUNINGS]:
        yield from plans.how_to_use(report[TUNINGS], plan[PLANNED], out.resolve())


def _tune_kernel(name: str, tree_name: str | None, repo: Path | None, out: Path, *, as_json: bool) -> NoReturn:
    if not (gpus := local_gpus()):
        raise SetupError(NO_GPU)
    out.mkdir(parents=True, exist_ok=True)
    task, sandbox = TuneKernelTask(device=gpus[0].device.key, kernel=name), common.optional_sandbox()
    with common.showing_progress() as progress:
        tree = open_tree(tree_name, repo, progress)
        report = run_task(task, Change(tree, tree), RunContext(sandbox, gpus[0], progress))
    blocks: list[Block] = [*notices(report.notices), *view.not_tuned(report)]
    for tuning in report[KERNEL_TUNINGS]:
        blocks += kernel_tuning.on_its_own(tuning, file := out / f"{tuning.kernel}.patch")
        if tuning.patch:
            file.write_bytes(tuning.patch.encode())
    _print(report, blocks, as_json=as_json)
    raise typer.Exit(0 if report[KERNEL_TUNINGS] else 2)


def _print(report: Report, blocks: Iterable[Block], *, as_json: bool) -> None:
    if as_json:
        print(report.model_dump_json())
    else:
        show(common.stdout, blocks)
