"""Each kind of arch problem, planted in a real release."""

import pytest

from tests.support import change, replaced
from workers.checks.archs.preprocessing import Conditions, holds
from workers.checks.archs.review import ArchsTask
from workers.registry import run_task
from workers.repo.cmake import PIPELINE
from workers.repo.releases import release

VERSION, CMAKE, NEW = "0.13.0", "CMakeLists.txt", "csrc/novel.cu"
ANCHOR = 'message(STATUS "Enabling C extension.")'
MARLIN = "csrc/quantization/gptq_marlin/generate_kernels.py"


@pytest.fixture
def review(context, few_gpus):
    return lambda files, base_files=None: run_task(ArchsTask(), change(VERSION, files, base_files), context)


def kernel(archs, *, intersect=True, more="", path=NEW):
    """A new source file, and the CMake that builds it."""
    choice = (
        f'cuda_archs_loose_intersection(NOVEL "{archs}" "${{CUDA_ARCHS}}")' if intersect else f'set(NOVEL "{archs}")'
    )
    block = f"""if(VLLM_GPU_LANG STREQUAL "CUDA")
{choice}
{more}
if(NOVEL)
  set_gencode_flags_for_srcs(SRCS "{path}" CUDA_ARCHS "${{NOVEL}}")
  list(APPEND VLLM_EXT_SRC "{path}")
endif()
endif()
"""
    return replaced(VERSION, CMAKE, ANCHOR, block + ANCHOR) | {path: "void novel(int x) {\n}\n"}


def warnings_of(report):
    return {(f.rule, f.severity, *f.sms) for f in report.findings if f.severity != "note"}


def test_a_new_kernel_that_covers_its_gpus_is_a_gain(review):
    for archs in ("8.0+PTX", "9.0a"):
        report = review(kernel(archs))
        assert (warnings_of(report), report.findings[0].rule) == (set(), "gained-gpu")


def test_an_arch_that_is_listed_and_targeted_yet_not_emitted(review):
    utils, header = (
        "cmake/utils.cmake",
        "function(cuda_archs_loose_intersection OUT_CUDA_ARCHS SRC_CUDA_ARCHS TGT_CUDA_ARCHS)",
    )
    forgetful = replaced(VERSION, utils, header, f'{header}\nlist(REMOVE_ITEM SRC_CUDA_ARCHS "7.5")')
    [finding] = [
        finding for finding in review(forgetful).findings if finding.rule == "not-emitted" and finding.sms == [75]
    ]
    place = finding.locations[0]
    assert finding.severity == "error"
    assert "cuda_archs_loose_intersection" in release(VERSION).text(place.path).splitlines()[place.line - 1]


def test_a_file_with_no_gencode(review):
    files = replaced(VERSION, CMAKE, ANCHOR, f'list(APPEND VLLM_EXT_SRC "{NEW}")\n{ANCHOR}') | {NEW: ""}
    assert {rule for rule, *_ in warnings_of(review(files))} == {"no-gencode"}


def test_a_target_that_the_toolkit_lacks(review):
    assert ("unknown-target", "error", 110) in warnings_of(review(kernel("11.0a", intersect=False)))


def test_a_stripped_suffix(review):
    assert warnings_of(review(kernel("9.0", intersect=False), kernel("9.0a", intersect=False))) == {
        ("suffix-stripped", "warning", 90)
    }


def test_b300_is_left_out_by_a_and_not_by_a_family(review):
    assert warnings_of(review(kernel("10.0a"))) == {("b300-left-out", "warning", 103)}
    assert not warnings_of(review(kernel("10.0f")))


def test_a_general_kernel_that_stops_short_points_at_its_list(review):
    files = kernel("8.0;9.0")
    [finding] = [finding for finding in review(files).findings if finding.severity != "note"]
    assert (finding.rule, {100, 120} <= set(finding.sms)) == ("stops-short", True)
    assert '"8.0;9.0"' in files[CMAKE].splitlines()[finding.locations[0].line - 1]


def test_a_macro_that_is_on_without_its_file(review):
    caller = "csrc/cuda_view.cu"
    call = "void novel(int x);\nvoid use() {\n#if defined(ENABLE_NOVEL) && ENABLE_NOVEL\n  novel(1);\n#endif\n}\n"
    calling, switch = {caller: release(VERSION).text(caller) + call}, "list(APPEND VLLM_GPU_FLAGS -DENABLE_NOVEL=1)"
    assert not warnings_of(review(kernel("9.0a", more=f"if(NOVEL)\n{switch}\nendif()") | calling))
    [finding] = [
        finding for finding in review(kernel("9.0a", more=switch) | calling).findings if finding.severity != "note"
    ]
    assert (finding.rule, finding.paths, finding.locations[0].path) == ("unbuilt-callee", [NEW], caller)
    assert {89, 120} <= set(finding.sms)


def binding(declared_under="1", defined_under="1", bound_under="!defined(USE_ROCM)"):
    """A new op, whose file is built for CUDA alone."""
    header, bindings = (release(VERSION).text(f"csrc/{name}") for name in ("ops.h", "torch_bindings.cpp"))
    return kernel("7.0+PTX") | {
        NEW: f"#if {defined_under}\nvoid novel(int x) {{\n}}\n#endif\n",
        "csrc/ops.h": f"{header}#if {declared_under}\nvoid novel(int x);\n#endif\n",
        "csrc/torch_bindings.cpp": f'{bindings}#if {bound_under}\n  ops.impl("novel", &novel);\n#endif\n',
    }


