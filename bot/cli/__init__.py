"""The command line. Each command imports what it needs when it runs, so that the quick ones start quickly."""

import sys

import typer

from bot.cli import archs, demo, review, service, tune
from bot.cli.common import complain
from bot.settings import SetupError
from workers.report import CannotCheck

app = typer.Typer(
    help="Tells what a change to vLLM's tuned tables or CMake arch lists does, on which GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (review.review, archs.archs, tune.tune, demo.demo):
    app.command()(command)
for part in (service.serve, service.web, service.scheduler, service.worker):
    app.command(rich_help_panel="The GitHub App")(part)


def main() -> None:
    try:
        app(prog_name="kernelwatch")
    except (SetupError, CannotCheck) as error:
        complain(str(error))
        sys.exit(2)
