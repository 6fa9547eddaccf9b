"""Cached folders that are costly to make."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from workers.cache import cache_folder

WHOLE = ".whole"


def kept(shelf: str, key: object, make: Callable[[Path], object]) -> Path:
    """Made once, and in its final place, since an environment cannot be moved."""
    folder = cache_folder(shelf) / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    with FileLock(f"{folder}.lock"):
        if not (folder / WHOLE).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                make(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / WHOLE).touch()
        folder.touch()  # pruning goes by last use
    return folder
