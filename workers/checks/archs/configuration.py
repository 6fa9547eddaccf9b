"""What a commit's CMake would build, as the wrapper prints it."""

import re
from collections import defaultdict
from functools import cached_property

from config_tables.catalogue import Frozen
from config_tables.hardware.cuda import Images, Toolkit
from workers.core.report import Location

Sources = dict[str, Images]
HELPERS = "cmake/utils.cmake"
BUILD_FOLDER = re.compile(r"/\S*?/build/")


class Choice(Frozen):
    """One intersection of a kernel's arch list with the build's."""

    listed: tuple[str, ...]
    targeted: tuple[str, ...]
    chosen: tuple[str, ...]
    location: Location


class Unit(Frozen):
    """One source of one library."""

    path: str
    library: str
    flags: tuple[str, ...]
    gfx: tuple[str, ...] = ()
    choices: tuple[int, ...] = ()

    @property
    def is_gpu_code(self) -> bool:
        return self.path.endswith((".cu", ".hip"))

    @property
    def options(self) -> set[str]:
        """Its flags other than the archs, in a form that compares equal between two build folders."""
        return {BUILD_FOLDER.sub("", flag) for flag in self.flags if "code=" not in flag and flag != "-gencode"}

    @property
    def macros(self) -> dict[str, str]:
        return dict(flag[2:].partition("=")[::2] for flag in self.flags if flag.startswith("-D"))


class Pin(Frozen):
    repository: str
    tag: str


class Configuration(Frozen):
    cuda: Toolkit | None
    """None for ROCm."""
    units: list[Unit]
    choices: dict[int, Choice]
    pins: dict[str, Pin]
    unrun_generators: list[str]
    targets: set[str]
    unknown_targets: set[str]
    """Those that a command was given before anything had defined them."""
    steps: set[tuple[str, str]]
    """What CMake does besides compiling, such as "link torch", with the target that it is for, if any."""
    files: set[str]
    """The CMake files that ran."""
    absent: set[str]
    """The sources that did not exist when CMake finished."""

    @cached_property
    def sources(self) -> Sources:
        """The GPU code, with what each file is compiled for."""
        words = defaultdict[str, list[str]](list)
        for unit in sorted(self.units, key=lambda unit: unit.path):
            if unit.is_gpu_code:
                words[unit.path] += [flag for flag in unit.flags if "code=" in flag] if self.cuda else unit.gfx
        if self.cuda is None:
            return {path: Images(sass=tuple(sorted({*gfx}))) for path, gfx in words.items()}
        return {path: Images.from_flags(" ".join(flags), self.cuda) for path, flags in words.items()}

    @cached_property
    def paths(self) -> set[str]:
        return {unit.path for unit in self.units}

    @cached_property
    def has_gencode(self) -> bool:
        return self.cuda is None or any("code=" in flag for unit in self.units for flag in unit.flags)

    def choices_for(self, path: str) -> list[Choice]:
        numbers = (number for unit in self.units if unit.path == path for number in unit.choices)
        return [self.choices[number] for number in numbers if number in self.choices]


def parse_configuration(output: str, errors: str, root: str, cuda: Toolkit | None) -> Configuration:
    lines = defaultdict(list)
    for line in re.findall(r"^-- kernelwatch\t(.*)$", output.replace(f"{root}/", "").replace(root, "."), re.MULTILINE):
        kind, *fields = line.split("\t")
        lines[kind].append(fields)
    targets, places = {name: rest for name, *rest in lines["target"]}, _places(errors.replace(f"{root}/", ""))
    return Configuration(
        cuda=cuda,
        units=list(dict.fromkeys(_unit(cuda, library, targets[library], rest) for library, *rest in lines["source"])),
        choices={
            int(number): Choice(
                listed=_list(listed), targeted=_list(targeted), chosen=_list(chosen), location=places[number]
            )
            for number, listed, targeted, chosen in lines["choice"]
        },
        pins={name: Pin(repository=repository, tag=tag) for name, repository, tag in lines["pin"]},
        unrun_generators=[script for (script,) in lines["unrun"]],
        targets=set(targets),
        unknown_targets={name for (name,) in lines["unknown"]},
        steps={(target, BUILD_FOLDER.sub("", step)) for target, step in lines["step"]},
        files={path for (path,) in lines["file"]},
        absent={path for (path,) in lines["absent"]},
    )


def _unit(cuda: Toolkit | None, library: str, target: list[str], source: list[str]) -> Unit:
    shared_options, shared_definitions, shared_includes, standard, gfx, gpu_flags, cxx_flags = target
    path, options, flags, definitions, includes, choices = source
    language = "CXX" if not path.endswith((".cu", ".hip")) else "CUDA" if cuda else "HIP"
    words = [
        *(f"-D{name.removeprefix('-D')}" for name in _list(_for(language, f"{shared_definitions};{definitions}"))),
        *(f"-I{folder}" for folder in _list(_for(language, f"{includes};{shared_includes}"))),
        *(cxx_flags if language == "CXX" else gpu_flags).split(),
        *([f"-std=c++{standard}"] if standard else []),
        *_list(_for(language, f"{shared_options};{options}")),
        *flags.split(),
    ]
    path = re.sub(r"^/.*?/build/", "", path)
    return Unit(path=path, library=library, flags=tuple(words), gfx=_list(gfx), choices=tuple(map(int, _list(choices))))


def _for(language: str, text: str) -> str:
    """Evaluates the one kind of generator expression that vLLM uses for flags."""
    condition = r"\$<\$<COMPILE_LANGUAGE:([\w,]+)>:([^<>]*)>"
    return re.sub(condition, lambda found: found[2] if language in found[1].split(",") else "", text)


def _list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, text.split(";")))


def _places(errors: str) -> dict[str, Location]:
    places: dict[str, Location] = defaultdict(lambda: Location(path="CMakeLists.txt"))
    for number, stack in re.findall(r"kernelwatch choice (\d+)\nCall Stack.*\n((?:  .*\n)+)", errors):
        frames = [(path, int(line)) for path, line in re.findall(r"^  ([^/].*):(\d+) ", stack, re.MULTILINE)]
        if callers := [frame for frame in frames if frame[0] != HELPERS] or frames:
            places[number] = Location(path=callers[0][0], line=callers[0][1])
    return places
