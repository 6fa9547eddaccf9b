"""`kernelwatch audit`"""

from typing import Annotated

import typer

from bot.cli import common, reporting
from config_tables.families import family_of
from workers.report import CannotCheck, Report
from workers.review import audit_tasks
from workers.source.cards import local_cards
from workers.source.naming import open_tree
from workers.source.tree import Change, Without


def audit(
    tree: Annotated[str, typer.Argument(help=common.TREE)],
    repo: common.Repo = None,
    only: reporting.Only = "tables,archs",
    compile_rows: Annotated[bool, typer.Option("--compile", help="Compile every row too, which takes long.")] = False,
    archs: common.Archs = None,
    cuda: common.Cuda = None,
    as_json: common.Json = False,
) -> None:
    """Check a whole tree. `--only benchmark` times every table for this machine's GPU against the default heuristic."""
    checks, build, sandbox = reporting.checks(only), common.named_build(archs, cuda), common.optional_sandbox()
    devices = {card.device.key for card in local_cards()} if "benchmark" in checks else set()
    tasks = [task for task in audit_tasks(build, devices, compile_rows=compile_rows) if task.check in checks]
    with common.showing_progress() as progress:
        try:
            whole = open_tree(tree, repo, progress)
            report = reporting.run(tasks, Change(Without(whole, family_of), whole), sandbox, progress)
        except CannotCheck as reason:
            report = reporting.nothing_checked(checks, reason, as_json=as_json)
    if "benchmark" in checks and not devices:
        report = Report.merged([report, Report.skipping("benchmark", "This machine has no NVIDIA GPU.")])
    report.base = ""
    options = {"repo": repo, "only": only, "compile": compile_rows, "archs": archs, "cuda": cuda}
    reporting.finish(report, reporting.command("audit", tree, **options), as_json=as_json)
