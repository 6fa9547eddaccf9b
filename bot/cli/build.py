"""`kernelwatch build`"""

from typing import Annotated

import typer

from bot.arguments import arch_list
from bot.cli import common, reporting
from config_tables.cuda import Toolkit
from workers.building.toolchain import local_compilers
from workers.report import CannotCheck
from workers.review import run_task
from workers.source.cards import local_cards
from workers.source.naming import open_change
from workers.task import Task, Workbench


def build(
    base: Annotated[str, typer.Argument(help=common.TREE)],
    head: Annotated[str, typer.Argument(help="The head, named like the base.")],
    repo: common.Repo = None,
    archs: Annotated[
        str | None, typer.Option(help="A TORCH_CUDA_ARCH_LIST, in place of the nearest release's.")
    ] = None,
    cuda: Annotated[str | None, typer.Option(help="Which of this machine's toolkits, such as 12.8.")] = None,
    as_json: common.Json = False,
) -> None:
    """Compile the files whose text or flags differ, with this machine's nvcc, and look for undefined symbols."""
    version = common.read("--cuda", cuda, lambda text: str(Toolkit.parse(text)))
    task = Task(work="build", cuda=version, archs=common.read("--archs", archs, arch_list))
    nvcc = next((each for each in local_compilers() if version in (None, str(each.toolkit))), None)
    with common.showing_progress() as progress:
        bench = Workbench(common.optional_sandbox(), next(iter(local_cards()), None), progress, nvcc)
        try:
            report = run_task(task, open_change(base, head, repo, progress), bench)
        except CannotCheck as reason:
            report = reporting.nothing_checked(["build"], reason, as_json=as_json)
    reporting.finish(report, reporting.command("build", base, head, repo=repo, archs=archs, cuda=cuda), as_json=as_json)
