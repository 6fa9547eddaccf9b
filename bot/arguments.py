"""The values that commands take, as people type them. Each reader raises ValueError with the reason."""

import re
from collections.abc import Collection, Sequence

from config_tables.checkpoints import SPELLINGS, precision_named
from config_tables.cuda import gencode_flags
from config_tables.families.base import Workload
from config_tables.gpus import Catalogue, built_in, device_key, letters, short_name
from config_tables.models import Precision
from workers.wording import code, listed

MOST_SIZES = 20


def sizes(text: str) -> tuple[int, ...]:
    words = text.strip("[]").replace(",", " ").split()
    if not 0 < len(words) <= MOST_SIZES or not all(re.fullmatch(r"0*[1-9][0-9]{0,6}", word) for word in words):
        raise ValueError(f"{code(text, 40)} is not a whole number above 0, or a list of up to {MOST_SIZES}.")
    return tuple(sorted(set(map(int, words))))


def batch_sizes(batches: tuple[int, ...], workloads: Sequence[Workload]) -> tuple[int, ...]:
    for workload in workloads:
        if not all(map(workload.can_run, batches)):
            steps = f", in steps of {workload.BATCH_STEP}, since they count heads" if workload.BATCH_STEP > 1 else ""
            raise ValueError(f"Batch sizes go up to {workload.largest_batch}{steps}.")
    return batches


def precision(text: str) -> Precision:
    if found := precision_named(text):
        return found
    raise ValueError(f"{code(text, 40)} is no dtype that can be tuned. Those are {listed(map(code, SPELLINGS))}.")


def arch_list(text: str) -> str:
    """As torch takes it."""
    gencode_flags(text)
    return re.sub(r"[\s;,]+", " ", text.lower().replace("+ptx", "+PTX")).strip()


def devices_called(text: str, also_known: Collection[str] = (), catalogue: Catalogue | None = None) -> list[str]:
    """The devices that a name may stand for: every H100 for `h100`, and one of them for `h100-pcie`."""
    gpus = (catalogue or built_in()).gpus
    for gpu in gpus:
        if letters(gpu.name) == letters(text):
            return list(map(device_key, gpu.devices))
    known = [*(device_key(name) for gpu in gpus for name in gpu.devices), *also_known]
    return [key for key in dict.fromkeys(known) if letters(key) == letters(text)]


def gpu_word(device: str) -> str:
    """How a command names exactly this device."""
    return re.sub(r"[ _]+", "-", short_name(device).lower()).removeprefix("nvidia-")
