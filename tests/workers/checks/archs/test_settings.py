"""Changes to what CMake configures that leave every GPU with every file."""

import pytest

from tests.support import change, replaced
from workers.checks.archs.review import ArchsTask
from workers.registry import run_task
from workers.repo.cmake import PIPELINE
from workers.repo.releases import release

VERSION, CMAKE, UTILS = "0.9.1", "CMakeLists.txt", "cmake/utils.cmake"
MACRO, LAST = 'list(APPEND VLLM_GPU_FLAGS "-DENABLE_SCALED_MM_SM90=1")', "set(VLLM_MOE_EXT_SRC\n"


@pytest.fixture
def review(context, few_gpus):
    return lambda files, base_files=None: run_task(ArchsTask(), change(VERSION, files, base_files), context)


@pytest.mark.parametrize(
    ("edit", "rule", "text"),
    [
        ((CMAKE, MACRO, ""), "lost-definition", "`ENABLE_SCALED_MM_SM90=1`"),
        ((UTILS, "VERSION_GREATER_EQUAL 11.8", "VERSION_GREATER_EQUAL 12.8"), "lost-definition", "`ENABLE_FP8`"),
        ((CMAKE, "if(NVCC_THREADS AND", "if(NOT NVCC_THREADS AND"), None, "`--threads=`"),
        ((UTILS, '"-fno-gpu-rdc"', ""), "lost-flag", "`-fno-gpu-rdc`"),
        ((CMAKE, '"csrc/moe/torch_bindings.cpp"', ""), "lost-source", "`torch_bindings.cpp`"),
        ((CMAKE, "    cumem_allocator\n", "    allocator\n"), "lost-target", "`cumem_allocator`"),
        ((CMAKE, "list(APPEND CUMEM_LIBS CUDA::cuda_driver)", ""), "lost-step", "link CUDA::cuda_driver"),
        ((PIPELINE, "8.0 8.9 9.0+PTX", "8.0 9.0+PTX"), "lost-arch", "`sm_89`"),
        ((CMAKE, LAST, f"target_compile_definitions(_C PRIVATE NOVEL)\n{LAST}"), None, "`NOVEL`"),
        ((CMAKE, LAST, f"add_custom_target(novel)\n{LAST}"), None, "the target `novel`"),
        ((PIPELINE, "mkdir artifacts", "mkdir -p artifacts"), None, "changed commands"),
        ((PIPELINE, "max_jobs=16", "max_jobs=8"), None, "`max_jobs`"),
        (("cmake/cpu_extension.cmake", "include(FetchContent)", ""), None, "`cpu_extension.cmake` was not run"),
    ],
)
def test_a_loss_is_a_warning_and_any_other_difference_is_not_checked(review, edit, rule, text):
    report = review(replaced(VERSION, *edit))
    if rule:
        assert any((f.rule, f.severity) == (rule, "warning") and text in f.headline for f in report.findings)
    else:
        assert (report.findings, text in report.not_checked[0].reason) == ([], True)


def test_a_macro_that_comes_on_as_a_side_effect(review):
    def under(condition):
        return replaced(VERSION, CMAKE, LAST, f"if({condition})\nadd_compile_definitions(NOVEL)\nendif()\n{LAST}")

    assert [finding.rule for finding in review(under("TRUE"), under("FALSE")).findings] == ["new-definition"]


def test_a_macro_may_go_with_the_code_that_reads_it(review):
    entry = "csrc/quantization/cutlass_w8a8/scaled_mm_entry.cu"
    always_on = {entry: release(VERSION).text(entry).replace("ENABLE_SCALED_MM_SM90", "ENABLE_FP8")}
    assert "lost-definition" not in {f.rule for f in review(replaced(VERSION, CMAKE, MACRO, "") | always_on).findings}
    unread = replaced(VERSION, CMAKE, LAST, f"add_compile_definitions(ENABLE_NOTHING)\n{LAST}")
    assert not review({CMAKE: release(VERSION).text(CMAKE)}, unread).findings


def test_a_harmless_edit_passes(review):
    report = review(replaced(VERSION, CMAKE, "MARLIN_ARCHS", "ARCHS_OF_MARLIN"))
    assert (report.findings, report.not_checked, len(report.checked)) == ([], [], 1)
