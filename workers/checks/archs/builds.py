"""The builds to check: a commit's release builds, and those of people who build from source."""

import re
from collections.abc import Collection, Iterable, Sequence

from config_tables.hardware.builds import ONE_GPU, OTHER_GPUS, Build
from config_tables.hardware.cuda import ARCH, TOOLKITS_WITH, Images, Toolkit, split_target
from config_tables.hardware.gpus import known_sms
from workers.checks.archs.coverage import Side
from workers.checks.archs.failures import PipelineError
from workers.checks.archs.pipeline import VARIABLE, DockerBuild, docker_builds, expand, place_of
from workers.core.errors import CannotCheck
from workers.core.report import Location
from workers.core.wording import code
from workers.repo.cmake import DOCKERFILES, PIPELINE, ROCM_DOCKERFILES
from workers.repo.tree import Tree

CUDA, ARCHS = "CUDA_VERSION", "TORCH_CUDA_ARCH_LIST"
MAX_BUILDS, MAX_UNCATALOGUED = 24, 8


def release_builds(tree: Tree) -> list[Build]:
    """Wheels come first. Without a pipeline that builds it, the Dockerfile's defaults are the one build."""
    dockerfile = next((path for path in DOCKERFILES if path in tree.paths), DOCKERFILES[0])
    commands = [each for each in docker_builds(tree) if each.dockerfile in (None, dockerfile)]
    if dockerfile not in tree.paths:
        advice, location = "The release builds need it.", place_of(dockerfile, tree, PIPELINE)
        raise PipelineError(
            tree.label, f"{code(dockerfile)} does not exist", advice, location, is_certain=bool(commands)
        )
    commands = commands or [DockerBuild(dockerfile, None, {}, is_arm=False)]
    text = tree.text(dockerfile) or ""
    builds = list(
        dict.fromkeys(_build(tree, dockerfile, _variables(text, command.arguments), command) for command in commands)
    )
    if len(builds) > MAX_BUILDS:
        raise CannotCheck(f"{code(PIPELINE)} has over {MAX_BUILDS} different CUDA builds, which is the limit.")
    return [*sorted(builds, key=lambda build: (build.product != "wheel", build.arm)), *_rocm_builds(tree)]


def source_builds(releases: Sequence[Build], configured: Collection[Side], trees: Iterable[Tree]) -> list[Build]:
    """One for each NVIDIA GPU that the catalogue or CMake names, and one for the AMD GPUs that no release is for."""
    if not configured:  # what stops every release stops these too
        return []
    toolkits, builds = [build.cuda for build in releases if build.cuda], []
    for sm in sorted({*known_sms(), *sorted(_named_sms(configured) - {*known_sms()})[-MAX_UNCATALOGUED:]}):
        # Only the newest toolkit can be expected to have a target that we know nothing about.
        is_new = sm not in TOOLKITS_WITH and sm > 90
        candidates = sorted(toolkits, key=lambda cuda: cuda.version, reverse=True) if is_new else toolkits
        if cuda := next((cuda for cuda in candidates if not cuda.lacks(str(cuda.number_of(sm)))), None):
            builds.append(Build(archs=f"{cuda.number_of(sm) / 10:.1f}", cuda=cuda, product=ONE_GPU, only_for=sm))
    released = {gfx for build in releases if not build.cuda for gfx in build.archs.split(";")}
    text = "".join(tree.text("CMakeLists.txt") or "" for tree in trees)
    if others := sorted({*re.findall(r'(?<=[";])gfx[0-9a-f]{3,4}(?=[";])', text)} - released):
        builds.append(Build(archs=";".join(others[:64]), cuda=None, product=OTHER_GPUS))
    return builds


def _named_sms(sides: Iterable[Side]) -> set[int]:
    return {
        cuda.gpu_numbered(split_target(target)[0])
        for side in sides
        if (cuda := side.build.cuda)
        for choice in side.configuration.choices.values()
        for target in Images.from_archs(choice.listed).sass
    }


def _rocm_builds(tree: Tree) -> list[Build]:
    dockerfile = next(filter(None, map(tree.text, ROCM_DOCKERFILES)), "")
    found = re.search(r"^\s*ARG\s+PYTORCH_ROCM_ARCH=[\"']?(gfx\w+(?:;gfx\w+){0,63})", dockerfile, re.MULTILINE)
    return [Build(archs=found[1], cuda=None, product="image")] if found else []


def paired(before: Sequence[Build], after: Sequence[Build]) -> list[tuple[Build | None, Build | None]]:
    """Each build with its counterpart: the same one, else the same CUDA version, else the one that it replaces."""
    old, new = list(before), list(after)
    pairs: list[tuple[Build | None, Build | None]] = []
    for key in (lambda b: b, lambda b: b.name, lambda b: (b.product, b.arm, b.cuda is None)):
        for build in list(new):
            if match := next((other for other in old if key(other) == key(build)), None):
                pairs.append((match, build))
                old.remove(match)
                new.remove(build)
    # Two builds of one name, on two versions of Ubuntu say, are one build here while their archs agree.
    pairs += [(build, next((other for other in after if other.name == build.name), None)) for build in old]
    return pairs + [(None, build) for build in new]


def _build(tree: Tree, dockerfile: str, values: dict[str, str], command: DockerBuild) -> Build:
    def invalid(headline: str, advice: str, text: str, *, is_certain: bool = False) -> PipelineError:
        place = place_of(text, tree, PIPELINE, dockerfile) if text else Location(path=dockerfile)
        return PipelineError(tree.label, headline, advice, place, is_certain=is_certain)

    for name in (CUDA, ARCHS):
        if not values.get(name, "").strip():
            raise invalid(f"A release build does not set {code(name)}", f"Set it in {code(dockerfile)}.", "")
        if unset := VARIABLE.search(values[name]):
            advice = f"The build takes {code(name)} from it. Define it, or correct its name."
            raise invalid(f"A release build uses {code(unset['name'])}, which is not defined", advice, unset[0])
    for arch in filter(None, re.split(r"[\s;]+", values[ARCHS])):
        if not re.fullmatch(ARCH.pattern, arch):  # with torch, case matters
            is_name = arch.removesuffix("+PTX").replace("+", "").isalpha()  # such as Ampere, which torch may know
            who = "kernelwatch does not know" if is_name else "torch refuses"
            headline = f"{who} {code(arch)} in the arch list of a release build"
            raise invalid(headline, "Write the list like `8.0 9.0a 10.0+PTX`.", arch, is_certain=not is_name)
    try:
        cuda = Toolkit.parse(values[CUDA])
    except ValueError as error:
        raise invalid(f"A release build has the CUDA version {code(values[CUDA])}", str(error), values[CUDA]) from None
    return Build(
        archs=values[ARCHS], cuda=cuda, product="wheel" if command.stage == "build" else "image", arm=command.is_arm
    )


def _variables(dockerfile: str, arguments: dict[str, str]) -> dict[str, str]:
    """As they are where the Dockerfile first sets the arch list. An argument counts only once it is declared."""
    values: dict[str, str] = {}
    for keyword, name, text in re.findall(r"^[ \t]*(ARG|ENV)[ \t]+(\w+)(?:[= ](.*))?", dockerfile, re.MULTILINE):
        if keyword == "ARG" and name in arguments:
            values[name] = arguments[name]
        elif text.strip():
            values[name] = expand(text.strip().strip("'\""), values)[:1000]
        if name == ARCHS and keyword == "ENV":
            break
    return values
