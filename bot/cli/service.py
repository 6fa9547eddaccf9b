"""`kernelwatch serve`, and its parts: `web`, `scheduler` and `worker`."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import common
from bot.processes import heartbeat, supervise
from workers.building.toolchain import local_compilers
from workers.source.cards import groups_of, local_cards
from workers.source.sandbox import Sandbox

if TYPE_CHECKING:
    from bot.settings import App, Site

Bind = Annotated[str, typer.Option(help="The address and port for webhooks and pages.")]
CpuJobs = Annotated[int, typer.Option(min=0, help="How many jobs that need no GPU may run at once.")]
BIND, CPU_JOBS = "127.0.0.1:8000", 2

Parts = dict[str, Callable[[], None]]


def serve(bind: Bind = BIND, cpu_jobs: CpuJobs = CPU_JOBS, no_sandbox: common.NoSandbox = False) -> None:
    """Run the web process, the scheduler and this machine's runners; and Redis, unless REDIS_URL names one.

    With no credentials, first serve a page that creates the GitHub App.
    """
    from bot.local_redis import local_redis
    from bot.settings import App, Beginning, Storage
    from bot.web.setup import serve_setup

    sandbox, storage, beginning = common.required_sandbox(no_sandbox), Storage.load(), Beginning.load()
    if not beginning.has_credentials:
        serve_setup(bind, beginning, storage.data, _invite)
    app = App.load()
    with nullcontext(storage.redis_url) if storage.redis_url else local_redis(storage.data / "redis") as redis_url:
        _run(_web(bind, redis_url, app) | _scheduler(redis_url, app) | _runners(redis_url, sandbox, cpu_jobs))


def web(bind: Bind = BIND) -> None:
    """Receive GitHub's webhooks, and serve the pages and the metrics."""
    from bot.settings import Site, Storage

    _run(_web(bind, Storage.load().shared_redis, Site.load()))


def scheduler() -> None:
    """Turn events into jobs, and reports into comments and checks."""
    from bot.settings import App, Storage

    _run(_scheduler(Storage.load().shared_redis, App.load()))


def worker(cpu_jobs: CpuJobs = CPU_JOBS, no_sandbox: common.NoSandbox = False) -> None:
    """Run jobs, on the CPU, on each GPU and with each CUDA toolkit found here."""
    from bot.settings import Storage

    sandbox = common.required_sandbox(no_sandbox)
    if not (runners := _runners(Storage.load().shared_redis, sandbox, cpu_jobs)):
        raise typer.BadParameter("This machine has no GPU, so with no CPU jobs there is nothing to do.")
    _run(runners)


def _invite(url: str) -> None:
    common.stderr.out(
        f"There is no GitHub App yet. To create one, open this link, and share it with nobody:\n\n  {url}\n"
    )


def _web(bind: str, redis_url: str, settings: "Site") -> Parts:
    from bot.web.server import serve_web

    return {"web": partial(serve_web, bind, redis_url, settings.webhook_secret.get_secret_value(), settings.public_url)}


def _scheduler(redis_url: str, app: "App") -> Parts:
    from bot.scheduler import Scheduler
    from bot.settings import Monitoring

    beat = heartbeat(Monitoring.load().heartbeat_file)
    return {"scheduler": lambda: Scheduler(app, redis_url).serve(beat)}


def _runners(redis_url: str, sandbox: Sandbox, cpu_jobs: int) -> Parts:
    from workers.jobs.runner import Runner

    cards = local_cards()
    runners = [Runner(redis_url, sandbox, card) for card in [*[None] * cpu_jobs, *cards]]
    runners += [Runner(redis_url, sandbox, first, more_cards=tuple(more)) for first, *more in groups_of(cards)]
    runners += [
        Runner(redis_url, sandbox, next(iter(cards), None), nvcc=nvcc) for nvcc in local_compilers() if cpu_jobs
    ]
    return {f"runner {number}": runner.serve for number, runner in enumerate(runners, 1)}


def _run(parts: Parts) -> None:
    from bot.logs import start_logging
    from bot.settings import Monitoring

    start_logging(Monitoring.load().log_format)
    raise typer.Exit(supervise(parts))
