"""Reads the `docker build` commands of the release pipeline, and checks them against their Dockerfiles."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import yaml

from config_tables.catalogue import SAFE_LOADER
from workers.checks.archs.failures import PipelineError
from workers.checks.archs.rules import Problem
from workers.core.report import Location
from workers.core.wording import code
from workers.repo.cmake import PIPELINE
from workers.repo.tree import Change, Tree

MAX_STEPS = 2000
OPTIONS = ("--build-arg", "--target", "--file")
VARIABLE = re.compile(r"\$+(\{)?(?P<name>\w+)(?(1)\}?)")
BUILT_IN_ARGUMENTS = re.compile(r"BUILDKIT_\w+|\w+_PROXY|SOURCE_DATE_EPOCH", re.IGNORECASE)


@dataclass(frozen=True)
class DockerBuild:
    dockerfile: str | None
    stage: str | None
    arguments: dict[str, str]
    is_arm: bool
    options: tuple[str, ...] = ()


@lru_cache(maxsize=2)  # a review asks three times about the base, and about the head
def docker_builds(tree: Tree) -> list[DockerBuild]:
    advice = "No release can be built until this is fixed."
    try:
        return [
            build for step in _steps(yaml.load(tree.text(PIPELINE) or "", SAFE_LOADER)) for build in builds_of(*step)
        ]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        headline = f"{code(PIPELINE)} is not valid YAML at line {line}: {code(error.problem)}"
        raise PipelineError(tree.label, headline, advice, Location(path=PIPELINE, line=line)) from None
    except (yaml.YAMLError, ValueError, TypeError, AttributeError, RecursionError) as error:
        headline, advice = f"kernelwatch cannot read {code(PIPELINE)}: {code(error)}", "Check its steps and quotes."
        raise PipelineError(tree.label, headline, advice, Location(path=PIPELINE), is_certain=False) from None


def pipeline_problems(tree: Tree) -> Iterator[Problem]:
    def problem(rule: str, name: str, evidence: str = "") -> Problem:
        return Problem(rule, PIPELINE, None, "release pipeline", evidence, place_of(name, tree, PIPELINE), name)

    read = cache(tree.text)
    for build in docker_builds(tree):
        for option in set(build.options) - {*OPTIONS}:
            if get_close_matches(option, OPTIONS, cutoff=0.85):
                yield problem("unknown-option", option)
        if not (path := build.dockerfile) or not re.fullmatch(r"docker/[\w./-]+", path):
            continue
        if path not in tree.paths:
            yield problem("missing-dockerfile", path)
        elif text := read(path):
            stages = re.findall(r"^\s*from\s.*\sas\s+(\S+)", text.replace("\\\n", " ").lower(), re.MULTILINE)
            if build.stage and "$" not in build.stage and build.stage.lower() not in stages:
                yield problem("missing-stage", build.stage, code(path))
            for name in filter(str.isidentifier, build.arguments):
                if not re.search(rf"\b{name}\b", text) and not BUILT_IN_ARGUMENTS.fullmatch(name):
                    yield problem("unused-build-arg", name, code(path))


def steps_of(tree: Tree) -> list[dict[str, Any]]:
    """Call it only for a pipeline that `docker_builds` can read."""
    return [step for step, _ in _steps(yaml.load(tree.text(PIPELINE) or "", SAFE_LOADER))]


def scripts_of(tree: Tree) -> set[str]:
    return {script_of(step) for step in steps_of(tree)}


def changed_arguments(change: Change) -> set[str]:
    """The names of the build arguments that gain or lose a value."""
    before, after = (
        {pair for build in docker_builds(tree) for pair in build.arguments.items()}
        for tree in (change.base, change.head)
    )
    return {name for name, _ in before ^ after}


def place_of(text: str, tree: Tree, *paths: str) -> Location:
    """The first line that has this text, in the first of these files that has it."""
    lines = ((path, *line) for path in paths for line in enumerate((tree.text(path) or "").splitlines(), 1))
    places = (Location(path=path, line=number) for path, number, line in lines if text in line.partition("#")[0])
    return next(places, Location(path=paths[-1]))


def expand(word: str, variables: Mapping[str, Any]) -> str:
    if "$" not in word:
        return word
    plain = {name: str(value) for name, value in variables.items() if isinstance(value, str | int | float)}
    return VARIABLE.sub(lambda found: plain.get(found["name"], found[0]), word)


def _steps(pipeline: Any) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Steps at any depth of groups, each with the variables in force there."""
    unseen: list[tuple[Any, dict[str, Any]]] = [(pipeline, {})]
    for _ in range(MAX_STEPS):  # YAML's aliases can nest without end
        if not unseen:
            return
        step, outer = unseen.pop()
        if isinstance(step, dict):
            variables = outer | (step.get("env") or {})
            yield step, variables
            unseen += [(inner, variables) for inner in reversed(step.get("steps") or [])]
    raise ValueError(f"it has more than {MAX_STEPS} steps")


def commands_of(step: dict[str, Any]) -> list[Any]:
    commands = step.get("commands") or step.get("command") or []
    return commands if isinstance(commands, list) else [commands]


def script_of(step: dict[str, Any]) -> str:
    return "\n".join(command for command in commands_of(step) if isinstance(command, str))


def builds_of(step: dict[str, Any], variables: dict[str, Any]) -> Iterator[DockerBuild]:
    label = " ".join(word for word in (step.get("label"), step.get("agents", {}).get("queue")) if isinstance(word, str))
    for line in re.findall(r"docker (?:buildx )?build\b.*", re.sub(r"\\\r?\n", " ", script_of(step))):
        words = [expand(word, variables) for word in shlex.split(line)]
        yield DockerBuild(
            dockerfile=next(iter(_option(words, "-f", "--file")), None),
            stage=next(iter(_option(words, "--target")), None),
            arguments=dict(argument.partition("=")[::2] for argument in _option(words, "--build-arg")),
            is_arm=bool(re.search("arm64|aarch64", label)),
            options=tuple(word.partition("=")[0] for word in words if word.startswith("--")),
        )


def _option(words: list[str], *names: str) -> list[str]:
    spaced = [value for name, value in pairwise(words) if name in names]
    return spaced + [word.partition("=")[2] for word in words if word.startswith(tuple(f"{n}=" for n in names))]
