"""Where releases, clones and compiled kernels are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """KERNELWATCH_CACHE moves them all, and a variable such as KERNELWATCH_CLONES moves one."""
    root = Path(os.environ.get("KERNELWATCH_CACHE") or user_cache_path("kernelwatch"))
    folder = Path(os.environ.get(f"KERNELWATCH_{name.upper()}") or root / name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
