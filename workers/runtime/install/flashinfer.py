"""FlashInfer downloads and compiles kernels as it runs. The sandbox has no network, and compiling takes minutes."""

import os
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from workers.core.cache import cached_directory
from workers.runtime.context import RunContext
from workers.runtime.install.environments import INSTALL_TIMEOUT_S, Environment
from workers.runtime.install.indexes import ALLOWED, PIP, allowed_indexes, as_options
from workers.runtime.install.programs import Failed, run_outside
from workers.runtime.toolchain import local_compilers

BLACKWELL = 100
CUBINS = "flashinfer_cubin"


@dataclass(frozen=True)
class FlashInfer:
    workspace: Path
    """Lasts between jobs, and at one path, since ninja would rebuild whatever has moved."""
    cubins: Path | None
    """A package, of which `workspace` holds a copy made of links."""
    note: str

    @property
    def variables(self) -> dict[str, str]:
        return {"FLASHINFER_WORKSPACE_BASE": str(self.workspace), "FLASHINFER_NO_DOWNLOAD": "1"}


def flashinfer_for(environment: Environment, context: RunContext) -> FlashInfer | None:
    places = list(map(str, environment.folders))
    found = next(iter(metadata.distributions(name="flashinfer-python", path=places)), None)
    if not (found and context.gpu):
        return None
    cubins, note = next((folder / CUBINS for folder in environment.folders if (folder / CUBINS).is_dir()), None), ""
    if not cubins and (context.gpu.device.sm or 0) >= BLACKWELL:
        try:
            cubins = _download(found.version, context)
        except Failed as cause:
            note = (
                f"vLLM could not use FlashInfer's TensorRT-LLM kernels, because their cubins could not be installed: "
                f"{cause}. The operator can allow FlashInfer's own index in `{ALLOWED}`."
            )

    def prepare(folder: Path) -> None:
        if cubins:  # before 0.7, FlashInfer writes among its cubins
            shutil.copytree(cubins, folder / CUBINS, copy_function=os.symlink)

    key = environment.python, environment.torch, found.version, cubins, local_compilers()
    return FlashInfer(cached_directory("flashinfer", key, prepare), cubins, note)


def _download(version: str, context: RunContext) -> Path:
    def install(folder: Path) -> None:
        context.progress(f"Downloading the cubins of FlashInfer {version}")
        options = "--no-deps", "--only-binary=:all:", f"--target={folder}", *as_options(allowed_indexes())
        run_outside([*PIP, "install", *options, f"flashinfer-cubin=={version.partition('+')[0]}"], INSTALL_TIMEOUT_S)

    return cached_directory("cubins", version, install) / CUBINS
