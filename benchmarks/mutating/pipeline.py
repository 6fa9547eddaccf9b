"""The oracle for the release pipeline: is it valid, and which CUDA versions and arch lists does it build?

Valid means YAML whose steps each have a type, whose keys are unique, whose dependencies exist, and whose commands
bash can parse. Real bash expands each `docker` command. The oracle shares PyYAML with kernelwatch, and nothing else.
"""

import re
import shutil
import subprocess
from functools import cache
from itertools import pairwise

import yaml

from mutating import Fails

PIPELINE, DOCKERFILE = ".buildkite/release-pipeline.yaml", "docker/Dockerfile"
STEP_TYPES = {"command", "commands", "group", "block", "input", "wait", "trigger"}
# No program can be found, and a restricted shell can neither name one by its path nor write a file.
FAKE_DOCKER = 'command_not_found_handle() { :; }; docker() { printf "%s\\t" "$@"; echo; }\n'


class PipelineOracle:
    def __init__(self, root):
        self.root = root

    def executed(self):
        """Buildkite reads all of it."""
        return {(PIPELINE, number + 1) for number in range(len((self.root / PIPELINE).read_text().splitlines()))}

    def observe(self):
        yield "the CUDA builds", sorted(sorted({build[:2] for build in step}) for step in cuda_builds(self.root))


def cuda_builds(root):
    """For each step that has any: its builds' CUDA version, arch list, and whether it runs on Arm."""
    try:
        pipeline = yaml.load((root / PIPELINE).read_text(), yaml.CSafeLoader)
        steps = list(_steps(pipeline))
        _check_dependencies(steps)
        defaults = dict(reversed(re.findall(r"^ARG (\w+)='?([^'\n]*)", (root / DOCKERFILE).read_text(), re.MULTILINE)))
        return list(filter(None, (set(_builds(step, pipeline.get("env") or {}, defaults)) for step in steps)))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise Fails(f"The pipeline is malformed: {error}") from error


def _steps(group):
    for step in group["steps"]:
        if step != "wait":
            if not STEP_TYPES & step.keys():
                raise Fails(f"The step {step.get('label')!r} has no type")
            yield step
            yield from _steps(step) if "group" in step else ()


def _as_list(value):
    return value if isinstance(value, list) else [value] if value else []


def _check_dependencies(steps):
    keys = [key for step in steps if (key := step.get("key") or step.get("id"))]
    if len(set(keys)) < len(keys):
        raise Fails("Two steps have the same key")
    for needed in (each for step in steps for each in _as_list(step.get("depends_on"))):
        if (needed["step"] if isinstance(needed, dict) else needed) not in keys:
            raise Fails(f"A step depends on {needed!r}, which does not exist")


def _builds(step, variables, defaults):
    commands = [command.replace("$$", "$") for command in _as_list(step.get("commands") or step.get("command"))]
    if errors := _bash("-n", "\n".join(commands)).stderr:
        raise Fails(errors)
    variables = tuple((name, str(value)) for name, value in (variables | (step.get("env") or {})).items())
    for command in (command for command in commands if DOCKERFILE in command):
        for words in (line.split("\t") for line in _bash("-r", FAKE_DOCKER + command, variables).stdout.splitlines()):
            if "build" in words[:2] and ("-f", DOCKERFILE) in pairwise(words):
                given = defaults | dict(b.partition("=")[::2] for a, b in pairwise(words) if a == "--build-arg")
                archs = " ".join(sorted(set(given["torch_cuda_arch_list"].split())))
                yield given["CUDA_VERSION"], archs, "arm64" in str(step.get("agents"))


@cache
def _bash(mode, script, variables=()):
    command, environment = [shutil.which("bash"), "--norc", mode, "-c", script], dict(variables, PATH="/nonexistent")
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=30
    )
