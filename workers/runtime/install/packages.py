"""The packages that vLLM's Python and its tests import. They go beside our own torch, so no CUDA is downloaded."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from workers.core.cache import cache_folder, cached_directory
from workers.core.errors import CannotCheck
from workers.core.progress import Progress
from workers.core.wording import code
from workers.repo.pins import LOCK_FILES
from workers.repo.tree import Tree
from workers.runtime.install.environments import INSTALL_TIMEOUT_S, requirements_in
from workers.runtime.install.programs import Failed, run_outside

COMMON = "requirements/common.txt"
FOR_TESTS = ("numba", "pandas", "pytest", "scipy", "tblib")
"""Installed where the tests' lock file names them. All that it names would be 10 GB."""
OUR_OWN = ("torch", "torchaudio", "torchvision", "triton")
PIN = re.compile(r"^(\w[\w.-]*)==(\d[\w.]*)", re.MULTILINE)


def packages_for(tree: Tree, progress: Progress, extras: Sequence[str] = ()) -> Path:
    """A folder for `sys.path`. `tree` must be trusted, and only wheels are installed."""
    locked = dict(PIN.findall(next(filter(None, map(tree.text, LOCK_FILES)), "")))
    wanted = sorted(
        {"pytest", *extras, *requirements_in(tree, COMMON), *(name for name in FOR_TESTS if name in locked)}
    )

    def install(folder: Path) -> None:
        progress("Installing what vLLM's tests import. The first time, this downloads about 300 MB")
        (folder / "wanted").write_text("\n".join(wanted))
        (folder / "excluded").write_text("\n".join(OUR_OWN))
        # uv keeps the versions in its output file where it can. As constraints, they would fail on another Python.
        (pins := folder / "pins.txt").write_text("\n".join(map("==".join, locked.items())))
        try:
            _uv("compile", "--excludes", folder / "excluded", "--output-file", pins, folder / "wanted")
            _uv("install", "--no-deps", "--target", folder / "site", "--requirements", pins)
        except Failed as cause:
            raise CannotCheck(f"The packages of {code(tree.label)} could not be installed: {cause}.") from cause

    return cached_directory("packages", (sys.version, wanted, locked), install) / "site"


def _uv(*words: str | Path) -> None:
    """uv links each file from its cache, so another commit's packages take seconds and no disk."""
    index = {"UV_DEFAULT_INDEX": url} if (url := os.environ.get("PIP_INDEX_URL")) else {}
    options = "--quiet", "--no-config", "--only-binary=:all:", f"--python={sys.executable}"
    environment = {"UV_CACHE_DIR": str(cache_folder("uv")), **index}
    run_outside([find_uv_bin(), "pip", *words, *options], INSTALL_TIMEOUT_S, environment)
