"""Whole runs of the kernel tuner in Triton's interpreter, with times that a formula gives."""

import json
import math
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from bot.views import kernel_tuning as view
from tests.support import INTERPRETER
from tests.workers.checks.kernels.toy import ON_CPU, SCALE, TEST, edited, files, tree
from workers.core.progress import quietly
from workers.measure.replay.session import ReplaySession
from workers.registry import run_task
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.tuning.journal import Journal
from workers.tuning.kernels import cases, choosing, space
from workers.tuning.kernels.journal import CaseJournal
from workers.tuning.results import KERNEL_TUNINGS
from workers.tuning.search import Result
from workers.tuning.tasks import TuneKernelTask

pytestmark = pytest.mark.xdist_group("kernel tuning")
PLATFORM = {"vllm/platforms.py": ""}
# A block of 512 gives a wrong result, and the formula makes it the fastest.
KERNEL = edited(
    SCALE,
    *ON_CPU,
    *("    out =", "    block = 128\n    out ="),
    *("x.numel(), 128", "x.numel(), block"),
    *("BLOCK=128", "BLOCK=block"),
    *("x + 1,", "x + 1 + (BLOCK >= 512),"),
)
TESTS = edited(TEST, ', device="cuda"', "", "    assert out.sum() == 12345\n", "").replace("[64]", "[16]")
OUTER = """
@triton.jit
def other(out_ptr):
    pass


def outer(x):
    other[(1,)](x)
    return NAME(x)
"""
TABLE = """
def _config(block, num_warps):
    return {"BLOCK": block, "num_warps": num_warps}


CONFIGS = {
    "ada": {16: _config(128, 4)},
    "hopper": {16: _config(128, 4), 32: _config(128, 4)},
}
"""
FROM_TABLE = "from vllm.table import CONFIGS\n" + edited(
    SCALE,
    *ON_CPU,
    *("(triton.cdiv(x.numel(), 128),)", "lambda meta: (triton.cdiv(x.numel(), meta['BLOCK']),)"),
    *("BLOCK=128", "**CONFIGS['hopper'][x.size(0)]"),
)
WITH_HEURISTIC = edited(
    FROM_TABLE,
    *("**CONFIGS['hopper'][x.size(0)]", "num_stages=3"),
    *("@triton.jit", '@triton.heuristics({"BLOCK": lambda _: 128})\n@triton.jit'),
)


@pytest.fixture
def tune(tmp_path, any_sandbox, monkeypatch):
    def time(session, calls):
        configs = [{"BLOCK": 128, "num_warps": 4} | json.loads(call)[1] for call in calls]
        return [
            100 + 20 * abs(math.log2(each["BLOCK"] / 512)) + 9 * abs(math.log2(each["num_warps"] / 2))
            for each in configs
        ]

    def tune(kernel, test=TESTS, name="scale_kernel"):
        whole = tree(tmp_path, files("scale", kernel, test), {"vllm/table.py": TABLE}, PLATFORM)
        task = TuneKernelTask(device="NVIDIA_H200", kernel=name)
        return whole, run_task(task, Change(whole, whole), RunContext(any_sandbox, INTERPRETER))

    monkeypatch.setattr(ReplaySession, "time", time)
    monkeypatch.setattr(choosing, "MIN_SEARCH_S", math.inf)  # a busy machine must give the same result
    return tune


def applied(whole, tuning):
    with whole.exported(lambda _: True) as root:
        subprocess.run(["git", "apply"], input=tuning.patch, text=True, cwd=root, check=True)
        return Path(root, tuning.path).read_text()


def test_the_fastest_right_config_becomes_a_patch(tune):
    whole, report = tune(KERNEL)
    [tuning] = report[KERNEL_TUNINGS]
    assert [each.config for each in tuning.ranges] == [{"BLOCK": 256, "num_warps": 2}]
    assert '    if _IS_H200:\n        tuned = {"BLOCK": 256}\n' in applied(whole, tuning)
    assert view.headline(tuning).text.startswith("At best it takes 0.81× the time, for `test_scale` at 16×16.")
    assert view.headline(tuning).text.endswith("It gives exactly the same output.")


def test_configs_that_fail_are_counted_in_the_result(tune):
    _, report = tune(edited(KERNEL, "(BLOCK >= 512)", "(BLOCK != 128)"))
    [tuning] = report[KERNEL_TUNINGS]
    assert 0 < tuning.configs_failed < tuning.configs_tried
    assert f"Of those, {tuning.configs_failed} gave a wrong output" in list(view.on_its_own(tuning, Path()))[-2].text


def test_settings_that_round_differently_come_with_a_warning(tune):
    _, report = tune(edited(KERNEL, "(BLOCK >= 512)", "(BLOCK >= 256) / 512"))
    assert view.headline(report[KERNEL_TUNINGS][0]).text.endswith(view.ROUNDING)


def test_tiles_are_tuned_although_a_caller_of_the_launcher_launches_a_kernel_too(tune):
    test = edited(TESTS, "import NAME", "import outer", "= NAME(", "= outer(")
    _, report = tune(KERNEL + OUTER, test)
    assert report[KERNEL_TUNINGS][0].settings == ["BLOCK", "num_warps"]


