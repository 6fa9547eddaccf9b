"""What can be tuned in a launcher, and the patch that is written for it."""

import ast
import subprocess
import sys
from types import SimpleNamespace

import pytest

from config_tables.hardware.gpus import device_for
from tests.workers.checks.kernels.toy import IMPORTS, edited
from workers.repo.releases import release
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Module
from workers.tuning.kernels.launcher import Launcher
from workers.tuning.kernels.patching import Branch, Patcher
from workers.tuning.kernels.ranges import best_ranges

H200 = device_for("NVIDIA_H200")
KERNEL = """
def kernel(x, count, BLOCK, ROWS=1):
    pass


def launch(x, page=16):
    \"\"\"Its docstring.\"\"\"
    block = 128
    # One program for each block.
    grid = (x // block,)
    kernel[grid](x, x, BLOCK=block)
"""
LOOP = "for start in range(0, count, BLOCK): pass"
INF = float("inf")


def launcher_of(text, kernel_code=""):
    return Launcher(text, "launch", Module("vllm/k.py", text).definitions["kernel"], kernel_code)


def patched(text, *branches, kernel_code=""):
    launcher = launcher_of(text, kernel_code)
    knobs = {"BLOCK": launcher.tile("BLOCK", grid_follows_settings=True), "num_warps": launcher.option("num_warps")}
    return Patcher(launcher, knobs, {"BLOCK": {128}}).patched(branches, H200, "kernel")


def launched(text, size, gpu=H200.name):
    """The grid and the keywords."""
    seen = []

    class Kernel:
        def __getitem__(self, grid):
            return lambda *positional, **keywords: seen.append(
                (grid, dict(zip(["BLOCK"], positional[2:], strict=False)) | keywords)
            )

    module = ast.parse(text)
    module.body = [node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)]
    names = {"current_platform": SimpleNamespace(is_cuda=lambda: True, get_device_name=lambda: gpu)}
    exec(compile(module, "k.py", "exec"), names)
    names["kernel"] = Kernel()
    names["launch"](size)
    return seen[0]


