"""Real compiles of vLLM's kernels, for GPUs that are not here."""

import json

import pytest

from config_tables.families.gemm import GemmName
from config_tables.families.mamba import MambaName
from tests.support import FUSED_MOE, ROW, change, replaced, table, table_path
from workers.checks.tables.compiling.review import CompileTask
from workers.registry import run_task
from workers.repo.pins import LOCK_FILES
from workers.repo.releases import release
from workers.runtime import tritons
from workers.runtime.probing import Probe

VERSION, OWN = "0.13.0", tritons.own_triton().version
L4, B300, MI300X = (
    table_path(f"E=8,N=256,device_name={device}.json")
    for device in ("NVIDIA_L4", "NVIDIA_B300_SXM6_AC", "AMD_Instinct_MI300X")
)
BLOCK = "dtype=fp8_w8a8,block_shape=[128,128].json"
MOE_BLOCK, GEMM = (
    table_path(f"E=8,N=256,device_name=NVIDIA_L4,{BLOCK}"),
    f"{GemmName.FOLDER}/N=256,K=512,device_name=NVIDIA_L4,{BLOCK}",
)
OVERSIZE = {"BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 128, "num_stages": 8}


@pytest.fixture
def review(context):
    def review(files, base_files=None, version=VERSION, pin=OWN):
        """On a release with none of its own tables."""
        bare = {path: None for path in release(version).paths if path.endswith(".json") or path in LOCK_FILES}
        base = bare | {LOCK_FILES[0]: f"triton=={pin}\n"} | (base_files or {})
        return run_task(CompileTask(), change(version, files, base), context)

    return review


def verdicts(report):
    return {(finding.rule, finding.severity, *finding.paths) for finding in report.findings}


def test_a_row_is_compared_with_its_own_gpus_memory(review):
    rows = json.dumps({"1": ROW, "512": ROW | OVERSIZE}, indent=4)
    report = review(dict.fromkeys((L4, B300, MI300X), rows))
    assert verdicts(report) == {("launch", "error", L4), ("compiled", "note", B300), ("launch", "warning", MI300X)}
    assert "more shared memory than the GPU's 101,376 bytes" in report.findings[0].message
    assert [location.line for location in report.findings[0].locations] == [10]
    assert "Compiled 6 distinct rows for gfx942, sm_103 and sm_89" in report.checked[0].summary


@pytest.fixture
def asked(monkeypatch):
    ops, ask = [], Probe.ask
    monkeypatch.setattr(Probe, "ask", lambda self, op, *args, **more: ops.append(op) or ask(self, op, *args, **more))
    return ops


def test_what_is_cached_starts_no_compiler(review, asked):
    first = review({L4: table([1])})
    asked.clear()
    assert review({L4: table([1])}) == first
    assert not {"plan", "compile"} & {*asked}


def test_others_use_what_was_compiled_for_untrusted_code_but_not_its_launches(review, asked):
    untrusted = {"vllm/envs.py": release(VERSION).text("vllm/envs.py") + "# another commit\n"}
    rows = {L4: table([1], num_stages=5)}
    review(rows | untrusted)
    assert "compile" in asked
    asked.clear()
    review(rows)
    assert {"plan", "compile"} & {*asked} == {"plan"}


def test_what_only_the_compiler_or_the_launcher_refuses(review):
    rows = {"1": ROW | {"BLOCK_SIZE_K": 4}, "2": ROW | {"num_wraps": 4}, "4": ROW}
    report = review({L4: json.dumps(rows)})
    assert [(finding.rule, finding.severity) for finding in report.findings] == [("launch", "error")] * 2
    assert "num_wraps" in " ".join(finding.message for finding in report.findings)


def test_heavy_spills_are_a_note(review):
    report = review({L4: table([512], BLOCK_SIZE_M=64, BLOCK_SIZE_N=128, num_warps=1, num_stages=1)})
    assert ("spills", "note", L4) in verdicts(report)


def test_a_deep_k_tile_is_wrong_only_where_the_launcher_does_not_clamp(review):
    report = review(dict.fromkeys((MOE_BLOCK, GEMM), table([1], BLOCK_SIZE_K=256)))
    assert verdicts(report) == {("wrong-result", "error", GEMM), ("clamped-tile", "note", MOE_BLOCK)}


def test_mamba_rows_compile(review):
    path = f"{MambaName.FOLDER}/headdim=64,dstate=128,device_name=NVIDIA_B200,cache_dtype=float32.json"
    report = review({path: json.dumps({"8": {"BLOCK_SIZE_M": 4, "num_warps": 1}})}, version="0.35.0")
    assert verdicts(report) == {("compiled", "note", path)}


def test_a_new_kernel_argument_is_checked_with_the_tables_already_there(review):
    source = (
        release(VERSION)
        .text(FUSED_MOE)
        .replace("    SPLIT_K: tl.constexpr,\n", "    SPLIT_K: tl.constexpr,\n    NEW: tl.constexpr,\n")
    )
    with_defaults = source.replace('"SPLIT_K": 1,', '"SPLIT_K": 1, "NEW": 1,')
    report = review({FUSED_MOE: with_defaults}, {L4: table([1]), MI300X: table([8]), GEMM: table([1])})
    assert {path for finding in report.findings for path in finding.paths if finding.severity == "error"} == {
        L4,
        MI300X,
    }


def test_a_clamp_that_goes_makes_old_tables_wrong(review):
    unclamped = replaced(VERSION, FUSED_MOE, "min(BLOCK_SIZE_K, min(block_shape[0], block_shape[1]))", "BLOCK_SIZE_K")
    report = review(unclamped, {MOE_BLOCK: table([1], BLOCK_SIZE_K=256)})
    assert verdicts(report) == {("wrong-result", "error", MOE_BLOCK)}


def test_int8_rows_without_split_k_fail_only_some_checkpoints(review):
    path = table_path("E=8,N=256,device_name=NVIDIA_L4,dtype=int8_w8a16.json")
    assert ("launch", "warning", path) in verdicts(review({path: table([1])}))
    assert verdicts(review({path: table([1], SPLIT_K=1)})) == {("compiled", "note", path)}


def test_a_default_that_outgrows_a_gpu(review, monkeypatch):
    monkeypatch.setattr("workers.checks.tables.compiling.changed_code.GPUS", ("L4", "H100"))
    deeper = replaced(VERSION, FUSED_MOE, '"num_stages": 3 if not current_platform.is_rocm() else 2', '"num_stages": 7')
    [finding] = review(deeper).findings
    assert (finding.headline, finding.severity) == ("L4 cannot launch the block fp8 default of `fused_moe.py`", "error")


def test_a_triton_that_cannot_be_had_is_said_and_makes_no_error(review, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    report = review({L4: table([512], **OVERSIZE)}, pin="3.0.999 --index-url http://127.0.0.1:9")
    assert verdicts(report) == {("launch", "warning", L4)}
    assert "The commit pins 3.0.999." in report.checked[0].summary


def test_the_pinned_triton_is_installed_and_gives_way_for_a_gpu_that_it_does_not_know(review):
    report = review({L4: table([1]), B300: table([1])}, pin="3.2.0")
    assert f"Triton 3.2.0 and {OWN}. The commit pins 3.2.0" in report.checked[0].summary
    assert not report.not_checked


def test_a_kernel_that_no_longer_compiles_with_any_config_is_an_error(review):
    broken = replaced(VERSION, FUSED_MOE, "offs_k = tl.arange(0, BLOCK_SIZE_K)", "offs_k = tl.arange(0, 3)")
    assert verdicts(review(broken, {L4: table([1])})) == {("launch", "error", L4)}


def test_int4_and_down_rows_are_compiled_as_a_server_launches_them(review):
    int4 = table_path("E=128,N=256,device_name=NVIDIA_L4,dtype=int4_w4a16.json")
    down = table_path(f"E=8,N=256,device_name=NVIDIA_H200,{BLOCK}").replace(".json", "_down.json")
    files = {
        int4: table([1], **OVERSIZE | {"BLOCK_SIZE_M": 64, "SPLIT_K": 1}),
        down: table([1024], BLOCK_SIZE_N=256, BLOCK_SIZE_K=128, num_stages=8, USE_TMA=True),
    }
    assert verdicts(review(files, version="0.35.0")) == {("launch", "error", int4), ("launch", "error", down)}
