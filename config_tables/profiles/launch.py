"""How a profile starts vLLM. All of it is the profile's own text: run it only if you trust the profile's author."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import yaml

from config_tables.catalogue import entries
from config_tables.hardware.gpus import Gpu
from config_tables.profiles.document import Entry, Place, quoted
from config_tables.profiles.problems import Problem, is_count, wrong_value
from config_tables.profiles.profile import Profile
from config_tables.spelling import nearest

SERVER = ("python3", "-m", "vllm.entrypoints.openai.api_server")
FLAGS = {"model_path": "--model", "tensor_parallel": "-tp"}
EXTRA = "extra_args"
COUNTS = ("tensor_parallel", "pipeline_parallel_size", "max_num_seqs", "max_seq_len_to_capture", "block_size")
LENGTHS = ("max_model_len", "max_num_batched_tokens")
SWITCH_PREFIXES = ("enable_", "disable_", "enforce_", "trust_")
TYPO_SIMILARITY = 0.9
"""A key this similar to a known option is a typo. A less similar one may be an option of a fork."""


@dataclass(frozen=True)
class Argument:
    key: str
    words: tuple[str, ...]
    place: Place


def flag_for(key: str) -> str:
    return FLAGS.get(key, f"--{key.replace('_', '-')}")


def arguments(profile: Profile) -> list[Argument]:
    """The profile must have no errors. `extra_args` comes last, so that it overrides the rest."""
    options = sorted(profile.values("vllm").items(), key=lambda option: option[0] == EXTRA)
    return [Argument(key, _words(key, entry), entry.place) for key, entry in options if entry.value is not False]


def environment(profile: Profile) -> dict[str, str]:
    return {name: entry.text for name, entry in profile.values("env").items()}


def concurrency(profile: Profile) -> int:
    return int(profile.root.plain.get("concurrency") or 1)


def launch_file(profile: Profile) -> str:
    """The text of `computility-run.yaml`."""
    content = {
        "concurrency": concurrency(profile),
        "command": [*SERVER, *(word for argument in arguments(profile) for word in argument.words)],
        "env": [{"name": name, "value": value} for name, value in environment(profile).items()],
    }
    return yaml.safe_dump(content, sort_keys=False, width=2**20)


def launch_problems(profile: Profile, gpu: Gpu, tree_flags: Collection[str] = ()) -> Iterator[Problem]:
    options = profile.values("vllm")
    released = (name for entry in entries("vllm_options") for name in entry["options"].split())
    known = {*FLAGS, EXTRA, *released, *(flag.lstrip("-").replace("-", "_") for flag in tree_flags)}
    for key, entry in profile.section("vllm").items():
        if problem := _key_problem(key, entry, known):
            yield problem
        elif key in options and (expected := _expected(key, entry)):
            yield wrong_value(f"vllm.{key}", entry, expected)
    if (split := options.get("tensor_parallel")) and is_count(split) and split.plain > (gpu.gpu_count or split.plain):
        cause = f"`vllm.tensor_parallel` is {split.value}, but `hardware.gpu_count` is only {gpu.gpu_count}."
        yield Problem("limit", cause, split.place)
    for name, entry in profile.values("env").items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            yield Problem("value", f"{quoted(name)} is not a valid name for an environment variable.", entry.place)
        elif not entry.is_scalar:
            yield wrong_value(f"env.{name}", entry, "one value")


def _key_problem(key: str, entry: Entry, known: Collection[str]) -> Problem | None:
    name = key.partition(".")[0]
    if name in known or name.removeprefix("no_") in known:
        return None
    if intended := nearest(name, known, TYPO_SIMILARITY):
        remedy = f"Did you mean `{intended}`? If your vLLM has such an option, pass it in `{EXTRA}`."
        return Problem("unknown-key", f"Unknown vLLM option {quoted(key)}. {remedy}", entry.place)
    if not re.fullmatch(r"[a-z][\w.]*", key, re.ASCII):
        return Problem("unknown-key", f"{quoted(key)} is not a valid option name.", entry.place)
    guess = f" Did you mean `{meant}`?" if (meant := nearest(name, known, 0.6)) else ""
    cause = f"Unknown vLLM option {quoted(key)}. It only works if a fork or a plugin adds it.{guess}"
    identity = f"{quoted(key)} is no option of any vLLM that kernelwatch knows.{guess}"
    return Problem("unknown-key", cause, entry.place, "warning", identity)


def _expected(key: str, entry: Entry) -> str | None:
    """What the value should be, if it is not."""
    if key == EXTRA:
        return None if _extra_words(entry) is not None else "a list of words, or one line with its quotes closed"
    if key in COUNTS and not is_count(entry):
        return "a whole number above 0"
    if key in LENGTHS and not (is_count(entry) or re.fullmatch(r"[1-9][\d.]*[kKmMgG]|auto|-1", entry.text)):
        return "a number of tokens, such as 8192 or 32k"
    if key == "gpu_memory_utilization" and not (type(entry.value) in (int, float) and 0 < entry.plain <= 1):
        return "above 0 and at most 1"
    is_switch = key.startswith(SWITCH_PREFIXES) and re.fullmatch(r"(?i)true|false|[01]", entry.text)
    if is_switch and not isinstance(entry.value, bool):
        return "true or false"
    if key in FLAGS and (not entry.is_scalar or isinstance(entry.value, bool)):
        return "one value"
    return None


def _words(key: str, entry: Entry) -> tuple[str, ...]:
    if key == EXTRA:
        return tuple(_extra_words(entry) or ())
    values = [] if entry.value is True else entry.value if isinstance(entry.value, list) else [entry]
    return flag_for(key), *(each.shown for each in values)


def _extra_words(entry: Entry) -> list[str] | None:
    if isinstance(entry.value, list):
        return [each.text for each in entry.value] if all(each.is_scalar for each in entry.value) else None
    try:
        return shlex.split(entry.value) if isinstance(entry.value, str) else None
    except ValueError:
        return None
