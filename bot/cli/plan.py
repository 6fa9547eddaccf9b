"""`kernelwatch plan`"""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated

import typer

from bot.cli import common
from bot.commands.values import devices_called, precision, sizes
from bot.service.errors import SetupError
from bot.views import plans as view
from bot.views.terminal import show
from config_tables.families.base import CannotRun
from config_tables.hardware.gpus import Device, device_for, unknown_gpu
from config_tables.specs.tune import AmbiguousSpec, TuneSpec, deployments_for
from workers.core.errors import CannotCheck
from workers.core.report import Report
from workers.repo.naming import open_tree
from workers.runtime.context import RunContext

MODEL = "A name such as GLM-4.6-FP8, a Hugging Face id, or a checkpoint's folder or config.json."
TP = "The tensor parallel size, such as 8 or 2,4,8."
Ep = Annotated[bool, typer.Option("--ep", help="Use expert parallelism over those GPUs.")]
Dtype = Annotated[str | None, typer.Option(help="bf16, fp8, fp8-channel, fp8-block, int8 or int4.")]


def plan(
    model: Annotated[str, typer.Option(help=MODEL)],
    tp: Annotated[str, typer.Option(help=TP)],
    gpu: Annotated[str, typer.Option(help="The GPU that serves it, such as H200 or MI300X.")],
    tree: common.Tree = None,
    ep: Ep = False,
    dtype: Dtype = None,
    repo: common.Repo = None,
    as_json: common.Json = False,
) -> None:
    """List the tuned tables that a deployment looks for, and which of them the tree has. It needs no GPU."""
    from bot.commands.model_lookup import find_local_checkpoint
    from workers.tuning.planning import planner

    device, splits = common.read("--gpu", gpu, _device), common.read("--tp", tp, sizes) or ()
    assert device
    spec = TuneSpec(tp=splits, ep=splits if ep else (), precision=common.read("--dtype", dtype, precision))
    try:
        spec = _in_original_format(replace(spec, checkpoint=find_local_checkpoint(model)))
        with asking_for_flags(spec):
            deployments = deployments_for(spec)
        sandbox = common.optional_sandbox()
        with common.showing_progress() as progress:
            whole = open_tree(tree, repo, progress)
            report = planner.plan(whole, deployments, device, RunContext(sandbox, progress=progress))
    except (ValueError, SetupError, CannotCheck) as refusal:
        if as_json:
            _print_json(Report.skipping(planner.CHECK, str(refusal)))
        raise SetupError(str(refusal)) from None
    if as_json:
        _print_json(report)
    else:
        show(common.stdout, view.plan(report, list(map(str, deployments)), device.key))


@contextmanager
def asking_for_flags(spec: TuneSpec) -> Iterator[None]:
    try:
        yield
    except AmbiguousSpec as ambiguous:
        remedies = [shlex.join(_flags_added(spec, reading)) for reading in ambiguous.choices]
        raise SetupError("\n  ".join([f"{ambiguous}{' Add one of:' if remedies else ''}", *remedies])) from None
    except CannotRun as error:
        raise SetupError(str(error)) from None


def _flags_added(spec: TuneSpec, reading: TuneSpec) -> Iterator[str]:
    if reading.checkpoint and not spec.checkpoint:
        yield from ("--model", reading.checkpoint.name)
    if reading.tp != spec.tp:
        yield from ("--tp", ",".join(map(str, reading.tp)))
    if reading.precision and not spec.precision:
        yield from ("--dtype", reading.precision)


def _in_original_format(spec: TuneSpec) -> TuneSpec:
    """A plan costs little and names its dtype, so a bare name needs no question."""
    if spec.precision or not spec.checkpoint or spec.checkpoint.formats:
        return spec
    usual = spec.checkpoint.model.dtypes if spec.checkpoint.model else ("bf16",)
    return replace(spec, checkpoint=spec.checkpoint.converted_to(usual[0])) if usual else spec


def _device(text: str) -> Device:
    if not (keys := devices_called(text)):
        raise ValueError(f"{unknown_gpu(text)} Give a name such as H200, because each table is for one GPU by name.")
    return device_for(keys[0])


def _print_json(report: Report) -> None:
    print(json.dumps(report.model_dump(mode="json", include={"format", "head", "notices", "not_checked", "tables"})))
