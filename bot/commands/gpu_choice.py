"""Decides which GPU a command means."""

from collections.abc import Sequence

from bot.commands.context import CommandContext, Refusal
from bot.commands.parser import Arguments, UsageError
from bot.commands.values import devices_called
from config_tables.hardware.gpus import Device, built_in, gpu_word, short_name
from config_tables.spelling import nearest
from workers.core.queues import devices_in
from workers.core.wording import code
from workers.repo.profiles import gpus_of

MAX_CHOICES = 8


def choose_gpu(context: CommandContext, arguments: Arguments, likely: Sequence[str], rest: str) -> tuple[str, Device]:
    """Of the GPUs that go by the typed name, a likely one, else one that is online. `rest` is the other arguments."""
    typed, online = arguments.options.get("gpu"), devices_in(context.runners.queues())
    meant = devices_called(typed) if typed else likely
    # A GPU that is not built in may come from a profile of the target branch. A pull request's profiles have no say.
    is_built_in = meant and all(map(built_in().reporting, meant))
    catalogue = built_in() if is_built_in else gpus_of(context.api.profiles(context.review.plan.commits.base))
    if not typed and len(likely) != 1:
        choices = [f"{gpu_word(device)} {rest}" for device in (likely or online)[:MAX_CHOICES]]
        raise UsageError("Say which GPU to use:", choices=choices)
    if typed and not (meant := devices_called(typed, online, catalogue)):
        if sum(bool(devices_called(word, online, catalogue)) for word in typed.split()) > 1:
            raise Refusal("Write one command for each GPU, each on its own line.")
        known = [*(gpu_word(gpu.name) for gpu in catalogue.gpus if gpu.devices), *map(gpu_word, online)]
        raise UsageError(f"Unknown GPU {code(typed, 40)}.", typed, nearest(typed, known))
    key = min(meant, key=lambda device: (device not in likely, device not in online))
    if (device := catalogue.device_for(key)).platform != "cuda":
        raise Refusal(f"Only NVIDIA GPUs are supported, so this cannot run on {short_name(key)}.")
    return key, device