@pytest.mark.parametrize(
    ("files", "rule", "affected"),
    [
        ({"bound_under": "1"}, "unbuilt-callee", "the ROCm image"),
        ({"declared_under": "defined(ENABLE_NOVEL)"}, "undeclared-op", "the CUDA 12.9 wheel"),
        ({"defined_under": "CUDA_VERSION >= 13000"}, "undefined-op", "the CUDA 12.9 wheel"),
        ({"declared_under": "SET_BY_SOME_HEADER", "defined_under": "SET_BY_SOME_HEADER"}, None, None),
    ],
)
def test_an_op_that_is_bound_where_it_is_not_built_or_declared(review, files, rule, affected):
    findings = [f for f in review(binding(**files)).findings if f.severity != "note" and "`novel`" in f.message]
    assert [(f.rule, affected in f.detail) for f in findings] == ([(rule, True)] if rule else [])


def test_an_op_whose_definition_is_renamed(review):
    [finding] = review(binding() | {NEW: "void newer(int x) {\n}\n"}, binding()).findings
    assert (finding.rule, finding.locations[0].path) == ("undefined-op", "csrc/torch_bindings.cpp")


def test_archs_that_only_the_commit_names(review):
    supported = replaced(VERSION, CMAKE, "11.0;12.0", "11.0;12.0;14.0")
    assert 140 in {
        sm for finding in review({CMAKE: release(VERSION).text(CMAKE)}, supported).findings for sm in finding.sms
    }
    [finding] = review(replaced(VERSION, CMAKE, "gfx906;", "")).findings
    assert (finding.rule, "the ROCm build for other GPUs" in finding.detail) == ("lost-gpu", True)


def test_falling_back_to_ptx(review):
    assert {rule for rule, *_ in warnings_of(review(kernel("8.0+PTX"), kernel("8.0+PTX;9.0")))} == {"ptx-only"}


def test_a_renamed_file_is_followed_and_a_mistyped_one_is_missed(review):
    renamed = kernel("9.0a", path="csrc/other/newer.cu") | {NEW: None}
    assert not review(renamed, kernel("9.0a")).findings
    mistyped = {CMAKE: kernel("9.0a", path="csrc/novl.cu")[CMAKE]}
    assert {rule for rule, *_ in warnings_of(review(mistyped, kernel("9.0a")))} == {"missing-source", "left-build"}


def test_a_release_that_drops_a_gpu(review):
    [finding] = review(replaced(VERSION, PIPELINE, "8.7 8.9 9.0", "8.9 9.0")).findings
    assert (finding.rule, finding.headline) == ("dropped-gpu", "A release build drops Jetson Orin")


def test_a_comma_in_a_list_loses_generated_sources_too(review):
    findings = review(replaced(VERSION, CMAKE, 'MACHETE_ARCHS "9.0a"', 'MACHETE_ARCHS "9.0a,10.0a"')).findings
    assert [finding.rule for finding in findings] == ["malformed-arch", "left-build"]
    assert "csrc/quantization/machete/generated/*.cu" in findings[1].paths


def test_rocm(review):
    [finding] = [f for f in review(replaced(VERSION, CMAKE, "gfx942;", "")).findings if f.severity != "note"][:1]
    assert "MI300X" in finding.headline


def test_a_changed_generator_really_runs(review):
    silent = review({MARLIN: "print('nothing to generate')\n"})
    assert any("sm80_kernel_*" in path for f in silent.findings if f.severity != "note" for path in f.paths)
    [finding] = review({MARLIN: "raise SystemExit('no kernels today')\n"}).findings
    assert (finding.rule, "no kernels today" in finding.message) == ("cmake-error", True)


@pytest.mark.parametrize(
    ("changed", "runs_marlin"), [("moe/marlin_moe_wna16/generate_kernels.py", False), ("shared.py", True)]
)
def test_an_unchanged_generator_runs_only_if_it_may_import_the_change(review, changed, runs_marlin):
    broken = {MARLIN: "raise SystemExit('no kernels today')\n"}
    report = review(broken | {f"csrc/{changed}": "print()\n"}, broken)
    assert any("no kernels today" in each.reason for each in report.not_checked) == runs_marlin


def test_a_new_flash_attention_is_not_checked(review):
    report = review(replaced(VERSION, "cmake/external_projects/vllm_flash_attn.cmake", "GIT_TAG ", "GIT_TAG 0"))
    assert "vllm-flash-attn" in report.not_checked[0].reason


def test_the_preprocessor():
    text = "#ifndef A\none\n#elif B >= 2 && \\\n !defined(C)\ntwo\n#else\nthree\n#endif\nfour"
    for macros, lines in [({}, ["one"]), ({"A": 1, "B": 2}, ["two"]), ({"A": 1, "B": 2, "C": 0}, ["three"])]:
        words = ("one", "two", "three", "four")
        compiled = [w for w in words if all(holds(each, macros) for each in Conditions(text).at(text.index(w)))]
        assert compiled == [*lines, "four"]
