"""Chooses the `/bench` command that measures a change to vLLM's choice of kernel."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from config_tables.catalogue import Frozen, entries
from config_tables.models.decoders import all_decoders, decoder_named_in
from config_tables.models.moe import models_named_in
from config_tables.specs.bench import EVALS

USUAL_MOE, USUAL_CHECKPOINT = "Qwen3-30B-A3B", "Qwen/Qwen3-30B-A3B-FP8"
OTHER_PLATFORMS = re.compile("aiter|rocm|rdna|xpu|cpu|zentorch|tpu|xla", re.IGNORECASE)
OTHER_FORMATS = re.compile("fp4|fp6|mxfp8|int8|wna16|w4a8|mixed_precision")
"""`/bench` has no layer and no default model in these formats."""


class _DispatchSite(Frozen):
    target: Literal["linear", "moe", "model"]
    dtype: str = ""
    paths: tuple[str, ...]

    def matches(self, path: str) -> bool:
        is_reached = path.endswith(".py") and not (OTHER_PLATFORMS.search(path) or OTHER_FORMATS.search(path))
        return is_reached and any(fnmatchcase(path, f"vllm/{pattern}") for pattern in self.paths)


@cache
def _sites() -> tuple[_DispatchSite, ...]:
    return tuple(_DispatchSite(**entry) for entry in entries("dispatch"))


def chooses_kernels(path: str) -> bool:
    return any(site.matches(path) for site in _sites())


def bench_for(paths: Collection[str], text: str, checkpoints: Collection[str]) -> str | None:
    """The words after the GPU's name, with a model that the text mentions where there is one."""
    first_matches = {next((site for site in _sites() if site.matches(path)), None) for path in paths}
    # Only one command is offered. The last site wins, since only a whole model covers sites of several kinds.
    sites = [site for site in _sites() if site in first_matches]
    tags = re.match(r"(\s*\[[^\]]*\])*", text)  # as in "[ROCm][Perf] Title"
    if not sites or (tags and OTHER_PLATFORMS.search(tags[0])):
        return None
    if (site := sites[-1]).target == "model":
        named = [model for model in checkpoints if model.lower() in text.lower()]
        return f"model={max(named, key=len, default=USUAL_CHECKPOINT)} eval={EVALS[0]}"
    if site.target == "moe":
        model = next((model.name for model in models_named_in(text) if model.gated), USUAL_MOE)
    else:
        model = (decoder_named_in(text) or all_decoders()[0]).name
    return f"{site.target} model={model} dtype={'fp8' if any(each.dtype == 'fp8' for each in sites) else 'bf16'}"
