"""Runs a commit's own CMake for one build, and learns what each CUDA source is compiled for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from config_tables.cuda import Images, gencode_flags
from workers.report import CannotCheck, Location
from workers.source.child import ChildStopped
from workers.source.sandbox import Access, Sandbox
from workers.source.tree import Tree
from workers.task import Build
from workers.wording import code

WRAPPER = Path(__file__).parent / "wrapper"
TIMEOUT_S = 30
DONE, STOPPED = "-- kernelwatch is done", "Stopping before generation"

Sources = dict[str, Images]


class CMakeError(CannotCheck):
    def __init__(self, label: str, complaint: str, location: Location, *, is_syntax: bool) -> None:
        super().__init__(
            f"CMake stops at {code(f'{location.path}:{location.line}')} of {code(label)}: {code(complaint)}."
        )
        self.complaint, self.location, self.is_syntax = complaint, location, is_syntax


def is_cmake_file(path: str) -> bool:
    return path == "CMakeLists.txt" or (path.startswith(("cmake/", "csrc/")) and path.endswith(".cmake"))


class Project:
    def __init__(self, tree: Tree, root: Path, sandbox: Sandbox) -> None:
        self._label, self._root, self._sandbox = tree.label, root, sandbox
        self._configured: dict[Build, Sources] = {}
        pin = re.search(r"^torch\s*==\s*([\d.]+)", tree.text("requirements/cuda.txt") or "", re.MULTILINE)
        self._torch = pin[1] if pin else "0"

    def sources(self, build: Build) -> Sources:
        if build.recipe not in self._configured:
            self._configured[build.recipe] = self._configure(build)
        return self._configured[build.recipe]

    def _configure(self, build: Build) -> Sources:
        from cmake import CMAKE_BIN_DIR  # slow to import

        settings = {
            "TREE": self._root,
            "TORCH": self._torch,
            "PROCESSOR": "aarch64" if build.arm else "x86_64",
            "CUDA": build.cuda,
            "NVCC": build.cuda.compiler_version,
            "GENCODE": gencode_flags(build.archs),
        }
        programs = Path(CMAKE_BIN_DIR)
        command = [f"{programs}/cmake", f"-S{WRAPPER}", "-B", "build", "-Wno-dev", "-DCMAKE_MAKE_PROGRAM=true"]
        command += [f"-DKERNELWATCH_{name}={value}" for name, value in settings.items()]
        try:
            with self._sandbox.start(command, Access(readable=[self._root, WRAPPER, programs.parent])) as cmake:
                output, errors = cmake.finish(TIMEOUT_S)
        except ChildStopped as error:
            raise CannotCheck(f"The CMake of {code(self._label)} was stopped: {error}.") from error
        self._raise_first_error(errors)
        if DONE not in output:
            raise CannotCheck(f"The CMake of {code(self._label)} ended early: {code(errors.strip()[-300:])}.")

        flags: dict[str, str] = defaultdict(str)
        for path, options in re.findall(r"^-- kernelwatch\t(.*)\t(.*)$", output, re.MULTILINE):
            flags[re.sub(r"^/.*?/build/", "", path.removeprefix(f"{self._root}/"))] += f" {options}"
        if not flags:
            raise CannotCheck(f"The CMake of {code(self._label)} builds no CUDA source that kernelwatch can see.")
        return {path: Images.from_flags(options, build.cuda) for path, options in sorted(flags.items())}

    def _raise_first_error(self, errors: str) -> None:
        for report in re.findall(r"^CMake Error.*?(?=^CMake |\Z)", errors, re.MULTILINE | re.DOTALL):
            if STOPPED in report:
                continue
            report = report.replace(f"{self._root}/", "")
            heading, _, body = report.partition("Call Stack")[0].partition("\n")
            # The first place that is the commit's own: the wrapper's keep an absolute path, or end the stack.
            place = re.search(r"(?:^|\s)((?!/)[\w./-]+(?:\.cmake|\.txt)):(\d+)", report)
            location = Location(path=place[1], line=int(place[2])) if place else Location(path="CMakeLists.txt")
            complaint = " ".join((body.strip() or heading).split()).rstrip(".")
            is_syntax = bool(re.search("Parse error|not properly nested|Syntax error|Invalid character", report))
            raise CMakeError(self._label, complaint, location, is_syntax=is_syntax)


@contextmanager
def project_of(tree: Tree, sandbox: Sandbox) -> Iterator[Project]:
    if "CMakeLists.txt" not in tree.paths:
        raise CannotCheck(f"{code(tree.label)} has no `CMakeLists.txt`.")
    with tree.exported(is_cmake_file) as folder:
        root = Path(folder)
        for path in tree.paths:  # globs need the sources' names, and nothing needs their text
            if path.startswith("csrc/") and not is_cmake_file(path):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).touch()
        yield Project(tree, root, sandbox)
