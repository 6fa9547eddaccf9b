"""`kernelwatch review`"""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from bot.cli import common
from bot.settings import GITHUB_API, PREFIX
from bot.views import report as view
from bot.views.terminal import show
from config_tables.models import Model, model_named, models_named_in
from workers.report import CHECKS, CannotCheck, Report
from workers.review import is_watched, run_task, tasks_for
from workers.source import mirror
from workers.source.cards import local_cards
from workers.source.naming import open_change
from workers.source.sandbox import Sandbox
from workers.source.tree import Change
from workers.task import Build, Progress, Task, Workbench
from workers.wording import code

PULL_URL = re.compile(r"(?:(https?)://)?([^/\s]+)/([\w.-]+/[\w.-]+)/pull/(\d+)(?:[/?#].*)?")


def review(
    base: Annotated[str, typer.Argument(help=f"A pull request's URL, or the base. {common.TREE}")],
    head: Annotated[str | None, typer.Argument(help="The head, named like the base.")] = None,
    repo: common.Repo = None,
    only: Annotated[str, typer.Option(help="The checks to run.")] = ",".join(CHECKS),
    model: Annotated[str | None, typer.Option(help="The model that the tables are for, such as GLM-4.6.")] = None,
    archs: common.Archs = None,
    cuda: common.Cuda = None,
    as_json: common.Json = False,
    no_sandbox: common.NoSandbox = False,
) -> None:
    """Compare a pull request, or two trees, as the bot does. Exits 1 on errors, and 2 if nothing could be checked."""
    checks, build, models = _checks(only), common.named_build(archs, cuda), _models(model)
    if head is None and not PULL_URL.fullmatch(base.strip()):
        raise typer.BadParameter("Give a pull request's URL, or both a base and a head.")
    sandbox = common.required_sandbox(no_sandbox) if head is None or no_sandbox else common.optional_sandbox()
    branch = ""
    with common.showing_progress() as progress:
        try:
            if head is None:
                change, branch, text = _fetch_pull(base.strip(), progress)
                models = models or models_named_in(text)
            else:
                change = open_change(base, head, repo, progress)
            tasks = [task for task in _tasks(change, models, build) if task.check in checks]
            report = _run(tasks, change, sandbox, progress)
        except CannotCheck as reason:
            if not as_json:
                raise
            report = Report.merged(Report.skipping(check, str(reason)) for check in CHECKS if check in checks)

    if as_json:
        print(report.model_dump_json())
    else:
        command = _repeating_command(base, head, repo=repo, model=model, archs=archs, cuda=cuda)
        show(common.stdout, [view.heading(report, branch), *view.findings(report), *view.evidence(report, command)])
    raise typer.Exit(1 if report.count("error") else 2 if report.not_checked and not report.checked else 0)


def _checks(only: str) -> list[str]:
    checks = only.lower().replace(",", " ").split()
    if not checks or not set(checks) <= set(CHECKS):
        raise typer.BadParameter(f"The checks are {', '.join(CHECKS)}.", param_hint="--only")
    return checks


def _models(name: str | None) -> list[Model]:
    try:
        return [model_named(name)] if name else []
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--model") from None


def _tasks(change: Change, models: list[Model], build: Build | None) -> list[Task]:
    tasks = tasks_for(change.paths(is_watched), models)
    return [task.model_copy(update={"build": build}) for task in tasks]


def _run(tasks: list[Task], change: Change, sandbox: Sandbox, progress: Progress) -> Report:
    cards = {card.device.key: card for card in reversed(local_cards())}
    reports = [run_task(task, change, Workbench(sandbox, cards.get(task.device or ""), progress)) for task in tasks]
    return Report.merged([Report(base=change.base.label, head=change.head.label, conflict=change.conflict), *reports])


def _fetch_pull(url: str, progress: Progress) -> tuple[Change, str, str]:
    """The change, the target branch and the pull request's text."""
    from github import Auth, GithubException

    from bot.github.api import PullApi, PullRef, connect

    found = PULL_URL.fullmatch(url)
    assert found
    scheme, host, repository, number = found.groups()
    api_url = GITHUB_API if host.removeprefix("www.") == "github.com" else f"{scheme or 'https'}://{host}/api/v3"
    # A pasted link must not be able to send the token elsewhere.
    token = os.environ.get("GITHUB_TOKEN") if api_url == os.environ.get(f"{PREFIX}GITHUB_API", GITHUB_API) else None
    try:
        client = connect(api_url, Auth.Token(token) if token else None)
        api = PullApi(client, PullRef(repository=repository, number=int(number)))
        pull, commits = api.read(), api.pin()
    except GithubException as error:
        hint = " A private repository, or a rate limit, needs GITHUB_TOKEN." if error.status in (403, 404, 429) else ""
        raise CannotCheck(f"GitHub answered {error.status} for {code(url)}.{hint}") from error
    except OSError as error:
        raise CannotCheck(f"{code(host)} cannot be reached ({type(error).__name__}).") from error
    progress(f"Fetching {repository}, which takes minutes the first time")
    return mirror.fetch(commits), pull.branch, pull.text


def _repeating_command(base: str, head: str | None, **options: str | Path | None) -> str:
    flags = [word for name, value in options.items() if value for word in (f"--{name}", str(value))]
    return shlex.join(["kernelwatch", "review", base, *filter(None, [head]), *flags])
