"""Runs of a pull request's own kernels: those that were asked for, the one that a change calls for, and the offer."""

import re
from collections.abc import Collection, Sequence

from bot.arguments import gpu_word
from bot.github.api import Pull, PullApi
from bot.reviews import Review
from bot.trust import is_trusted
from config_tables.benches import MODELS
from config_tables.dispatch import bench_for
from config_tables.families import FAMILIES
from config_tables.gpus import all_gpus, device_key
from config_tables.models import models_named_in
from workers.task import Task

USUAL_GPU = "h100"


def benches_for(
    api: PullApi, review: Review | None, paths: Collection[str], devices: Sequence[str]
) -> tuple[list[Task], list[str]]:
    """The tasks, and why any that the change calls for is not among them."""
    pull = api.read()
    asked = [request for request in (review.benches if review else ()) if request.head == pull.head]
    tasks = [request.task for request in asked if not request.is_cancelled]
    if any(request.task.work == "kernels" for request in asked):
        return tasks, []
    if not any(path in family.LOADERS for family in FAMILIES for path in paths):
        return tasks, []
    if not devices:
        return tasks, ["No GPU runner is online to time the changed kernels."]
    if pull.is_draft or not is_trusted(api, review):
        command = f"/bench {gpu_word(devices[0])} kernels"
        return tasks, [
            f"Changed kernels run once a maintainer approves this commit out of draft, or replies `{command}`."
        ]
    return [*tasks, Task(work="kernels", device=devices[0], models=tuple(models_named_in(pull.text)))], []


def offer_for(pull: Pull, paths: Collection[str], online: Sequence[str]) -> str | None:
    """On a GPU that the pull request names, else on one that is online."""
    if pull.is_draft or not (words := bench_for(paths, pull.text, MODELS)):
        return None
    mentions = [
        (not any(device_key(name) in online for name in gpu.devices), found.start(), gpu.name)
        for gpu in all_gpus()
        if gpu.devices and gpu.platform == "cuda"
        if (found := re.search(rf"\b{re.escape(gpu.name)}\b", pull.text, re.IGNORECASE))
    ]
    return f"/bench {gpu_word(min(mentions)[2] if mentions else next(iter(online), USUAL_GPU))} {words}"
