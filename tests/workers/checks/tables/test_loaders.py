"""Changes to the code that loads tables, chooses rows and launches them."""

import json

import pytest

from config_tables.families import gemm, helion, mamba, moe
from tests.support import FUSED_MOE, change, replaced, table, table_path
from workers.checks.tables.review import TablesTask
from workers.registry import run_task
from workers.repo.releases import release

NEW = "0.35.0"
EXPERTS = f"{moe.PACKAGE}/experts/triton_moe.py"
FLYDSL_CODE = f"{moe.PACKAGE}/fused_flydsl_moe.py"
GEMM_CODE, MAMBA_CODE = gemm.GemmName.LOADERS[0], mamba.MambaName.LOADERS[0]
HELION_CODE = f"{helion.PACKAGE}/ops/silu_mul_fp8.py"
BLOCK = "device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128,128]"
MOE, DOWN = (table_path(f"E=256,N=256,{BLOCK}{end}.json") for end in ("", "_down"))
GEMM = f"{gemm.GemmName.FOLDER}/N=1536,K=7168,{BLOCK}.json"
MAMBA = f"{mamba.MambaName.FOLDER}/headdim=64,dstate=128,device_name=NVIDIA_H200,cache_dtype=float32.json"
HELION = f"{helion.HelionName.FOLDER}/silu_mul_fp8/nvidia_h200.json"
FLYDSL = table_path("E=384,N=256,device_name=AMD_Instinct_MI355X,dtype=int4_w4a16,backend=flydsl.json")


@pytest.fixture
def review(context, monkeypatch):
    monkeypatch.setattr("workers.checks.tables.loaders.cases.GPUS", ("H100",))

    def review(*edits, files=None, version=NEW, base=None):
        """On a release with one table of each kind."""
        kept = MOE, DOWN, GEMM, MAMBA, HELION, FLYDSL
        others = {path: None for path in release(version).paths if path.endswith(".json") and path not in kept}
        edited = {path: text for edit in edits for path, text in replaced(version, *edit).items()}
        return run_task(TablesTask(), change(version, edited | (files or {}), others | (base or {})), context)

    return review


def verdicts(report):
    return {(path, f.rule, f.severity) for f in report.findings if f.severity != "note" for path in f.paths}


def test_a_misspelt_variable_is_an_error_in_the_file_that_asks_for_it(review):
    report = review((FUSED_MOE, "envs.VLLM_TUNED_CONFIG_FOLDER", "envs.VLLM_TUNED_CONFIG_FOLDR"))
    assert verdicts(report) == {(FUSED_MOE, "loader-error", "error")}


def test_a_chooser_that_raises_is_an_error_at_its_line(review):
    report = review(
        (FUSED_MOE, "{int(key): val for", "{key: val for"),
        (GEMM_CODE, "logger.warning(", "logger.warnin("),
        (MAMBA_CODE, 'cfg["num_warps"]', 'cfg["warps"]'),
    )
    assert verdicts(report) == {(path, "loader-error", "error") for path in (FUSED_MOE, GEMM_CODE, MAMBA_CODE)}
    [finding] = [each for each in report.findings if each.paths == [MAMBA_CODE]]
    assert "KeyError: 'warps'" in finding.message
    assert 'cfg["num_warps"]' in release(NEW).text(MAMBA_CODE).splitlines()[finding.locations[0].line - 1]


def test_each_family_is_compared_with_what_the_base_chooses(review):
    report = review(
        (EXPERTS, "down_configs[min(", "down_configs[max("),
        (FLYDSL_CODE, "{int(key): val for", "{2 * int(key): val for"),
        (GEMM_CODE, "configs[min(", "configs[max("),
        (MAMBA_CODE, "dim, dstate, N, nheads, cache_dtype", "dim, dstate, N, 1, cache_dtype"),
        (HELION_CODE, "if n >= num_tokens), available[-1])", "if n >= num_tokens), available[0])"),
    )
    assert verdicts(report) == {
        (path, "changed-choice", "warning") for path in (MOE, DOWN, FLYDSL, GEMM, MAMBA, HELION)
    }


def test_what_only_a_server_runs_and_a_loader_that_returns_nothing(review):
    report = review(
        (EXPERTS, "self.quant_config.config_name(hidden_states.dtype)", "self.quant_config.name(hidden_states.dtype)"),
        (MAMBA_CODE, "if k.isdigit()}", "if k.isalpha()}"),
        (GEMM_CODE, "logger = init_logger(__name__)\n", "logger = init_logger(__name__)\nUNUSED = 1 // 0\n"),
    )
    broken = {(path, "loader-error", "error") for path in (EXPERTS, GEMM_CODE)}
    assert verdicts(report) == broken | {(MAMBA, "unreachable", "error")}


def test_an_old_tree_and_a_changed_default(review):
    report = review(
        (FUSED_MOE, "configs[min(", "configs[max("),
        (GEMM_CODE, '"GROUP_SIZE_M": 32', '"GROUP_SIZE_M": 8'),
        version="0.9.1",
        base={MOE: json.dumps(json.loads(table([1])) | json.loads(table([64], num_warps=8)))},
    )
    assert verdicts(report) == {(MOE, "changed-choice", "warning"), (GEMM_CODE, "changed-default", "warning")}
    assert "At batch 1, `num_warps` changes from `4` to `8`." in " ".join(each.message for each in report.findings)


