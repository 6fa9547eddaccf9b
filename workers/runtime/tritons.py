"""The Triton that a commit pins, installed beside our own."""

import os
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from workers.core.cache import named_directory
from workers.core.errors import CannotCheck
from workers.core.progress import Progress
from workers.runtime.bytecode import keeping_bytecode, with_bytecode
from workers.runtime.install.programs import Failed, run_outside
from workers.runtime.probing import Probe
from workers.runtime.sandbox import GIB, Access, Sandbox

OLDEST_MAJOR = 3
INSTALL_S = 900
KERNEL_PACKAGES = ("torch", "triton", "numpy")
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:")


@dataclass(frozen=True)
class Triton:
    version: str
    folder: Path | None = None
    """None for the one that is installed with kernelwatch."""


def own_triton() -> Triton:
    package_folders()
    return Triton(version("triton").partition("+")[0])


def install(pinned: str, progress: Progress) -> Triton | None:
    """None where the index lacks it, or on the command line is down. The commit chooses only a wheel's version."""
    if pinned == own_triton().version:
        return own_triton()
    if int(pinned.partition(".")[0]) < OLDEST_MAJOR:
        return None

    def download(scratch: Path) -> Path:
        progress(f"Installing Triton {pinned}")
        run_outside([*PIP_INSTALL, f"--target={scratch}/site", f"triton=={pinned}"], INSTALL_S, quiet=True)
        return scratch / "site"

    try:
        return Triton(pinned, named_directory("tritons", f"{pinned}-{sys.implementation.cache_tag}", download))
    except Failed:
        return None


def package_folders() -> list[Path]:
    """Where torch and Triton are installed, which need not be this Python's own site-packages."""
    origins = [spec and spec.origin for spec in map(find_spec, KERNEL_PACKAGES)]
    if not all(origins):
        raise CannotCheck("torch or Triton is missing. To compile kernels, run `pip install '.[kernels]'`.")
    return list(dict.fromkeys(Path(str(origin)).parents[1] for origin in origins))


def triton_probe(sandbox: Sandbox, module: str, root: Path | None, triton: Triton) -> AbstractContextManager[Probe]:
    """A probe with torch and this Triton, and no GPU."""
    packages = [*filter(None, [triton.folder]), *package_folders()]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = {"PYTHONPATH": os.pathsep.join(map(str, packages)), **threads}
    roots = [root] if root else []
    access = with_bytecode(Access([*roots, *packages], environment=environment, memory_bytes=8 * GIB))
    return keeping_bytecode(Probe(sandbox, "cached", [module, *roots], access), [], packages)