SPELLINGS = {
    "a variable": (),
    "by position": ("BLOCK=block", "block"),
    "a branch": ("block = 128", "if x:\n        block = 128\n    else:\n        block = 64"),
    "inside a block": ("    grid = (x // block,)\n    k", "    if x:\n        grid = (x // block,)\n        k"),
    "a helper": ("block = 128", "block = choose()", "def launch", "def choose():\n    return 128\n\n\ndef launch"),
    "a constant": ("    block = 128\n", "", "def launch", "block = 128\n\n\ndef launch"),
    "given warps": ("BLOCK=block", "BLOCK=block, num_warps=8"),
    "unpacked": ("BLOCK=block", "BLOCK=block, **{'num_warps': 8}"),
    "one on each line": ("(x, x, BLOCK=block)", "(\n        x,  # é\n        x,\n        BLOCK=block,\n    )"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_grid_follows_a_tuned_tile_and_other_gpus_and_sizes_are_left_alone(spelling):
    before = IMPORTS + edited(KERNEL, *SPELLINGS[spelling])
    after = patched(before, Branch(["x >= 1024"], {"BLOCK": 256, "num_warps": 2}))
    assert launched(after, 1024) == ((4,), {"BLOCK": 256, "num_warps": 2})
    assert launched(after, 512) == launched(before, 512)
    assert launched(after, 1024, gpu="NVIDIA B200") == launched(before, 1024)


def test_the_patch_reads_like_vllm():
    before = IMPORTS.lstrip() + "\nfrom vllm.logger import init_logger\nfrom vllm.utils import cdiv\n\n" + KERNEL
    after = patched(before, Branch(["x < 64"], {"num_warps": 1}), Branch(["x >= 64"], {"BLOCK": 256}))
    assert after.partition("import init_logger\n")[2] == (
        "from vllm.platforms import current_platform\n"
        "from vllm.utils import cdiv\n"
        "\n"
        '_IS_H200 = (\n    current_platform.is_cuda() and current_platform.get_device_name() == "NVIDIA H200"\n)\n'
        "\n\ndef kernel(x, count, BLOCK, ROWS=1):\n    pass\n\n\n"
        "def launch(x, page=16):\n"
        '    """Its docstring."""\n'
        "    # Settings for kernel, tuned on H200.\n"
        "    tuned: dict[str, int] = {}\n"
        "    tuned_kwargs: dict[str, int] = {}\n"
        "    if _IS_H200 and x < 64:\n"
        '        tuned_kwargs = {"num_warps": 1}\n'
        "    elif _IS_H200 and x >= 64:\n"
        '        tuned = {"BLOCK": 256}\n'
        "\n"
        "    block = 128\n"
        '    block = tuned.get("BLOCK", block)\n'
        "    # One program for each block.\n"
        "    grid = (x // block,)\n"
        "    kernel[grid](x, x, BLOCK=block, **tuned_kwargs)\n"
    )


def test_a_launcher_can_be_tuned_twice():
    once = patched(IMPORTS + KERNEL, Branch(["x < 64"], {"num_warps": 1}))
    twice = patched(once, Branch(["x >= 64"], {"num_warps": 8}))
    assert [launched(twice, size)[1]["num_warps"] for size in (1, 64)] == [1, 8]
    assert twice.count("_IS_H200 =") == twice.count("import current_platform") == 1


def test_a_value_that_follows_from_the_inputs_is_kept():
    after = patched(edited(KERNEL, "block = 128", "block = 128 if x < 2048 else x"), Branch([], {"BLOCK": 64}))
    assert [launched(after, size)[1]["BLOCK"] for size in (1024, 4096)] == [64, 4096]


@pytest.mark.parametrize(
    ("edit", "kernel_code", "is_free"),
    [
        (("block = 128", "block = page"), LOOP, False),
        (("block = 128", "block = next_power_of_2(x)"), LOOP, False),
        (("x // block", "x"), "offsets = tl.arange(0, BLOCK)", False),
        (("x // block", "x"), LOOP, True),
        (("block = 128", "block = min(128, x)"), "", True),
    ],
)
def test_a_tile_is_free_only_if_the_grid_or_a_loop_makes_up_for_it(edit, kernel_code, is_free):
    knob = launcher_of(edited(KERNEL, *edit), kernel_code).tile("BLOCK", grid_follows_settings=False)
    assert (knob is not None) == is_free


def test_every_plain_launcher_of_a_release_takes_a_patch_that_its_formatter_accepts(tmp_path):
    graph, count = Graph(release("0.35.0")), 0
    modules = [
        graph.module(path)
        for path, text in graph.texts.items()
        if "vllm/v1/worker/gpu/" in path and "triton.jit" in text
    ]
    for kernel in (each for module in modules for each in module.definitions.values() if each.is_jit):
        for user in (each for each in kernel.module.definitions.values() if each.function and not each.is_jit):
            if f"{kernel.name}[" not in user.text:
                continue
            try:
                launcher = Launcher(graph.texts[user.path], user.name, kernel, kernel.code)
            except LookupError:
                continue
            knobs = {
                name: knob for name in launcher.arguments if (knob := launcher.tile(name, grid_follows_settings=False))
            }
            knobs["num_warps"] = launcher.option("num_warps")
            patcher = Patcher(launcher, knobs, dict.fromkeys(knobs, (16,)))
            text = patcher.patched([Branch([], dict.fromkeys(knobs, 32))], H200, kernel.name)
            (tmp_path / f"{(count := count + 1)}.py").write_text(text)
    ruff = [sys.executable, "-m", "ruff", "format", "--isolated", "--no-cache", "--diff", tmp_path]
    done = subprocess.run(ruff, capture_output=True, text=True)
    assert (done.returncode, done.stdout, count > 30) == (0, "", True)


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ({"a": (0.8, 0.8, 0.8), "b": (0.79, 0.9, 0.9)}, [("a", None, None)]),
        ({"a": (INF, INF, 0.5)}, [("a", 1024, None)]),
        ({"a": (0.5, INF, INF), "b": (INF, 1, 0.5)}, [("a", None, 8), ("b", 8, None)]),
        ({"a": (0.99, 1, 1)}, []),
    ],
)
def test_sizes_get_their_own_config_only_where_that_pays(ratios, expected):
    ranges = best_ranges([1, 64, 16384], [({"name": name}, dict(enumerate(own))) for name, own in ratios.items()])
    assert [(each.config["name"], each.low, each.high) for each in ranges] == expected
