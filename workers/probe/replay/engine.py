"""Serves a two-layer model with dummy weights, for one long prefill and one step of decoding."""

import dataclasses
import importlib
import inspect
import os
import random
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any

from workers.probe.drivers import always
from workers.probe.recording import models
from workers.probe.recording.beyond_tests import SAMPLING
from workers.probe.replay.launching import launches_skipped

QWEN3_8B = {"hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32, "vocab_size": 151936}
PREFILL_TOKENS, REQUESTS, CONTEXT_TOKENS = 16384, 64, 1024
TOKEN_IDS = range(PREFILL_TOKENS)
PREFILL, DECODE = f"a prefill of {PREFILL_TOKENS:,} tokens", f"decoding {REQUESTS} requests"
TOP_K_OR_P = re.compile("top_?[kp]")
ENGINE = {
    "load_format": "dummy",
    "skip_tokenizer_init": True,
    "enforce_eager": True,
    "async_scheduling": False,
    "enable_prefix_caching": False,
    "max_model_len": 2 * PREFILL_TOKENS,
    "max_num_seqs": REQUESTS,
    "max_num_batched_tokens": PREFILL_TOKENS,
    "gpu_memory_utilization": 0.05,  # vLLM refuses to start unless this share is free
    "kv_cache_memory_bytes": 640 * 1024**2,
}


def start(settings: Mapping[str, Any]) -> Any:
    """`settings` make vLLM do without compiled code. A commit gets those that it knows."""
    from vllm import EngineArgs, LLMEngine
    from vllm.config import CompilationConfig

    # Warming up and dummy batches would compile many kernels that these two steps never launch.
    worker = importlib.import_module("vllm.v1.worker.gpu_worker")
    vars(worker).update(warmup_kernels=always(None), kernel_warmup=always(None))
    known = {field.name for field in dataclasses.fields(EngineArgs)}
    options = {name: value for name, value in {**ENGINE, **settings}.items() if name in known}
    options["compilation_config"] = CompilationConfig(**options["compilation_config"])
    if "kv_cache_memory_bytes" not in known:  # vLLM would count the other side's memory as its own
        worker.Worker.determine_available_memory = always(ENGINE["kv_cache_memory_bytes"])
    if "attention_backend" not in known:  # a variable chose it then, and its name had a suffix
        platform = inspect.getsource(importlib.import_module("vllm.platforms.cuda"))
        os.environ["VLLM_ATTENTION_BACKEND"] = re.findall(rf"{settings['attention_backend']}\w*", platform)[0]
    with launches_skipped():
        return LLMEngine.from_engine_args(EngineArgs(model=_model(), **options))


def _model() -> str:
    """Some commits load a tokenizer although they are told to skip it, and refuse tokens that it lacks."""
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel
    from transformers import PreTrainedTokenizerFast

    folder, words = models.tiny_model("two-layers", **QWEN3_8B), {str(token): token for token in TOKEN_IDS}
    PreTrainedTokenizerFast(tokenizer_object=Tokenizer(WordLevel(words, "0"))).save_pretrained(folder)
    return folder


def sampling_for(kernels: Collection[str] | None) -> dict[str, Any]:
    """The kernel of top-k and top-p takes as long to compile as all the others, so it runs only if it may be wanted."""
    is_wanted = kernels is None or any(map(TOP_K_OR_P.search, kernels))
    options = {name: value for name, value in SAMPLING.items() if is_wanted or not TOP_K_OR_P.search(name)}
    return options | {"prompt_logprobs": None, "ignore_eos": True}


def serve(engine: Any, options: Mapping[str, Any], watching: Callable[[str], AbstractContextManager[None]]) -> None:
    rng = random.Random(0)

    def add(name: str, tokens: int, max_tokens: int) -> None:
        from vllm import SamplingParams

        sampling = SamplingParams(**options, max_tokens=max_tokens)
        engine.add_request(name, {"prompt_token_ids": rng.choices(TOKEN_IDS, k=tokens)}, sampling)

    add("long", PREFILL_TOKENS, 1)
    with watching(PREFILL):
        engine.step()
    steps = REQUESTS * CONTEXT_TOKENS // PREFILL_TOKENS + 1
    for number in range(REQUESTS):
        add(str(number), CONTEXT_TOKENS, steps + 2)
    for _ in range(steps):
        engine.step()
    with watching(DECODE):
        engine.step()
