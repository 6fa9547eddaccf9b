"""What `/bench` may be asked to run. These records validate themselves, so a runner need not trust them."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from config_tables.catalogue import Frozen, Size

MODELS = (
    *("Qwen/Qwen3-0.6B", "Qwen/Qwen3-8B", "Qwen/Qwen3-8B-FP8", "Qwen/Qwen2-7B-Instruct"),
    *("Qwen/Qwen3-30B-A3B", "Qwen/Qwen3-30B-A3B-FP8", "deepseek-ai/DeepSeek-V2-Lite"),
)
"""They need no token, and are small enough for one 80 GB GPU."""
EVALS = ("gsm8k", "arc_challenge", "hellaswag", "mmlu")
VARIABLES = (
    *("VLLM_USE_DEEP_GEMM", "VLLM_MOE_USE_DEEP_GEMM", "VLLM_USE_DEEP_GEMM_E8M0", "VLLM_DEEP_GEMM_WARMUP"),
    *("VLLM_USE_FLASHINFER_MOE_FP8", "VLLM_USE_FLASHINFER_MOE_FP16", "VLLM_USE_FLASHINFER_MOE_FP4"),
    *("VLLM_FLASHINFER_MOE_BACKEND", "VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER", "VLLM_USE_FLASHINFER_SAMPLER"),
    *("VLLM_TEST_FORCE_FP8_MARLIN", "VLLM_MARLIN_USE_ATOMIC_ADD", "VLLM_DISABLED_KERNELS"),
    *("VLLM_ATTENTION_BACKEND", "VLLM_BATCH_INVARIANT", "VLLM_CPU_KVCACHE_SPACE"),
    "VLLM_ENGINE_ITERATION_TIMEOUT_S",
)
"""None of them can name a file, a host or code to load."""
WORD, COUNT, SWITCH = r"[A-Za-z][A-Za-z0-9_]{0,39}", r"[1-9][0-9]{0,6}", "true|false"
ENGINE_SETTINGS = {
    "dtype": "auto|bfloat16|float16|float32",
    "quantization": "fp8",
    "kv_cache_dtype": "auto|fp8|fp8_e4m3|fp8_e5m2",
    "gpu_memory_utilization": r"0?\.[0-9]{1,3}",
    **dict.fromkeys(("max_model_len", "max_num_seqs", "max_num_batched_tokens"), COUNT),
    **dict.fromkeys(("moe_backend", "linear_backend", "attention_backend"), WORD),
    **dict.fromkeys(("enforce_eager", "enable_expert_parallel", "enable_chunked_prefill"), SWITCH),
    "enable_prefix_caching": SWITCH,
}
"""vLLM's own options, and the values that each may take."""
VARIABLE_NAME, VARIABLE_VALUE = r"VLLM_[A-Z0-9_]{1,60}", r"[A-Za-z0-9_][A-Za-z0-9_.,-]{0,199}"
GPU_COUNTS = (1, 2, 4, 8)
Pairs = tuple[tuple[str, str], ...]
LayerPrecision = Literal["bf16", "fp8", "fp8-block"]


def _engine_settings(pairs: Pairs) -> Pairs:
    for name, value in pairs:
        if name not in ENGINE_SETTINGS or not re.fullmatch(ENGINE_SETTINGS[name], value):
            kinds = {WORD: "a backend's name", COUNT: "a whole number above 0"}
            wanted = ENGINE_SETTINGS.get(name, "nothing")
            wanted = kinds.get(wanted) or ("a fraction such as 0.9" if "[" in wanted else wanted.replace("|", " or "))
            raise ValueError(f"`{name}` takes {wanted}")
    return pairs


def _variables(pairs: Pairs) -> Pairs:
    if not all(re.fullmatch(VARIABLE_NAME, name) and re.fullmatch(VARIABLE_VALUE, value) for name, value in pairs):
        raise ValueError("a variable must be named `VLLM_…`, and its value may have only letters, digits and `_.,-`")
    return pairs


class _Bench(Frozen):
    engine: Annotated[Pairs, AfterValidator(_engine_settings)] = ()
    variables: Annotated[Pairs, AfterValidator(_variables)] = ()
    """Both sides get them."""


class LayerShape(Frozen):
    """A linear layer, or with `experts` a gated MoE layer whose `outputs` is an expert's width."""

    name: str
    outputs: Size
    inputs: Size
    precision: LayerPrecision
    bias: bool = False
    experts: int = 0
    top_k: int = 0

    @property
    def label(self) -> str:
        return f"{self.name} with bias" if self.bias else self.name


class LayerBench(_Bench):
    kind: Literal["layers"] = "layers"
    user: str
    """The model and its split."""
    layers: tuple[LayerShape, ...]


class ModelBench(_Bench):
    MAX_REPEATS: ClassVar[int] = 30

    kind: Literal["model"] = "model"
    model: str
    """An id on Hugging Face. On the command line, a folder will do."""
    tp: Literal[1, 2, 4, 8] = 1
    prompts: int = Field(500, ge=1, le=10_000)
    batch: int = Field(8, ge=1, le=1024)
    input_len: int = Field(1024, ge=1, le=131_072)
    output_len: int = Field(128, ge=1, le=16_384)
    repeats: int = Field(6, ge=2, le=MAX_REPEATS)
    """The maximum number of runs for each side. A clear result stops them sooner."""
    eval: Annotated[str, Field(pattern=r"^\w[\w.-]{0,79}$")] | None = None
    limit: int | None = Field(None, ge=1, le=100_000)
