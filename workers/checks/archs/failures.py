"""A build definition that does not work, and whether that is certain."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from config_tables.hardware.builds import ONE_GPU, Build
from workers.core.errors import CannotCheck
from workers.core.report import Finding, Location
from workers.core.wording import code, listed, tree_name
from workers.repo.cmake import is_cmake_file
from workers.repo.tree import Change, Tree

SYNTAX_ERROR = re.compile(
    "Parse error|not properly nested|Syntax error|Invalid character|does not recognize sub-command"
)
MISSING_FILE = re.compile(
    r"(?:include could not find requested file: )?((?:cmake|csrc)/\S+|CMakeLists.txt)(?: does not exist)?"
)
UNKNOWN_COMMAND = re.compile(r'Unknown CMake command "(\w+)"')
REFUSED_ARCHS = re.compile(r"\b(?:no|none|unsupported)\b.{0,40}\barch(?:s|es|itectures?)?\b", re.IGNORECASE)


class PipelineError(CannotCheck):
    """The release builds cannot be read. On the head that is a finding, and on the base it is "not checked"."""

    def __init__(self, label: str, headline: str, advice: str, location: Location, *, is_certain: bool = True) -> None:
        super().__init__(f"The release builds of {tree_name(label)} cannot be read. {headline}.")
        self.finding = Finding(
            check="archs",
            rule="pipeline-error",
            severity="error" if is_certain else "warning",
            headline=headline,
            detail=advice,
            paths=[location.path],
            locations=[location],
        )


class CMakeError(CannotCheck):
    def __init__(self, label: str, message: str, location: Location) -> None:
        self.message, self.location, self._place = message, location, code(f"{location.path}:{location.line}")
        super().__init__(f"CMake fails at {self._place} in {tree_name(label)}: {code(message)}.")

    @property
    def refuses_archs(self) -> bool:
        """Whether the commit's CMake says that it supports none of the build's GPUs."""
        return bool(REFUSED_ARCHS.search(self.message))

    def finding(self, change: Change, builds: Sequence[Build]) -> Finding:
        """An error only if the cause cannot be the compiler, torch and network that are missing here."""
        detail, is_certain = f"{code(self.message)}.", bool(SYNTAX_ERROR.search(self.message))
        if missing := MISSING_FILE.fullmatch(self.message):
            is_certain = missing[1] not in change.head.paths
        elif (unknown := UNKNOWN_COMMAND.search(self.message)) and (meant := _meant(unknown[1], change.base)):
            is_certain = True
            if "Did you mean" not in self.message:  # newer versions of CMake say so themselves
                detail += " Nothing defines it." if meant == unknown[1].lower() else f" Did you mean {code(meant)}?"
        if self.refuses_archs:
            is_certain = not builds[0].is_from_source  # a maintainer may mean to stop supporting a GPU
        archs = f" ({code(builds[0].archs)})" if len(builds) == 1 else ""
        detail += f" This affects {build_names(build.name for build in builds)}{archs}."
        if not (is_certain or self.refuses_archs):
            detail += " CMake ran without a compiler, torch or network."
        return Finding(
            check="archs",
            rule="cmake-error",
            severity="error" if is_certain else "warning",
            headline=f"CMake fails at {self._place}",
            detail=detail,
            paths=[self.location.path],
            locations=[self.location],
            identity=self.message,
        )


def build_names(names: Iterable[str]) -> str:
    return listed(dict.fromkeys("source builds for one GPU" if ONE_GPU in name else f"the {name}" for name in names), 4)


def _meant(command: str, base: Tree) -> str | None:
    """The base's command that it is a misspelling of. Any other name may be one that torch or a dependency defines."""
    text = "\n".join(base.text(path) or "" for path in base.paths if is_cmake_file(path)).lower()
    called = set(re.findall(r"^\s*(\w+)\s*\(", text, re.MULTILINE)) - {command.lower()}
    defined = re.findall(r"^\s*(?:function|macro)\s*\(\s*(\w+)", text, re.MULTILINE)
    return next(iter(get_close_matches(command.lower(), [*called, *defined], n=1, cutoff=0.85)), None)
