"""Plans from real releases. All built models share one import of vLLM, which is most of the cost."""

import json
import re
from pathlib import PurePosixPath

import pytest

from bot.views import plans as view
from config_tables.hardware.gpus import device_for
from config_tables.models.checkpoints import checkpoint_named, parse_checkpoint
from config_tables.specs.deployment import Deployment
from workers.core.errors import CannotCheck
from workers.repo.releases import release
from workers.runtime.context import RunContext
from workers.runtime.probing import Probe
from workers.tuning.planning.planner import plan
from workers.tuning.results import BAD_SPLIT

pytestmark = pytest.mark.xdist_group("planning")
BLOCKS = {"quant_method": "fp8", "weight_block_size": [128, 128]}
INT8 = {"type": "int", "num_bits": 8}
W8A8 = {"weights": INT8 | {"strategy": "channel"}, "input_activations": INT8 | {"strategy": "token", "dynamic": True}}
W4A16 = {"weights": {"type": "int", "num_bits": 4, "group_size": 32}}
SIZES = {"hidden_size": 1024, "num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 512}
DEEPSEEK = {"architectures": ["DeepseekV3ForCausalLM"], "model_type": "deepseek_v3", "torch_dtype": "bfloat16"}
"""transformers' defaults give it DeepSeek-V3's sizes."""
DEEPSEEK_V4 = {
    "architectures": ["DeepseekV4ForCausalLM"],
    "model_type": "deepseek_v4",
    "torch_dtype": "bfloat16",
    "num_hidden_layers": 1,
}
HYBRID = {
    "architectures": ["NemotronHForCausalLM"],
    "model_type": "nemotron_h",
    "torch_dtype": "bfloat16",
    "hybrid_override_pattern": "ME*",
    "num_hidden_layers": 3,
    "mamba_head_dim": 64,
    "ssm_state_size": 128,
    "n_routed_experts": 16,
    "moe_intermediate_size": 512,
}
SMALL = SIZES | {
    "architectures": ["Qwen3MoeForCausalLM"],
    "model_type": "qwen3_moe",
    "torch_dtype": "bfloat16",
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "num_key_value_heads": 8,
    "head_dim": 128,
}


def described(name, config, gpus=2, **options):
    return Deployment(checkpoint=parse_checkpoint(name, {"config.json": json.dumps(config)}), gpus=gpus, **options)


def compressed(layout, group):
    groups = {"all": {"targets": ["Linear"], **group}}
    return {"quantization_config": {"quant_method": "compressed-tensors", "format": layout, "config_groups": groups}}


DEPLOYMENTS = {
    "DeepSeek-V3": described("DeepSeek-V3", DEEPSEEK | {"quantization_config": BLOCKS}, 8),
    "mamba": described("mamba", HYBRID),
    "refined": described("refined", SMALL | {"quantization_config": BLOCKS}, 8),
    "ep": described("ep", SMALL | {"quantization_config": BLOCKS}, 8, expert_parallel=True),
    "some layers": described(
        "some layers", SMALL | {"quantization_config": BLOCKS | {"ignored_layers": ["model.layers.0.mlp.experts"]}}, 8
    ),
    "w8a8": described("w8a8", SMALL | compressed("int-quantized", W8A8)),
    "int4": described("int4", SMALL | compressed("pack-quantized", W4A16)),
    "padded": Deployment(checkpoint=checkpoint_named("Kimi-K3-BF16"), gpus=16),
    "padded too": Deployment(checkpoint=checkpoint_named("Kimi-Linear-48B-BF16"), gpus=8),
    "cut blocks": described("cut blocks", DEEPSEEK | {"quantization_config": BLOCKS}, 32),
    "cut groups": described(
        "cut groups", SMALL | {"moe_intermediate_size": 384} | compressed("pack-quantized", W4A16), 8
    ),
    "batched": described("batched", DEEPSEEK_V4 | {"quantization_config": BLOCKS}, 4),
    "made-up layers": Deployment(checkpoint=checkpoint_named("Kimi-K3-FP8-block"), gpus=16),
    "remote code": described("remote code", SMALL | {"auto_map": {"AutoConfig": "own.Config"}}),
}


@pytest.fixture(scope="module")
def report(any_sandbox):
    return plan(release("0.35.0"), list(DEPLOYMENTS.values()), device_for("NVIDIA_H200"), RunContext(any_sandbox))


@pytest.fixture(scope="module")
def tables(report):
    assert not [gap for gap in report.not_checked if "from their sizes" in gap.reason]
    return {
        key: {short(each.path): each for each in report.tables if each.deployment == str(deployment)}
        for key, deployment in DEPLOYMENTS.items()
    }


def short(path):
    return PurePosixPath(path).stem.replace(",device_name=NVIDIA_H200", "").replace("dtype=fp8_w8a8,block_shape=", "")


def test_the_plan_of_deepseek_is_the_set_of_tables_that_vllm_ships_for_it(tables):
    own = tables["DeepSeek-V3"]
    gemms = [
        "2112,K=7168",
        "3072,K=1536",
        "4096,K=512",
        "7168,K=2048",
        "4608,K=7168",
        "7168,K=2304",
        "512,K=7168",
        "7168,K=256",
    ]
    moe = "E=256,N=256,[128,128]"
    assert list(own) == [moe, f"{moe}_down", *(f"N={sizes},[128,128]" for sizes in gemms)]
    assert all(table.present for table in own.values())
    gemm = own["N=2112,K=7168,[128,128]"]
    assert (own[moe].reads_own_folder, gemm.reads_own_folder, "Cutlass" in gemm.preferred_backends) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("mamba", {"E=16,N=256", "headdim=64,dstate=128,cache_dtype=float32"}),
        ("refined", {"E=16,N=64,[64,64]"}),
        ("ep", {"E=2,N=512,[128,128]", "E=2,N=512,[128,128]_down"}),
        ("some layers", {"E=16,N=64", "E=16,N=64,[64,64]"}),
        ("w8a8", {"E=16,N=256"}),
        ("int4", {"E=16,N=256,dtype=int4_w4a16"}),
        ("padded", {"E=896,N=256"}),
        ("padded too", {"E=256,N=256"}),
        ("remote code", {"E=16,N=256"}),
    ],
)
def test_layers_are_as_vllm_builds_them(tables, key, expected):
    assert {name for name in tables[key] if not name.startswith("N=")} == expected


