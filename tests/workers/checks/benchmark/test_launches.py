"""One review with a planted change in each of many kernels, in Triton's interpreter."""

import pytest

from bot.views import report as view
from bot.views.markdown import render
from bot.views.plots import figures
from tests.support import INTERPRETER
from tests.workers.checks.kernels.toy import ON_CPU, SCALE, TEST, edited, files, tree
from workers.checks.benchmark.launches.findings import short_names
from workers.checks.benchmark.tasks import LaunchesTask, ScriptTask
from workers.measure.replay.session import ReplaySession
from workers.measure.results import BENCHMARKS
from workers.measure.verdicts import StoppingRule
from workers.registry import run_task
from workers.repo.tree import Change
from workers.runtime.context import RunContext

pytestmark = pytest.mark.xdist_group("launches")
ON_H200 = {"device": "NVIDIA_H200"}
PLAIN = edited(SCALE, *ON_CPU)
UNCHECKED = edited(TEST, ', device="cuda"', "", "    assert out.sum() == 12345\n", "", "[64]", "[4, 16]")
CHECKED = UNCHECKED + "    assert out.mean() < 1.5\n"
IN_PLACE = edited(PLAIN, "torch.empty_like(x)", "x", "    return out\n", "")
ON_HOST = edited(PLAIN, "    out =", "    x.untyped_storage().pinned = x\n    out =")
# Two real random numbers can be within rounding of each other.
RANDOM = "import itertools\nDRAWS = itertools.cycle([0, 100])\n" + edited(
    PLAIN, "    out =", "    x = x + next(DRAWS)\n    out ="
)
TWO_STEPS = edited(
    PLAIN,
    *("x, double=False", "x, scratch"),
    *("(x, out, x.numel(), DOUBLE=double, BLOCK=128)", "(x, scratch, x.numel(), DOUBLE=True, BLOCK=128)"),
    *("    return out", "    NAME_kernel[(8,)](scratch, out, x.numel(), DOUBLE=False, BLOCK=128)\n    return out * 0"),
)
SECOND_KERNEL = """
@triton.jit
def split_add_kernel(out_ptr, BLOCK: tl.constexpr):
    places = out_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(places, tl.load(places) + 1)


def _add_one(out):
    split_add_kernel[(out.numel() // 16,)](out, BLOCK=16)


def NAME(x"""
SLOW = "    for _ in range(2):\n        x = tl.maximum(x, x)\n    if DOUBLE"
WRITE_NOTHING = "mask=offsets < count)\n\n", "mask=offsets < 0)\n\n"
# The name, the kernel on the base, the edit, and the test.
PLANTED = [
    ("slow", PLAIN, ("    if DOUBLE", SLOW), UNCHECKED),
    ("fast", edited(PLAIN, "    if DOUBLE", SLOW), (SLOW, "    if DOUBLE"), UNCHECKED),
    ("slightly", PLAIN, ("x + 1", "1 +  x"), UNCHECKED),
    ("hosted", ON_HOST, ("x + 1", "1 +  x"), UNCHECKED),
    ("wrong", PLAIN, ("x + 1", "x + 1.25"), UNCHECKED),
    ("rounded", PLAIN, ("x + 1", "x + 1.002"), UNCHECKED),
    ("failing", PLAIN, ("x + 1", "x + 2"), CHECKED),
    ("unwritten", IN_PLACE, WRITE_NOTHING, UNCHECKED),
    ("written", edited(IN_PLACE, *WRITE_NOTHING), WRITE_NOTHING[::-1], UNCHECKED),
    ("in_place", IN_PLACE, ("x + 1", "1 + x"), UNCHECKED),
    ("rebound", PLAIN, ("x + 1", "x", "    out =", "    x = x + 1\n    out ="), UNCHECKED),
    ("random", RANDOM, ("x + 1,", "1 + x,"), UNCHECKED),
    ("scratch", TWO_STEPS, ("x * 2", "x * 3"), edited(UNCHECKED, "16))", "16), torch.zeros(256))")),
    (
        "split",
        PLAIN,
        ("x + 1", "x", "\ndef NAME(x", SECOND_KERNEL, "return out", "return _add_one(out) or out"),
        UNCHECKED,
    ),
    ("compiled", PLAIN, ("    return out", "    import missing_library\n    return out"), UNCHECKED),
    ("untested", PLAIN, ("x + 1", "x + 2"), None),
]
SCRIPT = """
import sys, torch, triton.testing
from vllm.slow import slow
from vllm.wrong import wrong_kernel


def wrong(x, out):
    wrong_kernel[(1,)](x, out, x.numel(), DOUBLE=False, BLOCK=128)


for rows in (2, 8, 8):
    print(sorted(triton.testing.do_bench(lambda: slow(torch.ones(rows, 64)), return_mode="all")))
wrong(torch.ones(128), torch.zeros(128))
sys.exit(0)
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    base = [files(name, kernel, test) for name, kernel, _, test in PLANTED]
    head = [files(name, edited(kernel, *edit), test) for name, kernel, edit, test in PLANTED]
    scripts = ({"benchmarks/kernels/benchmark_slow.py": text} for text in (SCRIPT, "raise SystemExit('the head')"))
    return Change(*(tree(folder, *side, script) for side, script in zip((base, head), scripts, strict=True)))


def counted_not_timed(session, calls, time=ReplaySession.time):
    """The calls are made, and each takes as many microseconds as its file has bytes. Two are very short."""
    time(session, calls[:1])
    sizes = {name: len(files(name, kernel)[f"vllm/{name}.py"]) for name, kernel, *_ in PLANTED}
    paths = (session._root / "vllm" / f"{call.split('|')[2]}.py" for call in calls)
    return [file.stat().st_size - (sizes[file.stem] - 10) * (file.stem in ("slightly", "hosted")) for file in paths]


@pytest.fixture(scope="module")
def context(any_sandbox):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StoppingRule, "looks", [10])
        patch.setattr(ReplaySession, "time", counted_not_timed)
        yield RunContext(any_sandbox, INTERPRETER)


@pytest.fixture(scope="module")
def report(planted, context):
    return run_task(LaunchesTask(**ON_H200), planted, context)


def about(report, name):
    return {finding.rule: finding for finding in report.findings if f"`{name}_kernel`" in finding.headline}


def said(report, name):
    [finding] = about(report, name).values()
    return finding.detail


def test_kernels_of_one_name_are_told_apart():
    kernels = ["vllm/a.py::add", "vllm/b.py::add", "vllm/b.py::scale"]
    assert list(short_names(kernels).values()) == [*kernels[:2], "scale"]


def test_a_slower_kernel_is_an_error_and_a_faster_one_is_good_news(report):
    assert about(report, "slow")["slower"].severity == "error"
    assert said(report, "slow").endswith("It gives exactly the same output. That was checked in 1 case.")
    assert "faster" in about(report, "fast")


def test_a_slowdown_of_a_microsecond_is_only_a_warning(report):
    finding = about(report, "slightly")["slower"]
    assert (finding.severity, "lie in memory" in finding.detail) == ("warning", True)


def test_a_microsecond_says_nothing_about_a_kernel_that_reads_host_memory(report):
    assert list(about(report, "hosted")) == ["unsure"]
    assert said(report, "hosted").startswith("It reads a tensor in host memory.")


def test_the_largest_case_is_timed_and_its_size_is_given(report):
    [row] = next(each.rows for each in report[BENCHMARKS] if "`slow_kernel`" in each.title)
    assert row.label == "`test_slow` at 16×16"
    assert row.inputs == "From `tests/test_slow.py::test_slow[16-16]`. `x` is 16×16 in float16"


def test_a_different_output_is_a_warning_that_gives_its_size(report):
    finding = about(report, "wrong")["different-output"]
    assert finding.severity == "warning"
    assert finding.detail.startswith("In the result, 100% of the values differ from the base's, by up to 2")


@pytest.mark.parametrize("name", ["unwritten", "written"])
def test_an_argument_that_only_one_side_writes_is_a_different_output(report, name):
    assert about(report, name)["different-output"].detail.startswith("In `x`, 100% of the values differ")


def test_rounding_is_no_difference(report):
    assert "the same output, apart from rounding" in said(report, "rounded")


@pytest.mark.parametrize("name", ["in_place", "rebound", "scratch", "split"])
def test_what_the_caller_gets_is_compared_from_the_inputs_that_it_gave(report, name):
    assert "exactly the same output" in said(report, name)


def test_both_parts_of_a_split_kernel_are_timed(report):
    [row] = next(each.rows for each in report[BENCHMARKS] if "`split_kernel` with `split_add_kernel`" in each.title)
    assert (row.base_kernels, row.head_kernels) == (["split_kernel"], ["split_kernel", "split_add_kernel"])


def test_only_a_test_that_the_change_breaks_is_reported(report):
    [finding] = [each for each in report.findings if each.rule == "test-failure"]
    assert (finding.severity, finding.paths) == ("error", ["tests/test_failing.py"])
    assert "`tests/test_failing.py::test_failing[16-16]`" in finding.detail


def test_what_was_not_examined_is_named(report):
    reasons = {entry.subject: entry.reason for entry in report.not_checked}
    assert "varies from run to run" in reasons.pop("the output of `random_kernel` on H200")
    assert "No test launches it" in reasons.pop("the speed of `untested_kernel`")
    assert "missing_library" in reasons.pop("the speed of `compiled_kernel`")
    assert not reasons


def test_the_comment_and_the_page_show_each_case(report):
    assert "| identical |" in render(view.whole(report, "kernelwatch review"))
    figure = next(each for each in figures(report, [], "main") if "`slow_kernel`" in each.title)
    assert [interval.verdict for interval in figure.plots[0].intervals] == ["slower"]


def test_both_sides_run_the_target_branchs_script(planted, context):
    report = run_task(ScriptTask(script="slow", **ON_H200), planted, context)
    benchmark, _ = report[BENCHMARKS]
    assert [row.label for row in benchmark.rows] == [f"`benchmark_slow.py` at {rows}×64" for rows in (8, 2)]
    assert "slower" in about(report, "slow")
    assert "different-output" in about(report, "wrong")  # the script launches this one itself
    assert not report.not_checked


def test_an_old_script_that_the_change_updates_cannot_fail_the_check(tmp_path, context, monkeypatch):
    monkeypatch.setattr("workers.checks.benchmark.findings.other_triton", lambda *_: "")
    script = "import torch\nfrom vllm.scale import scale\nscale(torch.ones(2, 64), double=True)\n"
    base = files("scale", PLAIN) | {"benchmarks/kernels/benchmark_scale.py": script}
    head = {path: text.replace("double", "twice") for path, text in base.items()}
    change = Change(tree(tmp_path, base), tree(tmp_path, head))
    [finding] = run_task(ScriptTask(script="scale", **ON_H200), change, context).findings
    assert (finding.rule, finding.severity) == ("test-failure", "warning")


@pytest.mark.parametrize(
    ("task", "hint"),
    [
        (ScriptTask(script="slo", **ON_H200), "benchmark_slow.py"),
        (LaunchesTask(kernels=["slo_kernel"], **ON_H200), "slow_kernel"),
    ],
)
def test_a_mistyped_name_gets_the_nearest(planted, context, task, hint):
    [entry] = run_task(task, planted, context).not_checked
    assert f"Similar names are `{hint}`" in entry.reason
