"""Asks the loader where a tuned table must go, before any time is spent on it."""

import re

from config_tables.families.base import Workload
from config_tables.hardware.gpus import Device
from workers.core.errors import CannotCheck
from workers.core.report import Report
from workers.core.wording import code, tree_name
from workers.repo.profiles import gpus_of
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.loader import Loader, loader_of
from workers.tuning.tasks import NameTask

# The pull request's code answers, and people will apply a patch to this path.
PLAIN_NAME = r"[\w=,.()\[\] -]{1,200}\.json"


def name_tables(change: Change, task: NameTask, context: RunContext) -> Report:
    with loader_of(change.head, context.sandbox) as loader:
        device = gpus_of(change.base).device_for(task.device)
        return Report(table_paths=[table_path(loader, device, workload) for workload in task.workloads])


def table_path(loader: Loader, device: Device, workload: Workload) -> str:
    name = workload.name(device.key)
    for path in loader.table_for(device, workload).sought:
        if re.fullmatch(f"{re.escape(name.FOLDER)}/{PLAIN_NAME}", path):
            return path
    raise CannotCheck(f"vLLM at {tree_name(loader.tree.label)} does not look for {name} in {code(name.FOLDER)}.")
