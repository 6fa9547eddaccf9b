"""Finds functions that a build uses, while it leaves out their definition or their declaration.

Mostly a feature macro is on without the file that it guards, or ROCm binds an op that only CUDA builds.
This reads text, so it only warns: only a build proves it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from workers.checks.archs.configuration import Unit
from workers.checks.archs.coverage import Side, targets_of
from workers.checks.archs.preprocessing import Conditions, holds, without_comments
from workers.checks.archs.rules import Problem
from workers.core.report import Location
from workers.core.wording import code, file_names, listed
from workers.repo.tree import MAX_FILE_BYTES, Tree

SYMBOL_RULES = ("unbuilt-callee", "undeclared-op", "undefined-op")
# A function at the margin that other files can link to, up to the `{` of its body or the `;` of its declaration.
FUNCTION = re.compile(
    r"^(?!static|inline|template|__|TORCH_|STABLE_)[A-Za-z][\w:<>, *&]{0,200}[ *&\n](\w+)\([^;{}]{0,2000}\)\s*([{;])",
    re.MULTILINE,
)
BEFORE_A_CALL = re.compile(r"(?:^\s+|[(,={;]\s*|\breturn\s+)$")
BEFORE_AN_ADDRESS = re.compile(r"(?:[(,]\s*|^\s+)&$")
BINDING = re.compile(r"\.(?:impl|def)\([^;&]{0,200}&(\w+)\s*\)")
HEADER = re.compile(r"\.(h|cuh|hpp|inl|inc)$")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)
OWN_MACRO = re.compile(r"(?:VLLM|ENABLE)_\w+")
SET_BY_THE_BUILD = re.compile(f"defined|USE_ROCM|CUDA_VERSION|{OWN_MACRO.pattern}")
"""Any other macro may come from a header that is not read here."""


def read_sources(tree: Tree) -> dict[str, str]:
    """All at once, which is much faster in git. Links and huge files are left out."""
    paths = sorted(path for path in tree.paths if path.startswith("csrc/") and not tree.is_link(path))
    paths = [path for path, size in zip(paths, tree.sizes(paths), strict=True) if size <= MAX_FILE_BYTES]
    return {path: data.decode(errors="replace") for path, data in zip(paths, tree.contents(paths), strict=True)}


def symbol_inputs(side: Side) -> object:
    """All that these rules read of a build. Where only a file's archs change, they need not run."""
    units = [(unit.path, unit.library, unit.macros) for unit in side.configuration.units]
    return side.build, side.configuration.has_gencode, units


@dataclass(frozen=True)
class _Mention:
    name: str
    path: str
    line: int
    conditions: tuple[str, ...]


class _Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.includes, self.text = path, INCLUDE.findall(text), without_comments(text)
        functions = list(FUNCTION.finditer(self.text))
        self.declared = {found[1] for found in functions if found[2] == ";"}
        self.definitions = [self._mention(found) for found in functions if found[2] == "{"]
        self.bindings = [self._mention(found) for found in BINDING.finditer(self.text)]

    def signatures(self, name: str) -> list[_Mention]:
        """Wherever the name has arguments: a declaration, a definition or a call."""
        return [
            self._mention(found)
            for found in self._find(name)
            if found[2] and not re.search(r"\w$", self._before(found))
        ]

    def uses(self, name: str) -> Iterator[_Mention]:
        for found in self._find(name):
            if (BEFORE_A_CALL if found[2] else BEFORE_AN_ADDRESS).search(self._before(found)):
                yield self._mention(found)

    def _find(self, name: str) -> Iterable[re.Match[str]]:
        return re.finditer(rf"({name})\b(\s*\()?", self.text) if name in self.text else ()

    def _before(self, found: re.Match[str]) -> str:
        return self.text[self.text.rfind("\n", 0, found.start()) + 1 : found.start()]

    def _mention(self, found: re.Match[str]) -> _Mention:
        line = self.text.count("\n", 0, found.start(1)) + 1
        return _Mention(found[1], self.path, line, self._conditions.at(found.start(1)))

    @cached_property
    def _conditions(self) -> Conditions:
        return Conditions(self.text)


_parse = lru_cache(maxsize=1000)(_Source)  # the base and the head share most files


