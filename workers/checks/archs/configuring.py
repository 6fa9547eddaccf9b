"""Runs a commit's own CMake for one build, in the sandbox."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Literal

from config_tables.hardware.builds import Build
from config_tables.hardware.cuda import gencode_flags
from workers.checks.archs.configuration import Configuration, parse_configuration
from workers.checks.archs.failures import SYNTAX_ERROR, CMakeError
from workers.core.errors import CannotCheck
from workers.core.memo import Memo
from workers.core.report import Location
from workers.core.wording import code, tree_name
from workers.repo.cmake import is_cmake_file, is_generator
from workers.repo.pins import pinned_torch
from workers.repo.tree import Tree
from workers.runtime.child import ChildStopped
from workers.runtime.sandbox import Access, Sandbox

WRAPPER = Path(__file__).parent / "wrapper"
DONE, STOPPED = "-- kernelwatch\tdone", "Stopping before generation"
TOP = Location(path="CMakeLists.txt")
NEEDS_SOURCES = "kernelwatch needs the sources"
EVERYWHERE = ("csrc",)
Depth = Literal["outline", "generate", "build"]
"""`wrapper/outside.cmake` says what each means."""
TIMEOUTS_S: dict[Depth, int] = {"outline": 30, "generate": 180, "build": 600}


def run_cmake(
    root: str, build: Build, depth: Depth, label: str, sandbox: Sandbox, access: Access, settings: Mapping[str, object]
) -> Configuration:
    """To generate, `root` is copied first, since generators write into it."""
    from cmake import CMAKE_BIN_DIR  # slow to import

    programs, cuda = Path(CMAKE_BIN_DIR), build.cuda
    given = {"DEPTH": depth, "PYTHON": sys.executable, "PROCESSOR": "aarch64" if build.arm else "x86_64", **settings}
    if cuda:
        given |= {"CUDA": cuda, "NVCC": cuda.compiler_version, "GENCODE": gencode_flags(build.archs)}
    else:
        given["GFX"] = build.archs
    command = [f"{programs}/cmake", f"-S{WRAPPER}", "-Wno-dev", "-DCMAKE_MAKE_PROGRAM=true"]
    command += [f"-DKERNELWATCH_{name}={value}" for name, value in given.items()]
    place = 'cp -r "$1" tree && tree=$PWD/tree' if depth == "generate" else "tree=$1"
    folder = "$tree/../build" if depth == "build" else "build"
    script = f'{place}; shift; echo "$tree"; exec "$@" -B "{folder}" -DKERNELWATCH_TREE="$tree"'
    access = replace(access, readable=[*access.readable, WRAPPER, programs.parent])
    try:
        with sandbox.start(["/bin/sh", "-c", script, "sh", root, *command], access) as cmake:
            output, errors = cmake.finish(TIMEOUTS_S[depth])
    except ChildStopped as error:
        raise CannotCheck(f"CMake was stopped while it configured {tree_name(label)}: {error}.") from error
    tree = output.partition("\n")[0]
    _raise_first_error(errors.replace(f"{tree}/", ""), label)
    if DONE not in output:
        raise CannotCheck(f"CMake ended early for {tree_name(label)}: {code(errors.strip()[-300:])}.")
    try:
        return parse_configuration(output, errors, tree, cuda)
    except (ValueError, KeyError, TypeError) as error:
        raise CannotCheck(f"kernelwatch cannot read CMake's output for {tree_name(label)}.") from error


def _raise_first_error(errors: str, label: str) -> None:
    for report in re.findall(r"^CMake Error.*?(?=^CMake |\Z)", errors, re.MULTILINE | re.DOTALL):
        if STOPPED in report:
            continue
        heading, _, body = report.partition("Call Stack")[0].partition("\n")
        # The first place that is the commit's own: the wrapper's keep an absolute path, or end the stack.
        places = re.findall(r"(?:^|\s)((?!/)[\w./-]+(?:\.cmake|\.txt)):(\d+)", report)
        path, line = next((at for at in places if "/" in at[0] or at[0].endswith(".txt")), ("CMakeLists.txt", 1))
        message = " ".join((body.strip() or heading).split()).rstrip(".")
        if (syntax := SYNTAX_ERROR.search(report)) and not SYNTAX_ERROR.search(message):
            message = f"{syntax[0]}: {message}"
        raise CMakeError(label, message, Location(path=path, line=int(line)))


class Project:
    """One tree's CMake. Builds are configured side by side, each once."""

    def __init__(self, tree: Tree, root: Path, sandbox: Sandbox, pool: ThreadPoolExecutor) -> None:
        self.tree, self._root, self._sandbox, self._pool = tree, root, sandbox, pool
        self._digest = _digest_of(tree, _is_always_read)
        self._lock, self._digest_with_sources = Lock(), ""
        self._started: dict[tuple[Build, tuple[str, ...]], Future[Configuration]] = {}
        self._settings = {"TORCH": pinned_torch(tree) or "0", "TORCH_INCLUDE": "/torch/include"}

    def start(self, build: Build, generating: tuple[str, ...] = ()) -> Future[Configuration]:
        """`generating` has the folders whose generators really run."""
        if (key := (build.recipe, generating)) not in self._started:
            self._started[key] = self._pool.submit(self._configure, build, generating)
        return self._started[key]

    def _configure(self, build: Build, generating: tuple[str, ...]) -> Configuration:
        if "CMakeLists.txt" not in self.tree.paths:
            raise CMakeError(self.tree.label, "CMakeLists.txt does not exist", TOP)
        try:
            configuration = self._cached(build, generating, has_sources=False)
        except CMakeError as error:
            if error.message != NEEDS_SOURCES:
                raise
            self._write_sources()
            configuration = self._cached(build, generating, has_sources=True)
        if not configuration.sources:
            raise CMakeError(self.tree.label, "No target has a GPU source", TOP)
        return configuration

    def _cached(self, build: Build, generating: tuple[str, ...], *, has_sources: bool) -> Configuration:
        """Generators take seconds, and many pull requests share a base."""
        digest = self._digest_with_sources if has_sources else self._digest
        memo, key = Memo(digest, self._settings, generating), build.recipe.model_dump_json()
        if key in (known := memo.get([key])):
            return Configuration.model_validate_json(known[key])
        settings, root, label = {**self._settings, "HAS_SOURCES": has_sources}, self._root, self.tree.label

        def run(folders: tuple[str, ...]) -> Configuration:
            depth: Depth = "generate" if folders else "outline"
            given = settings | {"GENERATING": ";".join(folders)}
            return run_cmake(str(root), build, depth, label, self._sandbox, Access([root]), given)

        try:
            configuration = run(generating)
        except CMakeError as error:
            if generating == EVERYWHERE or "generat" not in error.message.lower():
                raise
            configuration = run(EVERYWHERE)  # some CMake insists on a generator's output
        memo.put({key: configuration.model_dump_json()})
        return configuration

    def _write_sources(self) -> None:
        with self._lock:
            if not self._digest_with_sources:
                with self.tree.exported(lambda path: _may_be_read(path) and not _is_always_read(path)) as sources:
                    shutil.copytree(sources, self._root, dirs_exist_ok=True)
                self._digest_with_sources = _digest_of(self.tree, _may_be_read)


