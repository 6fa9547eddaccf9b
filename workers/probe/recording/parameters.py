"""Chooses a test's parameter values: pairs of its own, and then others that real models have."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import torch

from workers.probe.recording.recalls import FLOAT_TYPES

HEAD_SIZE = re.compile(r"(\w+_)?(head_?(size|dim)|d_?head)(_\w+)?|d_(qk|v)", re.IGNORECASE)
STATE_SIZE = re.compile(r"d_?state|state_(size|dim)", re.IGNORECASE)
QUERY_HEADS = re.compile(r"(num|n)_?(q_|qo_|query_)?heads?|h_q", re.IGNORECASE)
KV_HEADS = re.compile(r"(num|n)_?(kv|key_value)_heads?|h_kv", re.IGNORECASE)
TOKENS = re.compile(
    r"(num|n)_(tokens|reqs|requests|seqs|images)|batch(_?size)?|bs|(seq|query)_?len|[mbt]", re.IGNORECASE
)
SAMPLE = 400


def spelled(parameters: Mapping[str, object]) -> dict[str, str]:
    """The same on every GPU and in every run, which pytest's own ids are not."""
    return {name: re.sub(r" at 0x\w+|(?<=e4m3fn)uz", "", repr(value))[:200] for name, value in parameters.items()}


def covering(cases: Sequence[Mapping[str, object]], limit: int) -> list[int]:
    """The indices of cases that cover every value first, and then every pair of values."""
    indices = sorted(random.Random(0).sample(range(len(cases)), min(len(cases), SAMPLE)))
    values = {index: set(spelled(cases[index]).items()) for index in indices}
    pairs = {index: set(combinations(sorted(own), 2)) for index, own in values.items()}
    chosen, covered = list[int](), set[object]()
    while indices and len(chosen) < limit:
        best = max(indices, key=lambda index: (len(values[index] - covered), len(pairs[index] - covered)))
        indices.remove(best)
        chosen.append(best)
        covered |= values[best] | pairs[best]
    return chosen


def changes(parameters: Mapping[str, Any], sizes: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """What to change, each with a model that has such values. One thing changes at a time."""
    numbers = [name for name, value in parameters.items() if type(value) is int]
    for name, value in parameters.items():
        if isinstance(value, torch.dtype) and value in FLOAT_TYPES:
            yield from (("", {name: str(other)}) for other in FLOAT_TYPES if other != value)
        elif QUERY_HEADS.fullmatch(name) and isinstance(value, tuple) and len(value) == 2:
            yield from ((model, {name: heads}) for model, heads in sizes["heads"].items())
    for pattern, kind in ((HEAD_SIZE, "head_size"), (STATE_SIZE, "state_size")):
        if names := list(filter(pattern.fullmatch, numbers)):
            yield from ((model, dict.fromkeys(names, size)) for model, size in sizes[kind].items())
    for queries in filter(QUERY_HEADS.fullmatch, numbers):
        for model, (heads, kv_heads) in sizes["heads"].items():
            yield from ((model, {queries: heads, keys: kv_heads}) for keys in filter(KV_HEADS.fullmatch, numbers))
            if "num_queries_per_kv" in numbers:
                yield model, {queries: heads, "num_queries_per_kv": heads // kv_heads}
    for name in filter(TOKENS.fullmatch, numbers):
        yield from (("", {name: count}) for count in sizes["tokens"])


def as_value(value: Any) -> object:
    """A changed value, from its JSON."""
    if isinstance(value, str):
        return getattr(torch, value.removeprefix("torch."))
    return tuple(value) if isinstance(value, list) else value
