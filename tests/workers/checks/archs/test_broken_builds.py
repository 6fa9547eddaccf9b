"""Build files that work on the base and break on the head, and those that never were broken."""

import pytest

from config_tables.hardware.builds import Build
from config_tables.hardware.cuda import Toolkit
from tests.support import change, replaced
from workers.checks.archs.review import ArchsTask
from workers.registry import run_task
from workers.repo.cmake import PIPELINE
from workers.repo.releases import release

VERSION, CMAKE, UTILS, DOCKERFILE = "0.9.1", "CMakeLists.txt", "cmake/utils.cmake", "docker/Dockerfile"
LIST = "7.0 7.5 8.0 8.9 9.0+PTX"


@pytest.fixture
def review(context, few_gpus):
    return lambda files, base_files=None: run_task(ArchsTask(), change(VERSION, files, base_files), context)


@pytest.fixture
def audit(context, few_gpus):
    def audit(version, archs=None, files=None):
        build = archs and Build(archs=archs, cuda=Toolkit.parse("13.0"))
        return run_task(ArchsTask(is_audit=True, build=build), change(version, {}, files), context)

    return audit


def edited(path, old, new):
    """None deletes the file, and an empty `old` stands for all of it."""
    return replaced(VERSION, path, old, new) if old else {path: new}


def appended(line, path=CMAKE):
    return {path: f"{release(VERSION).text(path)}{line}\n"}


@pytest.mark.parametrize(
    ("path", "line", "severity"),
    [
        (CMAKE, "set(A 1))", "error"),
        (CMAKE, "if(TRUE)", "error"),
        (UTILS, "set(A 1))", "error"),
        (CMAKE, "set_gencode_flags_for_src()", "error"),
        (CMAKE, "list(APEND A 1)", "error"),
        (CMAKE, "include(cmake/nowhere.cmake)", "error"),
        (CMAKE, "file(MD5 ${CMAKE_SOURCE_DIR}/csrc/nowhere.py HASH)", "error"),
        (CMAKE, "include(AModuleOfTorch)", "warning"),
        (CMAKE, "a_command_of_some_dependency()", "warning"),
        (CMAKE, "FetchContent_MakeAvailable(undeclared)", "warning"),
        (CMAKE, 'message(FATAL_ERROR "no")', "warning"),
    ],
)
def test_broken_cmake_is_a_finding_with_its_line(review, path, line, severity):
    [finding] = review(files := appended(line, path)).findings
    assert (finding.rule, finding.severity) == ("cmake-error", severity)
    assert (finding.locations[0].path, finding.locations[0].line) == (path, files[path].count("\n"))


@pytest.mark.parametrize(
    ("edit", "severity", "text"),
    [
        ((CMAKE, "", None), "error", "CMakeLists.txt does not exist"),
        ((UTILS, "", None), "error", "could not find requested file: cmake/utils.cmake"),
        ((CMAKE, "", "project(other)\n"), "warning", "No target has a GPU source"),
        ((DOCKERFILE, "", None), "error", "`docker/Dockerfile` does not exist"),
        ((DOCKERFILE, "", "FROM scratch\n"), "warning", "does not set `CUDA_VERSION`"),
        ((DOCKERFILE, "ARG torch_cuda_arch_list", "ARG archs"), "warning", "`torch_cuda_arch_list`, which is not"),
        ((PIPELINE, "", None), "error", "no longer exists"),
        ((PIPELINE, "", "steps:\n  - a: [\n"), "error", "not valid YAML at line 3"),
        ((PIPELINE, "", "steps: &again\n  - steps: *again\n"), "warning", "more than 2000 steps"),
        ((PIPELINE, LIST, "8.0,9.0"), "error", "torch refuses `8.0,9.0`"),
        ((PIPELINE, LIST, "9.0+ptx"), "error", "torch refuses `9.0+ptx`"),
        ((PIPELINE, LIST, "Ampere"), "warning", "does not know `Ampere`"),
        ((PIPELINE, LIST, "${ARCHS}"), "warning", "uses `ARCHS`, which is not defined"),
        ((PIPELINE, LIST, "6.0"), "error", "no usable kernel"),
        ((PIPELINE, "Dockerfile.cpu", "Dockerfile.cpus"), "error", "`docker/Dockerfile.cpus`, which does not exist"),
        ((PIPELINE, "--target vllm-openai", "--target openai"), "error", "the stage `openai`"),
        ((PIPELINE, "depends_on: block", "depends_on: blck"), "warning", "depends on `blck"),
        ((PIPELINE, "steps:\n", "steps:\n  - label: Idle\n"), "warning", "has no command"),
        ((PIPELINE, "steps:\n", "steps:\n  - {wait: ~, depends_on: [step: absent]}\n"), "warning", "on `absent`"),
        ((PIPELINE, "steps:\n", "steps:\n  - {wait: ~, depends_on: [stp: a]}\n"), "warning", "on `{'stp': 'a'}`"),
        ((PIPELINE, "steps:\n", "steps:\n" + "  - {block: A, key: a}\n" * 2), "warning", "have the key `a`"),
        ((PIPELINE, "steps:\n", "steps:\n  - command: [a: b]\n"), "warning", "a command that is not text"),
        ((PIPELINE, "depends_on:", "depend_on:"), "warning", "unknown attribute `depend_on`"),
        ((PIPELINE, "mkdir artifacts", "mkdir $$(pwd"), "warning", "Bash cannot parse"),
        ((PIPELINE, "-f docker/Dockerfile .", "."), "warning", "no longer builds vLLM's Dockerfile"),
        ((PIPELINE, "max_jobs=", "most_jobs="), "warning", "passes `most_jobs`"),
        ((PIPELINE, "--build-arg max", "--buildarg max"), "warning", "passes `--buildarg`"),
        ((PIPELINE, "CUDA_VERSION=12.6", "CUDA_VERSION=12.4"), "warning", "move the CUDA 12.6 wheel to CUDA 12.4"),
        (("docker/Dockerfile.rocm_base", "", None), "warning", "no longer include the ROCm image"),
        (("csrc/rocm/attention.cu", "", None), "warning", "CMake lists `attention.cu`"),
    ],
)
def test_what_breaks_a_release_is_a_finding(review, edit, severity, text):
    finding = review(edited(*edit)).findings[0]
    assert (finding.severity, text in finding.message) == (severity, True), finding.message


