"""The words after `/bench`, which `kernelwatch bench` takes too."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from bot.commands.tune_syntax import FILLERS, LONGEST, Mistake, nearest
from config_tables.benches import ENGINE_SETTINGS, EVALS, SWITCH
from config_tables.checkpoints import precision_named
from config_tables.decoders import decoder_named_in
from config_tables.models import models_named_in
from workers.wording import code, listed

USAGE = """/bench GPU kernels [model=NAME] [batch=N,N…]
/bench GPU linear|moe model=NAME [dtype=fp8] [tp=N] [batch=N,N…] [VLLM_…=VALUE]
/bench GPU model=ORG/NAME [tp=N] [eval=gsm8k] [repeats=N] [VLLM_…=VALUE]
/bench [GPU] profile=NAME [model=ORG/NAME]"""
LAYER_OPTIONS = ("model", "dtype", "tp", "batch", "moe_backend", "linear_backend")
OPTIONS = {
    "kernels": ("model", "batch"),
    "linear": LAYER_OPTIONS,
    "moe": LAYER_OPTIONS,
    "model": (
        "model",
        "profile",
        "tp",
        "eval",
        "limit",
        "repeats",
        "prompts",
        "batch",
        "input_len",
        "output_len",
        *ENGINE_SETTINGS,
    ),
}
KNOWN = {"gpu", *(name for names in OPTIONS.values() for name in names)}
# What vLLM's and lm_eval's own command lines call them.
ALIASES = {
    **dict.fromkeys(("tp_size", "tensor_parallel", "tensor_parallel_size"), "tp"),
    **dict.fromkeys(("batches", "batch_size", "batch_sizes"), "batch"),
    **dict.fromkeys(("task", "tasks"), "eval"),
    "num_prompts": "prompts",
    "device": "gpu",
}


@dataclass
class Words:
    target: str = ""
    gpu: str = ""
    options: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        """The same request, less its GPU."""
        pairs = (f"{name}={value}" for name, value in (self.options | self.variables).items())
        return " ".join([*([] if self.target == "model" else [self.target]), *pairs])


def split(text: str) -> list[str]:
    if len(text) > LONGEST:
        raise Mistake(f"A command holds at most {LONGEST} characters.")
    if text.rstrip().endswith("\\"):
        raise Mistake("A command is one line, and cannot be continued on the next.")
    text = re.sub(r"[`\"'“”]|[.!]$", "", text.strip())
    text = re.sub(r"(?<=\d)\s*,\s*(?=\d+\b(?![\w-]))", ",", text)
    return [word for each in re.sub(r"\s*(=|:(?!//))\s*", "=", text).split() if (word := each.strip(",;"))]


def words_in(typed: list[str]) -> Words:
    """A target, a GPU, a dtype and a model may stand without an option's name."""
    words, rest, gpu_words = Words(), typed[::-1], []
    while rest:
        word = rest.pop()
        key, sign, value = word.partition("=")
        name = key.lstrip("-–—").lower().replace("-", "_")
        name = ALIASES.get(name, name)
        if sign and key.upper().startswith("VLLM_"):
            _set(words.variables, key.upper(), {"true": "1", "false": "0"}.get(value.lower(), value))
        elif not sign and word.lower().removesuffix("s") in ("kernel", "linear", "moe"):
            words.target = _only(words.target, "kernels" if name.startswith("kernel") else name.removesuffix("s"))
        elif ENGINE_SETTINGS.get(name) == SWITCH:
            _set(words.options, name, {"": "true", "1": "true", "0": "false"}.get(value, value.lower()))
        elif not sign and ENGINE_SETTINGS.get(name.removeprefix("no_")) == SWITCH:
            _set(words.options, name.removeprefix("no_"), "false")
        elif name in KNOWN:
            _set(words.options, name, value if sign or not rest else rest.pop())
        elif sign or key != key.lstrip("-"):
            raise Mistake(f"{code(key, 40)} is no option.", key, nearest(name, KNOWN))
        elif several := re.fullmatch(r"(\d+)[x×](\w+)", word, re.IGNORECASE):
            _set(words.options, "tp", several[1])
            gpu_words.append(several[2])
        elif name in EVALS:
            _set(words.options, "eval", name)
        elif name in ("help", "cancel"):
            raise Mistake("`/cancel` stops a benchmark, and these start one:")
        elif precision_named(word):
            _set(words.options, "dtype", word)
        elif "/" in word or models_named_in(word) or decoder_named_in(word):
            _set(words.options, "model", word)
        elif meant := nearest(word, OPTIONS.keys() - {"model"}):
            raise Mistake(f"{code(word, 40)} is nothing to measure.", word, meant)
        elif word.lower() not in FILLERS:
            gpu_words.append(word)
    words.gpu = " ".join(filter(None, [words.options.pop("gpu", ""), *gpu_words]))
    words.target = words.target or ("model" if words.options.keys() - {"batch"} or words.variables else "kernels")
    _refuse_unused(words, OPTIONS[words.target])
    return words


def _set(options: dict[str, str], name: str, value: str) -> None:
    if not value:
        raise Mistake(f"{code(name, 40)} has no value.")
    if options.setdefault(name, value) != value:
        raise Mistake(f"{code(name, 40)} is given twice, as {code(options[name], 40)} and as {code(value, 40)}.")


def _only(earlier: str, target: str) -> str:
    if earlier not in ("", target):
        raise Mistake(f"Give one command for `{earlier}` and another for `{target}`.")
    return target


def _refuse_unused(words: Words, used: Collection[str]) -> None:
    unused = [*(name for name in words.options if name not in used), *(words.variables if "tp" not in used else ())]
    if unused:
        raise Mistake(f"`{words.target}` takes no {listed(code(name, 40) for name in unused)}.")
