"""What `review` and `audit` share: running tasks here, and printing their report."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Annotated, NoReturn

import typer

from bot.cli import common
from bot.views import report as view
from bot.views.document import Block
from bot.views.terminal import show
from config_tables.gpus import short_name
from workers.report import CHECKS, CannotCheck, Check, Report
from workers.review import run_task
from workers.source.cards import local_cards
from workers.source.sandbox import Sandbox
from workers.source.tree import Change
from workers.task import Progress, Task, Workbench
from workers.wording import listed

# A build takes minutes, and has a command of its own.
REVIEWED = [check for check in CHECKS if check != "build"]
Only = Annotated[str, typer.Option(help=f"The checks to run, of {', '.join(REVIEWED)}.")]


def checks(only: str) -> list[Check]:
    words = set(only.lower().replace(",", " ").split())
    if not words or not words <= set(REVIEWED):
        raise typer.BadParameter(f"The checks are {', '.join(REVIEWED)}.", param_hint="--only")
    return [check for check in CHECKS if check in words]


def run(tasks: Sequence[Task], change: Change, sandbox: Sandbox, progress: Progress) -> Report:
    cards = {card.device.key: card for card in reversed(local_cards())} if any(task.gpu for task in tasks) else {}
    reports = [Report(base=change.base.label, head=change.head.label, conflict=change.conflict)]
    for task in tasks:
        if not task.gpu or task.gpu in cards:
            reports.append(run_task(task, change, Workbench(sandbox, cards.get(task.gpu or ""), progress)))
    if missing := [short_name(task.gpu) for task in tasks if task.gpu and task.gpu not in cards]:
        reports.append(
            Report.skipping("benchmark", f"The tables for {listed(missing)} need a card that this machine lacks.")
        )
    return Report.merged(reports)


def nothing_checked(asked: Sequence[Check], reason: CannotCheck, *, as_json: bool) -> Report:
    """A script gets its JSON whatever happens. A person gets only the reason."""
    if not as_json:
        raise reason
    return Report.merged(Report.skipping(check, str(reason)) for check in asked)


def command(*words: str | None, **options: object) -> str:
    """The command line that repeats this run."""
    flags = ([f"--{name}"] if value is True else [f"--{name}", str(value)] for name, value in options.items() if value)
    return shlex.join(["kernelwatch", *filter(None, words), *(word for flag in flags for word in flag)])


def finish(report: Report, repeating: str, branch: str = "", *, as_json: bool, more: Iterable[Block] = ()) -> NoReturn:
    if as_json:
        print(report.model_dump_json())
    else:
        show(common.stdout, [*view.whole(report, repeating, branch), *more])
    raise typer.Exit(1 if report.count("error") else 2 if report.not_checked and not report.checked else 0)