def test_harmless_code_passes_and_code_that_never_ran_is_named(review):
    report = review(
        (MAMBA_CODE, "closest", "nearest"),
        (f"{moe.PACKAGE}/__init__.py", "\nif HAS_TRITON:", '\n__all__ += ["get_config"]\nif HAS_TRITON:'),
        (GEMM_CODE, "# Default config\n", "# The default\n"),
        (FUSED_MOE, "    return size_k\n", "    return size_k + 1\n"),
        (EXPERTS, "            intermediate_cache3.add_(lora_delta_w2)\n", ""),
    )
    assert not verdicts(report)
    changed, removed = (each.reason for each in report.not_checked)
    assert "changed code in `fused_moe.py`: `_ensure_block_size_k_divisible` (line 1398)" in changed
    assert "removed code in `triton_moe.py`: `apply`" in removed


def test_what_the_base_breaks_too_and_what_needs_a_gpu_are_not_checked(review):
    broken = replaced(NEW, GEMM_CODE, "abs(x - M)", "abs(x - M.m)")
    report = review(
        (GEMM_CODE, "abs(x - M)", "abs(M.m - x)"),
        (
            MAMBA_CODE,
            "    effective_batch = batch * nheads\n",
            "    effective_batch = torch.ops._C.product(batch, nheads)\n",
        ),
        (EXPERTS, "        # Check constraints.\n", "        assert self.moe_config.moe_parallel_config.tp_size\n"),
        base=broken,
    )
    assert not verdicts(report)
    assert "needs a GPU" in report.not_checked[0].reason
    assert "`fp8_utils.py`: `w8a8_triton_block_scaled_mm`" in report.not_checked[-1].reason


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("import functools\n", "import functools\nimport vllm.absent\n", FUSED_MOE),
        ("import functools\n", "import functools\nfrom .utils import absent\n", FUSED_MOE),
        ("from typing import Any\n", "", FUSED_MOE),
        ("def _weights_host_resident(", "def _absent(", EXPERTS),
    ],
)
def test_a_statement_that_no_probe_needs_can_stop_the_import(review, old, new, broken):
    assert (broken, "import-error", "error") in verdicts(review((FUSED_MOE, old, new)))


def test_a_down_table_needs_a_server_that_asks_for_it(review):
    unused = table_path("E=160,N=384,device_name=NVIDIA_GB10,dtype=fp8_w8a8_down.json")
    assert verdicts(review(files={unused: table()})) == {(unused, "unreachable", "error")}


def test_tables_that_no_wheel_or_loader_would_have(review):
    left, novel = "benchmarks/E=8,N=64,device_name=NVIDIA_H200.json", "vllm/novel/tuned_configs/a.json"
    report = review(files={left: table(), novel: "{}", left.replace("benchmarks", "tests"): table()})
    assert verdicts(report) == {(left, "unreachable", "warning"), (novel, "packaging", "warning")}
    assert any("It is now in `benchmarks`." in finding.detail for finding in report.findings)


def test_an_import_in_a_function_fails_only_if_vllm_lacks_the_module(review):
    report = review(
        (MAMBA_CODE, "    effective_batch = ", "    import vllm.absent\n    effective_batch = "),
        (GEMM_CODE, "    C_shape = ", "    import vllm.entrypoints.llm\n    C_shape = "),
    )
    assert verdicts(report) == {(MAMBA_CODE, "loader-error", "error")}


def test_a_file_that_a_loader_executes_is_reviewed_and_no_other(review):
    report = review(("vllm/envs.py", '"VLLM_TUNED_CONFIG_FOLDER": lambda', '"VLLM_TUNED_CONFIG_FOLDR": lambda'))
    assert verdicts(report) == {(path, "loader-error", "error") for path in (FUSED_MOE, MAMBA_CODE)}
    unrelated = review(files={"vllm/outputs.py": "1 // 0\n"})
    assert [*unrelated.findings, *unrelated.checked, *unrelated.not_checked] == []


def test_a_renamed_device_is_blamed_on_the_line_that_renames_it(review):
    path, line = "vllm/utils/platform_utils.py", "name = current_platform.get_device_name(device_id)"
    unrelated = "vllm/platforms/cuda.py", "\nclass NvmlCudaPlatform", "\nUNUSED = 1\n\nclass NvmlCudaPlatform"
    [finding] = review((path, line, f"{line}.lower()"), unrelated).findings
    [place] = finding.locations
    assert line in release(NEW).text(place.path).splitlines()[place.line - 1]
    assert f"the change to `{path}:{place.line}`," in finding.detail
    assert "device_name=nvidia_h200" in finding.detail


def test_a_loader_that_no_longer_reads_its_tables_is_blamed_on_its_own_line(review):
    path, line = "vllm/model_executor/layers/fused_moe/fused_moe.py", 'pop("triton_version", None)'
    finding = review((path, line, 'pop("triton_version")')).findings[0]
    [place] = finding.locations
    assert line in release(NEW).text(path).splitlines()[place.line - 1]
    assert "The loader raises `KeyError: 'triton_version'`. Correct that code." in finding.detail


def test_comments_alone_run_nothing(review):
    report = review((GEMM_CODE, "# Default config\n", "# The default\n"))
    assert [each.summary for each in report.checked] == ["Only comments and layout change in `fp8_utils.py`."]
