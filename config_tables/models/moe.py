"""Mixture-of-experts models, and the ways in which they are split over GPUs."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from config_tables.catalogue import Frozen, Size, entries

Precision = Literal["bf16", "fp8", "fp8-channel", "fp8-block", "int8", "int4"]
"""Plain `fp8` has one scale a tensor."""
PARALLEL_SIZES = (1, 2, 4, 8, 16, 32)
ANOTHER_SIZE = r"(?:-[a-z0-9.]{1,20}){1,4}-[\d.]{1,6}b(?![a-z0-9])"
"""More words and then a count of parameters, as in a distilled model's name, make it another model."""


class Model(Frozen):
    name: str
    aliases: tuple[str, ...] = ()
    experts: Size
    top_k: Size
    hidden: Size
    width: Size
    gated: bool = True
    dtypes: tuple[Precision, ...] = ()


class Shard(Frozen):
    """What one GPU holds of a model's experts."""

    model: Model
    tp: int = 1
    ep: int = 1

    @property
    def experts(self) -> int:
        return self.model.experts // self.ep

    @property
    def width(self) -> int:
        return self.model.width // self.tp

    @property
    def split(self) -> str:
        return f"EP={self.ep}" if self.ep > 1 else f"TP={self.tp}"

    def __str__(self) -> str:
        return f"{self.model.name} at {self.split}"


@cache
def all_models() -> tuple[Model, ...]:
    return tuple(Model(**entry) for entry in _entries())


def names_of(model: Model) -> tuple[str, ...]:
    """Later releases are kept out of the record, so that adding one leaves stored jobs as they are."""
    later = (name for entry in _entries() if entry["name"] == model.name for name in entry.get("later", ()))
    return model.name, *model.aliases, *later


def config_for_experts(model: Model) -> dict[str, Any] | None:
    return next((entry.get("config") for entry in _entries() if entry["name"] == model.name), None)


def published_in(model: Model) -> str | None:
    return next((entry.get("published_in") for entry in _entries() if entry["name"] == model.name), None)


def spellings_of(name: str) -> str:
    """A pattern for a model's name with any separators, or none."""
    return "[-_. ]?".join(re.findall(r"[A-Za-z]+|\d+", name))


def models_named_in(text: str) -> list[Model]:
    """The catalogue's models that a text mentions, in any usual spelling and in the text's order."""
    pattern, models = _spellings()
    return list(dict.fromkeys(models[found.lastindex - 1] for found in pattern.finditer(text) if found.lastindex))


def shards_fitting(experts: int, width: int, dtype: str | None, models: Sequence[Model]) -> list[Shard]:
    """The shards of these models that have this shape, the likeliest first."""
    fitting = [
        Shard(model=model, tp=tp, ep=ep)
        for model in models
        if model.experts % experts == 0 == model.width % width
        for tp, ep in [(size, 1) for size in PARALLEL_SIZES] + [(1, size) for size in PARALLEL_SIZES[1:]]
        if (experts * ep, width * tp) == (model.experts, model.width)
    ]
    return sorted(fitting, key=lambda shard: (shard.tp * shard.ep > 8, dtype not in shard.model.dtypes, shard.ep > 1))


@cache
def _entries() -> list[dict[str, Any]]:
    return entries("models")


@cache
def _spellings() -> tuple[re.Pattern[str], list[Model]]:
    # Longest first, so that GLM-4.5-Air is not read as GLM-4.5.
    names = [(name, model) for model in all_models() for name in names_of(model)]
    names.sort(key=lambda pair: -len(pair[0]))
    pattern = r"(?<![a-z0-9])(?:" + "|".join(f"({spellings_of(name)})" for name, _ in names) + r")(?![a-z0-9]|\.\d)"
    return re.compile(f"{pattern}(?!{ANOTHER_SIZE})", re.IGNORECASE), [model for _, model in names]