def generator_folders(changed: Collection[str]) -> tuple[str, ...]:
    """Where generators must run to test these Python files. Any generator may import one that is not a generator."""
    if all(Path(path).name.startswith("generate") for path in changed):
        return tuple(sorted({path.rpartition("/")[0] for path in changed}))
    return EVERYWHERE


def _is_always_read(path: str) -> bool:
    return is_cmake_file(path) or is_generator(path)


def _may_be_read(path: str) -> bool:
    return path.startswith(("CMakeLists.txt", "cmake/", "csrc/", "requirements/"))


def _digest_of(tree: Tree, is_read: Callable[[str], bool]) -> str:
    """A hash of all that CMake sees of a tree, and of our own code that runs it."""
    seen = [(path, tree.digest(path) if is_read(path) else "") for path in sorted(filter(_may_be_read, tree.paths))]
    ours = [*sorted(WRAPPER.iterdir()), *sorted(WRAPPER.parent.glob("configur*.py"))]
    return hashlib.sha256(repr((seen, list(map(Path.read_bytes, ours)))).encode()).hexdigest()


@contextmanager
def project_of(tree: Tree, sandbox: Sandbox) -> Iterator[Project]:
    with tree.exported(_is_always_read) as root, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for path in tree.paths:  # globs need the sources' names, but CMake rarely reads their text
            if path.startswith("csrc/"):
                Path(root, path).parent.mkdir(parents=True, exist_ok=True)
                Path(root, path).touch()
        try:
            yield Project(tree, Path(root), sandbox, pool)
        finally:
            pool.shutdown(cancel_futures=True)
