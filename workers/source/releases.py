"""vLLM's releases, from their source archives on PyPI."""

import os
import re
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from pypi_simple import PYPI_SIMPLE_ENDPOINT, DigestMismatchError, NoSuchProjectError, PyPISimple

from workers.cache import cache_folder
from workers.report import CannotCheck
from workers.source.tree import ROOTS, FolderTree
from workers.wording import code


def release(version: str, progress: Callable[[str], None] = lambda _: None) -> FolderTree:
    if not re.fullmatch(r"\d[\w.]*", version):
        raise CannotCheck(f"{code(version)} is no version: a release looks like `vllm==0.35.0`.")
    folder = cache_folder("releases") / version
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            progress(f"Downloading vLLM {version}")
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                archive = Path(scratch, "source.tar.gz")
                _download(version, archive)
                _unpack(archive, Path(scratch, "tree")).rename(folder)
    return FolderTree(folder, f"vllm=={version}")


def _download(version: str, target: Path) -> None:
    try:
        with PyPISimple(os.environ.get("PIP_INDEX_URL", PYPI_SIMPLE_ENDPOINT)) as index:
            for package in index.get_project_page("vllm", timeout=60).packages:
                if package.version == version and package.package_type == "sdist":
                    index.download_package(package, target, timeout=300)
                    return
    except (OSError, DigestMismatchError, NoSuchProjectError) as error:
        raise CannotCheck(f"vLLM {version} could not be downloaded: {code(error)}.") from error
    raise CannotCheck(f"PyPI has no source archive of vLLM {version}.")


def _unpack(archive: Path, folder: Path) -> Path:
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            parts = Path(member.name).parts[1:]
            content = members.extractfile(member) if member.isfile() else None
            if content and parts and parts[0] in ROOTS and ".." not in parts:
                target = folder.joinpath(*parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())
    return folder