def test_a_command_for_a_target_that_does_not_exist(review):
    [finding] = review(appended("add_dependencies(_absent _C)\nadd_dependencies(_C _moe_C)")).findings
    assert finding.headline == "CMake uses the target `_absent`, which does not exist"


def test_a_broken_include_names_its_builds(review):
    [finding] = review(appended('if(VLLM_GPU_LANG STREQUAL "HIP")\ninclude(cmake/nowhere.cmake)\nendif()')).findings
    assert "This affects the ROCm image" in finding.detail
    assert "CUDA" not in finding.detail


def test_an_arch_that_cmake_rounds_down_is_still_a_mistake(context, few_gpus):
    edit = replaced("0.35.0", PIPELINE, "9.0 10.0 11.0 12.0", "9.0 10.1 11.0 12.0")
    report = run_task(ArchsTask(), change("0.35.0", edit), context)
    assert {finding.rule for finding in report.findings} == {"unlisted-gpu", "unknown-arch"}


def test_generated_files_that_cmake_lists_by_name_can_be_lost(context, few_gpus):
    edit = replaced("0.35.0", CMAKE, "if (_f MATCHES", "if (NOT _f MATCHES")
    [finding] = run_task(ArchsTask(), change("0.35.0", edit), context).findings
    assert (finding.rule, len(finding.paths)) == ("left-build", 24)


def test_a_base_that_is_broken_is_not_the_pull_requests_problem(review):
    for broken in ({PIPELINE: "steps: ["}, appended("if(TRUE)")):
        report = review({"csrc/novel.cu": ""}, broken)
        assert report.not_checked
        assert not report.findings
        assert not report.checked


def test_a_gpu_that_cmake_refuses_matters_only_to_those_who_ask_for_it(review, audit):
    refusal = appended('if(CUDA_ARCHS STREQUAL "7.0")\nmessage(FATAL_ERROR "No supported CUDA architectures")\nendif()')
    assert [(finding.rule, finding.severity) for finding in review(refusal).findings] == [("cmake-error", "warning")]
    afterwards = review({"csrc/novel.cu": ""}, refusal)
    assert afterwards.checked
    assert not afterwards.not_checked
    assert "cmake-error" not in {finding.rule for finding in audit(VERSION, files=refusal).findings}
    assert ("cmake-error", "error") in {(f.rule, f.severity) for f in audit(VERSION, "7.0", refusal).findings}


def test_cmake_that_reads_a_source_gets_its_text(review):
    read = 'file(READ "${CMAKE_SOURCE_DIR}/csrc/novel.h" TEXT)'
    reading = appended(f'{read}\nif(NOT TEXT MATCHES "ready")\nmessage(FATAL_ERROR "no")\nendif()')
    base = reading | {"csrc/novel.h": "// ready\n"}
    assert review({"csrc/novel.h": "// still ready\n"}, base).checked
    assert [finding.rule for finding in review({"csrc/novel.h": "// gone\n"}, base).findings] == ["cmake-error"]


@pytest.mark.parametrize(("archs", "severity", "sm"), [("12.0a 12.1a", "error", 121), ("8.0 14.0", "warning", 140)])
def test_a_list_that_takes_a_gpus_general_kernels_away(audit, archs, severity, sm):
    [finding] = [finding for finding in audit("0.35.0", archs).findings if finding.rule == "no-general-kernels"]
    assert (finding.severity, finding.sms) == (severity, [sm])