def test_a_table_of_python_data_is_patched_in_the_entry_that_was_used(tune):
    whole, report = tune(FROM_TABLE)
    [tuning] = report[KERNEL_TUNINGS]
    assert applied(whole, tuning) == TABLE.replace("{16: _config(128, 4), 32", "{16: _config(512, 2), 32")


def test_settings_that_break_a_test_are_not_offered(tune):
    kernel = edited(KERNEL, "    return out", "    NAME.block = block\n    return out")
    _, report = tune(kernel, TESTS + "    assert NAME.block == 128\n")
    assert not report[KERNEL_TUNINGS]
    assert "`test_scale` fails with them" in report.not_checked[0].reason


def test_the_patched_kernels_compile_side_by_side_before_the_tests_run_again(tune, monkeypatch):
    def ask(session, op, *arguments, **options):
        asked.append(op)
        return real(session, op, *arguments, **options)

    asked, real = [], ReplaySession.ask
    monkeypatch.setattr(ReplaySession, "ask", ask)
    tune(KERNEL, TESTS + TESTS.replace("[16]", "[32]").replace("def test_", "def test_larger_"))
    last_edit = max(place for place, op in enumerate(asked) if op == "edit")
    assert asked[last_edit + 1 :][:5] == ["start_compiling", "start_compiling", "compile", "compile", "run_test"]


def test_a_tile_that_a_heuristic_sets_is_left_alone(tune):
    _, report = tune(WITH_HEURISTIC)
    [tuning] = report[KERNEL_TUNINGS]
    assert (tuning.settings, '{"num_warps": 2}' in tuning.patch) == (["num_warps"], True)


def test_a_patch_that_does_not_launch_what_was_timed_is_not_offered(tune):
    _, report = tune("SIZES = {'BLOCK': lambda _: 128}\n" + edited(WITH_HEURISTIC, '{"BLOCK": lambda _: 128}', "SIZES"))
    [tuning] = report[KERNEL_TUNINGS]
    assert (tuning.patch, tuning.ranges[0].config["BLOCK"]) == ("", 512)


def test_a_setting_that_gains_nothing_is_not_changed(tune, monkeypatch):
    def time(session, calls):
        configs = [{"BLOCK": 128, "num_warps": 4} | json.loads(call)[1] for call in calls]
        return [(80 if each["num_warps"] == 2 else 100) - 0.1 * (each["BLOCK"] == 256) for each in configs]

    monkeypatch.setattr(ReplaySession, "time", time)
    _, report = tune(KERNEL)
    assert [each.config for each in report[KERNEL_TUNINGS][0].ranges] == [{"num_warps": 2}]


def test_an_autotuned_kernel_is_refused_before_anything_runs(tune):
    _, report = tune(edited(KERNEL, "@triton.jit", "@triton.autotune([], key=[])\n@triton.jit"))
    assert "Triton already tunes it" in report.not_checked[0].reason


def test_a_slow_recording_shortens_the_search_only_so_far():
    assert [choosing.search_seconds(elapsed) for elapsed in (5, 20, 26, 300)] == [20, 20, 14, 10]


def test_a_search_that_runs_out_of_time_says_so_and_the_next_run_continues_it(tune, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWATCH_TUNING", str(tmp_path / "journals"))
    monkeypatch.setattr("workers.tuning.kernels.tuner.search_seconds", lambda _: 0)
    monkeypatch.setattr(cases, "MIN_RESULTS", 3)
    first, second = (tune(KERNEL)[1][KERNEL_TUNINGS][0] for _ in range(2))
    assert (first.configs_tried, second.configs_tried) == (3, 6)
    assert view.headline(first).text.endswith(view.CUT_SHORT)


def test_a_journal_finds_its_cases_in_any_order():
    def case(name):
        return SimpleNamespace(name=name, call=SimpleNamespace(fingerprint="same"))

    journal = CaseJournal([case("a"), case("b")], "order")
    journal.add(Result(config={"num_warps": 2}, times={0: 10, 1: 20}))
    journal.add(Result(config={"num_warps": 4}, times={0: None}, too_large=True))
    assert [each.times for each in CaseJournal([case("b"), case("c")], "order").read()] == [{0: 20}]


def test_the_search_starts_next_to_the_settings_of_every_case(tmp_path, monkeypatch):
    def measure_any(candidates, _):
        asked.append(tuple((first := candidates[0]).config.values()))
        return Result(config=first.config, times=dict.fromkeys(first.batches, 1))

    monkeypatch.setenv("KERNELWATCH_TUNING", str(tmp_path))
    asked, present = [], [{"BLOCK": 16, "num_warps": 2}, {"BLOCK": 1024, "num_warps": 16}]
    chooser = choosing.Chooser([SimpleNamespace(present=lambda _, own=own: own) for own in present], [], quietly)
    chooser.measured.measure_any = measure_any
    chooser.search(space.configs({"BLOCK": [16, 1024], "num_warps": [2, 16]}, ""), [0, 1], Journal())
    assert {(8, 2), (32, 2), (16, 1), (16, 4), (512, 16), (2048, 16), (1024, 8), (1024, 32)} == set(asked[2:10])
