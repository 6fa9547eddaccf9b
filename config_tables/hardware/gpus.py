"""GPUs, as people name them and as their drivers do."""

import difflib
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from config_tables.catalogue import Frozen, entries

Platform = Literal["cuda", "rocm", "xpu"]
FIRST_SM_WITH_FP8 = 89
SM = r"(?:sm_?)?([5-9]|[1-9][0-9])\.?([0-9])[af]?"
GFX = r"gfx[0-9a-f]{3,4}"

# Anyone can write a profile, and these values reach file names, comments and compilers.
Name = Annotated[str, Field(pattern=r"^\w[\w .()+/-]{0,79}$", description="a name of up to 80 plain characters")]
Count = Annotated[int, Field(strict=True, gt=0, lt=2**40)]
COUNT = "a whole number above 0"


class Device(Frozen):
    """A GPU as vLLM sees it. A limit of None is unknown."""

    name: str
    platform: Platform = "cuda"
    sm: int | None = None
    gfx: str | None = None
    pci_id: str | None = None
    shared_bytes: int | None = None
    warp_size: int | None = None
    max_threads: int | None = None
    max_registers: int | None = None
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

    def has_threads_for(self, warps: int) -> bool:
        return not (self.warp_size and self.max_threads) or warps * self.warp_size <= self.max_threads