class Symbols:
    def __init__(self, tree: Tree, paths: Collection[str]) -> None:
        """`paths` are the sources of all builds."""
        self._texts = read_sources(tree)
        self._sources = {path: self._source(path) for path in self._texts if path in paths}
        self._definitions = defaultdict[str, list[_Mention]](list)
        for definition in (each for source in self._sources.values() for each in source.definitions):
            self._definitions[definition.name].append(definition)
        self._in_headers = {
            name for path in self._texts if path.endswith("ops.h") for name in self._source(path).declared
        }
        self._uses, self._declarations = cache(self._find_uses), cache(self._find_declarations)
        self._included, self._is_anywhere = cache(self._find_included), cache(self._find_anywhere)

    def problems(self, sides: Iterable[Side]) -> Iterator[Problem]:
        for side in sides:
            build = _Build(side)
            for rule, path, use in (*self._of_uses(build), *self._of_bindings(build)):
                macros = sorted({macro for text in use.conditions for macro in re.findall(r"\w*ENABLE_\w+", text)})
                evidence = f"{file_names([use.path])} uses {code(use.name)}"
                evidence += f" under {listed(map(code, macros))}" if macros else ""
                place, name = Location(path=use.path, line=use.line), "" if rule == "unbuilt-callee" else use.name
                yield from (
                    Problem(rule, path, gpu, side.build.name, evidence, place, name) for gpu in targets_of(side.build)
                )

    def _of_uses(self, build: "_Build") -> Iterator[tuple[str, str, _Mention]]:
        for name, definitions in self._definitions.items():
            if build.units.keys().isdisjoint(paths := {each.path for each in definitions}):
                yield from (("unbuilt-callee", min(paths), use) for use in self._uses(name) if build.compiles(use))

    def _of_bindings(self, build: "_Build") -> Iterator[tuple[str, str, _Mention]]:
        for use in (each for source in self._sources.values() for each in source.bindings if build.compiles(each)):
            if use.name not in self._definitions and build.has_foreign_sources(use.path):
                continue
            built = [each for each in self._definitions.get(use.name, ()) if each.path in build.units]
            if not any(build.may_compile(each, use.path) for each in self._declarations(use.path, use.name)):
                yield "undeclared-op", use.path, use
            elif not (
                any(build.may_compile(each, each.path) for each in built) if built else self._is_anywhere(use.name)
            ):
                yield "undefined-op", use.path, use

    def _find_uses(self, name: str) -> list[_Mention]:
        """In the files that see a declaration of it."""
        sources = (each for each in self._sources.values() if name in self._in_headers or name in each.declared)
        return [use for source in sources for use in source.uses(name)]

    def _find_declarations(self, path: str, name: str) -> list[_Mention]:
        return [each for source in self._included(path) for each in source.signatures(name)]

    def _find_anywhere(self, name: str) -> bool:
        """Whether anything may define it, also in ways that `FUNCTION` does not find."""
        if name in self._definitions or any(source.signatures(name) for source in self._sources.values()):
            return True
        headers = (self._source(path) for path, text in self._texts.items() if name in text and HEADER.search(path))
        return any(name not in header.declared and header.signatures(name) for header in headers)

    def _find_included(self, path: str) -> list[_Source]:
        """A source, and the headers of the tree that it includes."""
        found, unseen = {path: self._sources[path]}, [self._sources[path]]
        while unseen:
            source = unseen.pop()
            folders = (source.path.rpartition("/")[0], "csrc")
            places = {os.path.normpath(f"{folder}/{name}") for name in source.includes for folder in folders}
            headers = {each: self._source(each) for each in (places & self._texts.keys()) - found.keys()}
            found |= headers
            unseen += headers.values()
        return list(found.values())

    def _source(self, path: str) -> _Source:
        return _parse(path, self._texts[path])


class _Build:
    """Which lines one configured build compiles."""

    def __init__(self, side: Side) -> None:
        self._cuda, self.units = side.build.cuda, defaultdict[str, list[Unit]](list)
        for unit in side.configuration.units:
            self.units[unit.path].append(unit)

    def compiles(self, line: _Mention) -> bool:
        return any(self._holds(line.conditions, unit) for unit in self.units.get(line.path, ()))

    def may_compile(self, line: _Mention, source: str) -> bool:
        """As part of this source. A condition on a macro that the build does not control is taken to hold."""
        known = [
            text
            for text in line.conditions
            if all(map(SET_BY_THE_BUILD.fullmatch, re.findall(r"\b[A-Za-z_]\w*", text)))
        ]
        return any(self._holds(known, unit) for unit in self.units[source])

    def has_foreign_sources(self, source: str) -> bool:
        """Whether its library includes files of a dependency, which are not read."""
        libraries = {unit.library for unit in self.units[source]}
        return any(not path.startswith("csrc/") and units[0].library in libraries for path, units in self.units.items())

    def _holds(self, conditions: Collection[str], unit: Unit) -> bool:
        if not conditions:
            return True
        macros = {name: int(value) if value.isdecimal() else 1 for name, value in unit.macros.items()}
        # These two come from CUDA's headers and from torch's CMake.
        macros |= {"CUDA_VERSION": self._cuda.major * 1000 + self._cuda.minor * 10} if self._cuda else {"USE_ROCM": 1}
        return all(holds(condition, macros) for condition in conditions)
