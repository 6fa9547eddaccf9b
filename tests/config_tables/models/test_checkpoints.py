import json

import pytest

from config_tables.models.checkpoints import checkpoint_named, parse_checkpoint
from config_tables.models.moe import models_named_in

CONFIG = {"n_routed_experts": 64, "num_experts_per_tok": 6, "hidden_size": 2048, "moe_intermediate_size": 1024}
BLOCKS = {"quant_method": "fp8", "weight_block_size": [128, 128]}
FP8, INT8 = {"type": "float", "num_bits": 8}, {"type": "int", "num_bits": 8}
INT4 = {"type": "int", "num_bits": 4, "group_size": 32}


def read(config, file="config.json", **side):
    files = {file: config, **{f"{name}.json": settings for name, settings in side.items()}}
    return parse_checkpoint("x", {name: json.dumps(settings) for name, settings in files.items()})


def group(weights, activations=None, targets=("Linear",)):
    return {"targets": targets, "weights": weights, "input_activations": activations}


def groups(*each):
    return {"quant_method": "compressed-tensors", "config_groups": dict(zip("ab", each, strict=False))}


def sizes(checkpoint):
    return checkpoint.model.experts, checkpoint.model.top_k, checkpoint.model.hidden, checkpoint.model.width


@pytest.mark.parametrize(
    ("settings", "formats"),
    [
        (None, "bf16"),
        ({"quant_method": "fp8"}, "fp8"),
        (BLOCKS, "fp8-block"),
        (groups(group(FP8 | {"strategy": "channel"}, FP8)), "fp8-channel"),
        ({"quant_method": "gptq", "bits": 4}, "int4"),
        (groups(group(INT8)), "int8"),
        (groups(group(INT8, INT8)), "int W8A8"),
        (groups(group(FP8)), "float W8A16"),
        (groups(group(FP8 | {"group_size": 32}, FP8)), "MXFP8"),
        (BLOCKS | {"weight_block_size": [1, 32]}, "MXFP8"),
        ({"quant_method": "mxfp4"}, "mxfp4"),
        (BLOCKS | {"expert_dtype": "fp4"}, "fp4"),
        (groups(group(FP8, FP8), group(INT4, targets=["re:.*experts.*"])), "int4"),
        (groups(group(FP8, FP8, targets=["re:.*self_attn.*"])), "bf16"),
        (BLOCKS | {"ignored_layers": ["re:.*mlp.experts.*"]}, "bf16"),
        (BLOCKS | {"ignored_layers": ["model.layers.3.mlp.experts"]}, "fp8-block, bf16"),
        (BLOCKS | {"ignored_layers": ["model.layers.8.mlp.experts", "re:.*shared_experts.*"]}, "fp8-block"),
    ],
)
def test_a_config_gives_the_formats_of_its_experts(settings, formats):
    checkpoint = read(
        {"hidden_size": 1, "text_config": CONFIG, "num_hidden_layers": 8, "quantization_config": settings}
    )
    assert (sizes(checkpoint), ", ".join(map(str, checkpoint.formats))) == ((64, 6, 2048, 1024), formats)


def test_int4_keeps_its_group_size():
    assert read(CONFIG | {"quantization_config": groups(group(INT4))}).formats[0].block_shape == (0, 32)


def test_a_side_file_states_the_format_layer_by_layer():
    layers = {"layers.0.experts": {"quant_algo": "FP8"}, "layers.1.experts": {"quant_algo": "NVFP4"}}
    side = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
    assert list(map(str, read(CONFIG, hf_quant_config=side).formats)) == ["fp8", "NVFP4"]


def test_sizes_go_by_other_names():
    dense = {"num_experts": 8, "top_k_experts": 2, "hidden_size": 64, "intermediate_size": 999}
    assert sizes(read(dense | {"expert_intermediate_size": 32, "moe_hidden_size": 16})) == (8, 2, 16, 32)
    mistral = {
        "dim": 64,
        "hidden_dim": 999,
        "moe": {"num_experts": 8, "num_experts_per_tok": 2, "expert_hidden_dim": 32},
    }
    assert sizes(read(mistral, "params.json")) == (8, 2, 64, 32)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (CONFIG | {"hidden_size": -1}, "invalid sizes"),
        (CONFIG | {"num_experts_per_tok": None}, "no `num_experts_per_tok`"),
        (CONFIG | {"expert_ffn_dim": 96}, "`expert_ffn_dim`"),
        ({"hidden_size": 8, "linear_num_key_heads": 4}, "other layers"),
    ],
)
def test_sizes_that_cannot_be_read_are_never_guessed(config, cause):
    checkpoint = read(config)
    assert (checkpoint.model, checkpoint.decoder, cause in checkpoint.unreadable) == (None, None, True)


@pytest.mark.parametrize(
    ("text", "cause"), [("{,}", "not JSON"), ("[]", "not a JSON object"), ('{"quantization_config": 3}', "invalid")]
)
def test_a_broken_file_says_why(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_checkpoint("x", {"config.json": text})


@pytest.mark.parametrize(
    ("name", "expected", "formats"),
    [
        ("deepseek-ai/DeepSeek-R1-0528", (256, 8, 7168, 2048), ""),
        ("DeepSeek-V3-NVFP4", (256, 8, 7168, 2048), "NVFP4"),
        ("DeepSeek-V4-Flash", (256, 6, 4096, 2048), "FP4"),
        ("GLM-4.7-FP8", (160, 8, 5120, 1536), "fp8"),
        ("GLM-4.6-quantized.w8a8", (160, 8, 5120, 1536), "W8A8"),
        ("glm 5.2 fp8", (256, 8, 6144, 2048), "fp8-block"),
        ("Kimi-K2.6", (384, 8, 7168, 2048), ""),
        ("MiniMax-M2", (256, 8, 3072, 1536), ""),
        ("Mistral-Large-3-675B-Instruct-2512", (128, 4, 7168, 4096), ""),
        ("Mixtral-8x7B-Instruct-v0.1-GPTQ-Int4", (8, 2, 4096, 14336), "int4"),
        ("Qwen3.6-35B-A3B-FP8", (256, 8, 2048, 512), "fp8-block"),
        ("Qwen3-VL-235B-A22B-Instruct", (128, 8, 4096, 1536), ""),
        ("Qwen3-Coder-30B-A3B-Instruct-FP8", (128, 8, 2048, 768), "fp8-block"),
    ],
)
def test_a_name_gives_the_sizes_and_the_format(name, expected, formats):
    checkpoint = checkpoint_named(name)
    assert (sizes(checkpoint), ", ".join(map(str, checkpoint.formats))) == (expected, formats)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("DeepSeek-R1-0528-Qwen3-8B", "not this variant"),
        ("Qwen3-30B-A3B-REAP-50", "not this variant"),
        ("tiny-Mixtral-8x7B", "not this variant"),
        ("Qwen3-VL", "Did you mean Qwen3-VL-235B-A22B or Qwen3-VL-30B-A3B"),
    ],
)
def test_a_name_never_gets_the_shape_of_another_model(name, answer):
    with pytest.raises(ValueError, match=answer):
        checkpoint_named(name)


def test_a_distilled_model_is_not_its_teacher():
    checkpoint = checkpoint_named("DeepSeek-R1-Distill-Qwen-32B")
    assert (checkpoint.model, checkpoint.decoder.name) == (None, "Qwen2.5-32B")
    assert not models_named_in("Tested on DeepSeek-R1-Distill-Qwen-7B.")
    assert models_named_in("Tested on DeepSeek-R1-671B.")