class Gpu(Frozen):
    """An entry of the catalogue, or a profile's `hardware`. Error messages quote each field's description."""

    model_config = ConfigDict(extra="forbid")

    name: Name
    devices: tuple[Name, ...] = Field((), max_length=16, description="a list of up to 16 names that its driver reports")
    compute_capability: str | None = Field(
        None,
        pattern=rf"^(?:{SM}|[A-Za-z][\w.-]{{0,39}})$",
        description="a compute capability such as 9.0, a target such as gfx942, or one word for any other",
    )
    platform: Platform = Field("cuda", description="cuda, rocm or xpu")
    pci_id: str | None = Field(None, pattern=r"^0x[0-9a-f]{4}$", description="an id such as 0x74a1")
    integrated: bool = Field(False, strict=True, description="true or false")
    typical: bool = False
    gpu_count: Count | None = Field(None, description=COUNT)
    warp_size: Literal[1, 2, 4, 8, 16, 32, 64, 128, 256] | None = Field(None, description="a power of two, up to 256")
    max_threads_per_block: Count | None = Field(None, description=COUNT)
    max_shared_memory_per_block: Count | None = Field(None, description="a whole number of bytes above 0")
    max_registers_per_thread: Count | None = Field(None, description=COUNT)
    l2_cache_size_bytes: Count | None = Field(None, description=COUNT)
    memory_bandwidth_gbps: float | None = Field(None, strict=True, gt=0, description="a number above 0")

    @model_validator(mode="before")
    @classmethod
    def _gfx_means_rocm(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {"platform": "rocm"} | fields if re.fullmatch(GFX, str(fields.get("compute_capability"))) else fields

    @property
    def sm(self) -> int | None:
        found = re.fullmatch(SM, self.compute_capability or "", re.IGNORECASE)
        return int(found[1] + found[2]) if found else None

    @property
    def gfx(self) -> str | None:
        return self.compute_capability if re.fullmatch(GFX, self.compute_capability or "") else None

    def device(self, name: str) -> Device:
        """Limits that all NVIDIA or all AMD GPUs share are filled in here."""
        sm, gfx = self.sm, self.gfx
        return Device(
            name=name,
            platform=self.platform,
            sm=sm,
            gfx=gfx,
            pci_id=self.pci_id,
            shared_bytes=self.max_shared_memory_per_block,
            warp_size=self.warp_size or (64 if gfx and gfx.startswith("gfx9") else 32 if sm or gfx else None),
            max_threads=self.max_threads_per_block or (1024 if sm or gfx else None),
            max_registers=self.max_registers_per_thread or (255 if sm else None),
            integrated=self.integrated,
        )


class Catalogue:
    """The built-in GPUs, and any that profiles add. If two have the same name, the earlier one is kept."""

    def __init__(self, added: Iterable[Gpu] = ()) -> None:
        self.added: list[Gpu] = []
        self._by_key = {device_key(name): (gpu, name) for gpu in all_gpus() for name in gpu.devices}
        for gpu in added:
            if not self.duplicate_of(gpu):
                self.added.append(gpu)
                self._by_key |= {device_key(name): (gpu, name) for name in gpu.devices}

    @property
    def gpus(self) -> list[Gpu]:
        return [*all_gpus(), *self.added]

    def duplicate_of(self, gpu: Gpu) -> Gpu | None:
        """The known GPU that has the same name, or one of the same device names."""
        same_name = (known for known in self.gpus if normalized_name(known.name) == normalized_name(gpu.name))
        same_device = (self.reporting(device_key(name)) for name in gpu.devices)
        return next(filter(None, [*same_name, *same_device]), None)

    def reporting(self, key: str) -> Gpu | None:
        return self._by_key[key][0] if key in self._by_key else None

    def device_for(self, key: str) -> Device:
        """The GPU that would report this name, known to the catalogue or not."""
        if key in self._by_key:
            gpu, name = self._by_key[key]
            return gpu.device(name)
        name = key.replace("_", " ")
        if similar := gpu_resembling(key):
            return similar.device(name)
        platform: Platform = "rocm" if re.match("AMD|Radeon", key) else "xpu" if "Intel" in key else "cuda"
        return Device(name=name, platform=platform)


@cache
def all_gpus() -> tuple[Gpu, ...]:
    groups = [(group.pop("gpus"), group) for group in entries("gpus")]
    return tuple(Gpu(**shared | own) for gpus, shared in groups for own in gpus)


@cache
def built_in() -> Catalogue:
    return Catalogue()


def device_key(device_name: str) -> str:
    """One spelling for a device's name, whether a driver reported it or a file name holds it."""
    return re.sub(r"[\s/]+", "_", device_name)


def normalized_name(name: str) -> str:
    """A GPU's name without brand words, case or punctuation, so that any usual spelling matches."""
    return re.sub(r"nvidia|geforce|tesla|amd|instinct|rtx|[\W_]", "", name.lower())


@lru_cache
def gpu_resembling(key: str) -> Gpu | None:
    """The built-in GPU that a person who wrote this device name probably meant."""
    words = _words(key)
    matches = (gpu for gpu in all_gpus() if gpu.devices and _words(gpu.name) in words)
    return max(matches, key=lambda gpu: len(gpu.name), default=None)


def _words(name: str) -> str:
    return f"_{re.sub('[^a-z0-9]+', '_', name.lower())}_"


def gpu_named(text: str) -> Gpu:
    """By its name, its driver's name for it, or a target such as `8.9` or `gfx942`. Raises ValueError."""
    if gpu := _by_name().get(normalized_name(text)):
        return gpu
    if re.fullmatch(rf"(?=sm|\d+\.){SM}|{GFX}", target := text.strip().lower()):
        gpu = Gpu(name=target, compute_capability=target)
        return gpu.model_copy(update={"name": gpu.device(target).target})
    hint = "You can also give its compute capability or target, such as 8.9 or gfx942."
    raise ValueError(f"{unknown_gpu(text)} {hint}")


def unknown_gpu(text: str) -> str:
    """Says what a misspelt name may mean."""
    names, typed = _by_name(), normalized_name(text)
    containing = [gpu for name, gpu in names.items() if len(typed) > 2 and typed in name]
    similar = map(names.get, difflib.get_close_matches(typed, names, cutoff=0.7))
    guesses = list(dict.fromkeys(gpu.name for gpu in (gpu_resembling(text), *containing, *similar) if gpu))
    return f"Unknown GPU. Did you mean {' or '.join(guesses[:3])}?" if guesses else "Unknown GPU."


def _by_name() -> dict[str, Gpu]:
    return {normalized_name(name): gpu for gpu in all_gpus() for name in (*gpu.devices, gpu.name)}


@cache
def device_for(key: str) -> Device:
    return built_in().device_for(key)


def short_name(key: str) -> str:
    """`H100` for the usual H100, and the device's whole name for any other GPU."""
    gpu = built_in().reporting(key)
    return gpu.name if gpu and device_key(gpu.devices[0]) == key else key.replace("_", " ")


def known_sms() -> list[int]:
    """Those of released GPUs, whose limits are published. Any other is checked only where a commit names it."""
    return sorted({gpu.sm for gpu in all_gpus() if gpu.sm and gpu.max_shared_memory_per_block})


def typical_names(targets: Iterable[int | str]) -> list[str]:
    """For compute capabilities and gfx names. A target with no GPU in the catalogue is named as it is."""
    wanted = set(targets)
    known = [gpu for gpu in all_gpus() if gpu.typical and (gpu.sm or gpu.gfx) in wanted]
    rest = wanted - {gpu.sm or gpu.gfx for gpu in known}
    return [gpu.name for gpu in known] + sorted(
        f"sm_{target}" if isinstance(target, int) else target for target in rest
    )


def gpu_word(device: str) -> str:
    """How a command names exactly this device."""
    return re.sub(r"[ _]+", "-", short_name(device).lower()).removeprefix("nvidia-")
