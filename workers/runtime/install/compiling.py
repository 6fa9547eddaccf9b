"""Builds a commit's compiled code with its own CMake, in the sandbox, for one kind of GPU."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from workers.core.cache import cached_directory
from workers.core.errors import CannotCheck
from workers.core.wording import tree_name
from workers.repo.tree import Tree
from workers.runtime.context import RunContext
from workers.runtime.install.environments import Environment
from workers.runtime.install.mirrors import as_git_settings
from workers.runtime.install.programs import Failed, run_inside
from workers.runtime.install.wheels import Binaries, native_files
from workers.runtime.sandbox import GIB, Access
from workers.runtime.toolchain import Nvcc, local_compilers

BUILD_TIMEOUT_S = 6 * 3600
BYTES_PER_JOB = 6 * GIB


class Downloads(NamedTuple):
    """What CMake would fetch, if it had a network."""

    mirrors: dict[str, Path]
    triton_kernels: Path | None


class _NotBuilt(Exception):
    pass


def built_before(tree: Tree, environment: Environment, context: RunContext) -> Binaries | None:
    def refuse() -> NoReturn:
        raise _NotBuilt

    with suppress(_NotBuilt, CannotCheck):
        return built(tree, environment, refuse, context)
    return None


def built(tree: Tree, environment: Environment, fetch: Callable[[], Downloads], context: RunContext) -> Binaries:
    """The cache key covers every input, so a build is never reused for other sources."""
    if not (context.gpu and context.gpu.device.sm):
        raise CannotCheck("vLLM must be built from source, which is only supported for NVIDIA GPUs.")
    nvcc, arch = _nvcc(environment), "{}.{}".format(*divmod(context.gpu.device.sm, 10))

    def build(folder: Path) -> None:
        downloads = fetch()
        context.progress(f"Building {tree_name(tree.label)} for {arch}, which can take an hour")
        with tempfile.TemporaryDirectory(prefix="kernelwatch-", dir=folder.parent) as scratch:
            tree.write_whole(source := Path(scratch, "source"))
            try:
                _cmake(source, environment, nvcc, arch, downloads, context)
                if not (package := Path(scratch, "installed/vllm").resolve()).is_relative_to(Path(scratch).resolve()):
                    raise Failed("it installed a symbolic link instead of the package")
                shutil.copytree(package, folder / "vllm", symlinks=True)
            except (Failed, FileNotFoundError) as cause:
                reason = cause if isinstance(cause, Failed) else "it installed nothing"
                raise CannotCheck(f"The build of {tree_name(tree.label)} failed: {reason}.") from cause

    key = native_files(tree), str(environment.python), environment.torch, str(nvcc.toolkit), arch
    version = environment.vllm_version or "0.0.0+built"
    return Binaries(cached_directory("builds", key, build) / "vllm", version, f"a build with CUDA {nvcc.toolkit}")


def _cmake(
    source: Path, environment: Environment, nvcc: Nvcc, arch: str, downloads: Downloads, context: RunContext
) -> None:
    """The steps of vLLM's own guide to incremental builds."""
    from cmake import CMAKE_BIN_DIR  # slow to import

    cmake, work = Path(CMAKE_BIN_DIR, "cmake"), source.with_name("build")
    path = f"{environment.python.parent}:{nvcc.program.parent}:/usr/local/bin:/usr/bin:/bin"
    variables = {"PATH": path, "CUDA_HOME": str(nvcc.home), "TORCH_CUDA_ARCH_LIST": arch, "TMPDIR": str(source.parent)}
    variables |= as_git_settings(downloads.mirrors)
    readable = [*downloads.mirrors.values(), *environment.folders, nvcc.home, cmake.parents[1]]
    if downloads.triton_kernels:
        variables["TRITON_KERNELS_SRC_DIR"] = str(downloads.triton_kernels)
        readable.append(downloads.triton_kernels)
    access = Access(readable, [source.parent], environment=variables, memory_bytes=32 * GIB)
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CUDA_COMPILER": nvcc.program,
        "CMAKE_INSTALL_PREFIX": source.with_name("installed"),
        "VLLM_PYTHON_EXECUTABLE": environment.python,
        "VLLM_TARGET_DEVICE": "cuda",
    }
    jobs = max(1, min(len(os.sched_getaffinity(0)), psutil.virtual_memory().available // BYTES_PER_JOB))
    generator = ["-GNinja"] if shutil.which("ninja", path=path) else []
    for step in (
        [f"-S{source}", f"-B{work}", *generator, *(f"-D{name}={value}" for name, value in settings.items())],
        ["--build", str(work), f"--parallel={jobs}"],
        ["--install", str(work)],
    ):
        run_inside(context.sandbox, [cmake, *step], access, BUILD_TIMEOUT_S)


def _nvcc(environment: Environment) -> Nvcc:
    """An nvcc with the same major version as torch's CUDA."""
    files = (folder / "torch/version.py" for folder in environment.folders)
    text = next((file.read_text() for file in files if file.exists()), "")
    major = found[1] if (found := re.search(r"^cuda\b.*= ['\"](\d+)", text, re.MULTILINE)) else ""
    for nvcc in local_compilers():
        if not major or str(nvcc.toolkit).startswith(f"{major}."):
            return nvcc
    raise CannotCheck(f"vLLM must be built from source, but this machine has no nvcc{major and f' for CUDA {major}'}.")
