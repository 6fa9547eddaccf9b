"""GPUs, as people name them and as their drivers do."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

from config_tables.catalogue import Frozen, entries

Platform = Literal["cuda", "rocm", "xpu"]
FIRST_SM_WITH_FP8 = 89


class Device(Frozen):
    """A card as vLLM sees it."""

    name: str
    platform: Platform = "cuda"
    sm: int | None = None
    gfx: str | None = None
    pci_id: str | None = None
    shared_bytes: int | None = None
    integrated: bool = False

    @property
    def key(self) -> str:
        return device_key(self.name)

    @property
    def target(self) -> str:
        return self.gfx or f"sm_{self.sm}"

    @property
    def has_fp8(self) -> bool:
        return self.gfx is not None or (self.sm or 0) >= FIRST_SM_WITH_FP8


class Gpu(Frozen):
    name: str
    platform: Platform = "cuda"
    sm: int | None = None
    gfx: str | None = None
    pci_id: str | None = None
    shared_kib: int | None = None
    integrated: bool = False
    typical: bool = False
    devices: tuple[str, ...] = ()

    def device(self, name: str) -> Device:
        shared_bytes = self.shared_kib and self.shared_kib * 1024
        return Device(
            **self.model_dump(include={"platform", "sm", "gfx", "pci_id", "integrated"}),
            name=name,
            shared_bytes=shared_bytes,
        )


@cache
def all_gpus() -> tuple[Gpu, ...]:
    return tuple(Gpu(**entry) for entry in entries("gpus"))


def device_key(device_name: str) -> str:
    """One spelling for a device's name, whether a driver reported it or a file name holds it."""
    return re.sub(r"[\s/]+", "_", device_name)


@cache
def gpu_reporting(key: str) -> Gpu | None:
    return next((gpu for gpu in all_gpus() if key in map(device_key, gpu.devices)), None)


def gpu_resembling(key: str) -> Gpu | None:
    """The GPU that a person who wrote this device name probably meant."""
    words = f"_{re.sub('[^a-z0-9]+', '_', key.lower())}_"
    return next((gpu for gpu in all_gpus() if gpu.devices and f"_{device_key(gpu.name).lower()}_" in words), None)


@cache
def device_for(key: str) -> Device:
    """The card that would report this name, known to the catalogue or not."""
    if gpu := gpu_reporting(key):
        return gpu.device(next(name for name in gpu.devices if device_key(name) == key))
    name = key.replace("_", " ")
    if gpu := gpu_resembling(key):
        return gpu.device(name)
    return Device(name=name, platform="rocm" if re.match("AMD|Radeon", key) else "xpu" if "Intel" in key else "cuda")


def short_name(key: str) -> str:
    """`H100` for the usual H100, and the device's whole name for any other card."""
    gpu = gpu_reporting(key)
    return gpu.name if gpu and device_key(gpu.devices[0]) == key else key.replace("_", " ")


def known_sms() -> list[int]:
    return sorted({gpu.sm for gpu in all_gpus() if gpu.sm})


def typical_names(targets: Iterable[int | str]) -> list[str]:
    """For compute capabilities and gfx names. One that no GPU here has stands for itself."""
    wanted = set(targets)
    known = [gpu for gpu in all_gpus() if gpu.typical and (gpu.sm or gpu.gfx) in wanted]
    rest = wanted - {gpu.sm or gpu.gfx for gpu in known}
    return [gpu.name for gpu in known] + sorted(
        f"sm_{target}" if isinstance(target, int) else target for target in rest
    )
