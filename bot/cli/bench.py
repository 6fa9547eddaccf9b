"""`kernelwatch bench`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from bot.cli import common, reporting
from bot.cli.profile import sound_profile
from bot.errors import SetupError
from workers.report import CannotCheck, Report
from workers.review import run_task
from workers.source.cards import Card, local_cards
from workers.source.naming import open_change
from workers.task import Task, Workbench
from workers.wording import counted

SETTINGS = {"ignore_unknown_options": True}
"""`--model NAME` is one more way to write `model=NAME`."""
WORDS = (
    "As after /bench: kernels (the default); linear or moe with model=NAME and perhaps dtype=; "
    "or model=ORG/NAME for a whole model, with any of tp=, eval=gsm8k and VLLM_…=."
)


def bench(
    base: Annotated[str, typer.Argument(help=common.TREE)],
    head: Annotated[str, typer.Argument(help="The head, named like the base.")],
    words: Annotated[list[str] | None, typer.Argument(help=WORDS)] = None,
    profile: Annotated[
        Path | None, typer.Option(help="A .muh file whose model, settings and variables to run with.", dir_okay=False)
    ] = None,
    saved: Annotated[
        bool, typer.Option("--saved", help="BASE and HEAD are folders of results from vllm bench and lm_eval.")
    ] = False,
    python: Annotated[
        Path | None, typer.Option(help="A Python that has vLLM installed, for its packages and compiled code.")
    ] = None,
    repo: common.Repo = None,
    as_json: common.Json = False,
) -> None:
    """Check and time the head's own kernels, layers or whole model against the base's, on this machine."""
    words = [*(words or []), *([f"profile={profile}"] if profile else [])]
    if flag := next((name for name in (base, head) if name.startswith("-")), None):
        raise typer.BadParameter(f"{flag} is no option that can stand before BASE and HEAD.")
    if saved and (words or python or repo):
        raise typer.BadParameter("--saved takes the two folders, and nothing more.")
    if python:
        os.environ["KERNELWATCH_VLLM_PYTHON"] = str(python)
    try:
        report = _compare_saved(base, head) if saved else _measure(base, head, words, repo)
    except CannotCheck as reason:
        report = reporting.nothing_checked(["benchmark"], reason, as_json=as_json)
    repeating = reporting.command("bench", base, head, *words, saved=saved, python=python, repo=repo)
    reporting.finish(report, repeating, as_json=as_json)


def _compare_saved(base: str, head: str) -> Report:
    from workers.serving.saved import compare_saved

    return compare_saved(Path(base), Path(head))


def _measure(base: str, head: str, typed: list[str], repo: Path | None) -> Report:
    task, gpu = _task(typed)
    first, *more = cards if (cards := _cards(gpu, task)) else [None]
    task = task.model_copy(update={"device": first.device.key if first else None})
    with common.showing_progress() as progress:
        workbench = Workbench(common.optional_sandbox(), first, progress, more_cards=tuple(filter(None, more)))
        return run_task(task, open_change(base, head, repo, progress), workbench)


def _task(typed: list[str]) -> tuple[Task, str]:
    from bot.commands.bench_profile import with_profile
    from bot.commands.bench_syntax import words_in
    from bot.commands.bench_tasks import task_for
    from bot.commands.tune_syntax import Mistake

    try:
        if "profile" in (words := words_in(typed)).options:
            if not (file := Path(words.options["profile"])).is_file():
                raise Mistake(f"There is no file `{file}`. Here a profile goes by its path.")
            words, remark = with_profile(words, sound_profile(file), None)
            if remark:
                common.complain(remark)
        return task_for(words, None), words.gpu
    except Mistake as mistake:
        raise SetupError(f"{mistake}{f' Did you mean `{mistake.right}`?' if mistake.right else ''}") from None


def _cards(gpu: str, task: Task) -> list[Card]:
    """None at all where the user's own vLLM may be built for the CPU."""
    from bot.arguments import devices_called

    cards = local_cards()
    if gpu and not (devices := devices_called(gpu, [card.device.key for card in cards])):
        raise SetupError(f"`{gpu}` is no option, and no GPU that kernelwatch knows.")
    cards = [card for card in cards if card.device.key in devices] if gpu else cards
    cards = [card for card in cards if card.device == cards[0].device][: task.gpu_count]
    on_cpu = not (cards or gpu) and task.bench and task.gpu_count == 1 and os.environ.get("KERNELWATCH_VLLM_PYTHON")
    if len(cards) < task.gpu_count and not on_cpu:
        hint = " With --python, a vLLM that is built for the CPU will do." if task.bench and task.gpu_count == 1 else ""
        wanted = counted(task.gpu_count, f"{gpu.upper() or 'NVIDIA'} GPU")
        raise CannotCheck(f"This takes {wanted}, and this machine has {len(cards)}.{hint}")
    return cards