def test_a_layer_that_only_the_split_breaks_is_told_from_one_that_needs_a_real_gpu(report, tables):
    reasons = [entry.reason for entry in report.not_checked if entry.check == BAD_SPLIT]
    assert [re.search("builds (.*) on one GPU, but not at (TP=.*?)\\.", each).groups() for each in reasons] == [
        ("`mlp.down_proj`", "TP=32"),
        ("`mlp.shared_experts.down_proj`", "TP=32"),
        ("`mlp.experts`", "TP=8"),
    ]
    leads = [block.lead for block in view.plan(report, [], "NVIDIA_H200")]
    assert (leads.count("vLLM is unlikely to start with this split."), tables["cut groups"]) == (3, {})
    assert not [entry for entry in report.not_checked if "could not build" in entry.reason]


def test_a_batched_projection_reads_no_table(tables):
    layers = {layer for table in tables["batched"].values() for layer in table.layers}
    assert ("attn.wo_b" in layers, "attn.wo_a" in layers) == (True, False)


def test_the_option_that_chooses_triton_is_given_only_where_the_commit_has_it(tables, context):
    assert {each.triton_option for each in tables["DeepSeek-V3"].values()} == {
        "--moe-backend triton",
        "--linear-backend triton",
    }
    named = Deployment(checkpoint=checkpoint_named("Mixtral-8x7B-BF16"))
    [old] = plan(release("0.9.1"), [named], device_for("NVIDIA_H200"), context).tables
    assert old.triton_option == ""


def test_a_dense_model_by_name_has_whole_blocks_and_no_cutlass_on_ada(context):
    def planned(gpus):
        named = Deployment(checkpoint=checkpoint_named("Qwen3-32B-FP8"), gpus=gpus)
        return plan(release("0.35.0"), [named], device_for("NVIDIA_L40S"), context).tables

    assert [each.preferred_backends for each in planned(8)] == [["Marlin"]] * 4
    with pytest.raises(CannotCheck, match="1600 inputs of `down_proj`"):
        planned(16)


def test_a_table_is_tuned_only_in_its_own_format(tables):
    [w8a8], [int4] = tables["w8a8"].values(), tables["int4"].values()
    assert (w8a8.workload, int4.workload.block_shape, int4.preferred_backends) == (None, (0, 32), ["Marlin"])


def test_a_down_table_is_tuned_only_where_vllm_would_launch_its_rows(tables):
    assert tables["DeepSeek-V3"]["E=256,N=256,[128,128]_down"].workload.family == "down"
    assert tables["ep"]["E=2,N=512,[128,128]_down"].workload is None


def test_without_an_architecture_the_sizes_serve_and_the_commit_still_chooses_the_blocks(context):
    deployments = [described("x", SIZES | {"quantization_config": BLOCKS}, 8)]
    report = plan(release("0.35.0"), deployments, device_for("NVIDIA_H200"), context)
    assert [short(table.path) for table in report.tables] == ["E=16,N=64,[64,64]"]
    assert "names no `architectures`" in report.not_checked[0].reason
    with pytest.raises(CannotCheck, match="not a whole number of blocks"):
        plan(release("0.9.1"), deployments, device_for("NVIDIA_H200"), context)


def test_a_split_that_the_attention_heads_forbid_is_refused(context):
    deployments = [described("x", SIZES | {"num_attention_heads": 6}, 4)]
    with pytest.raises(CannotCheck, match="It has 6 attention heads"):
        plan(release("0.35.0"), deployments, device_for("NVIDIA_H200"), context)


def test_a_gpu_without_fp8_reads_no_fp8_table(context):
    named = Deployment(checkpoint=checkpoint_named("GLM-4.6-FP8"), gpus=8)
    report = plan(release("0.35.0"), [named], device_for("NVIDIA_A100-SXM4-80GB"), context)
    assert (report.tables, "does not support fp8" in report.notices[0]) == ([], True)


def test_a_model_is_still_built_after_the_probe_stopped_on_the_one_before(context, monkeypatch, tmp_path):
    def ask(probe, op, *arguments, **options):
        if op == "layers":
            probe.stop()
        return real(probe, op, *arguments, **options)

    real = Probe.ask
    monkeypatch.setattr(Probe, "ask", ask)
    monkeypatch.setenv("KERNELWATCH_MEMO", str(tmp_path))
    report = plan(release("0.35.0"), [described("small", SMALL)], device_for("NVIDIA_H200"), context)
    assert (len(report.tables), report.not_checked) == (1, [])
