"""A whole model with no compiled code, on a project of our own whose `vllm bench` reports made-up times."""

import sys

import pytest

from config_tables.specs.bench import ModelBench
from tests.support import INTERPRETER, Edited
from workers.checks.benchmark.serving.review import review
from workers.checks.benchmark.settings import ARGUMENTS
from workers.checks.benchmark.tasks import ServingTask
from workers.core.errors import CannotCheck
from workers.repo.releases import release
from workers.repo.tree import Change, FolderTree
from workers.runtime.context import RunContext
from workers.runtime.install import sides
from workers.runtime.install.environments import Environment
from workers.runtime.install.uncompiled import MISSING_OP

KERNEL, THROUGHPUT = "vllm/kernel.py", "vllm/benchmarks/throughput.py"
BENCH = """
import json, os, sys
from vllm.kernel import SECONDS
flags = dict(word.split("=", 1) for word in sys.argv if "=" in word)
assert flags["--attention-backend"] == "TRITON_ATTN" and os.environ["VLLM_USE_FLASHINFER_SAMPLER"] == "0"
assert json.loads(flags["--compilation-config"]) == {"custom_ops": ["none"]} and "--ir-op-priority" not in flags
assert flags["--input-len" if "latency" in sys.argv else "--random-input-len"] == "77"
result = {"avg_latency": SECONDS} if "latency" in sys.argv else {"requests_per_second": 1 / SECONDS}
json.dump(result, open(sys.argv[-1], "w"))
"""
PROJECT = {
    "vllm/entrypoints/cli/main.py": BENCH,
    ARGUMENTS: "class EngineArgs:\n    attention_backend: str\n    compilation_config: dict\n",
    KERNEL: "SECONDS = 1",
}
CALLS_AN_OP = {KERNEL: f"class {MISSING_OP}(Exception): ...\nraise {MISSING_OP}('vLLM calls its compiled op gemm')"}


@pytest.fixture
def measure(monkeypatch, tmp_path, any_sandbox):
    def no_build(*_):
        raise CannotCheck("There is no compiler.")

    monkeypatch.setenv("KERNELWATCH_BUILDS", str(tmp_path / "builds"))
    monkeypatch.setattr(sides, "named_environment", lambda: Environment(python=sys.executable, folders=[], torch="2"))
    monkeypatch.setattr(sides, "built", no_build)

    def measure(head_files, base_files=None):
        files = PROJECT | {THROUGHPUT: release("0.35.0").text(THROUGHPUT)} | (base_files or {})
        base = Edited(FolderTree(tmp_path), files)
        task = ServingTask(device="NVIDIA_H200", bench=ModelBench(model=str(tmp_path), input_len=77))
        return review(Change(base, Edited(base, head_files)), task, RunContext(any_sandbox, INTERPRETER))

    return measure


def test_a_change_to_python_is_measured_and_the_report_says_how(measure):
    report = measure({KERNEL: "SECONDS = 2"})
    assert [(each.rule, each.severity) for each in report.findings] == [("slower", "warning"), ("uncompiled", "note")]
    assert "no compiled code" in report.benchmarks[0].method
    assert [row.estimate.ratio for row in report.benchmarks[0].rows] == pytest.approx([2, 2])


@pytest.mark.parametrize("path", ["csrc/op.cu", "vllm/platforms/cuda.py"])
def test_a_change_to_compiled_code_or_to_the_choice_of_kernel_needs_a_build(measure, path):
    with pytest.raises(CannotCheck, match=r"^There is no compiler\.$"):
        measure({path: "\n"})


@pytest.mark.parametrize("side", ["base", "head"])
def test_a_model_that_calls_a_compiled_op_needs_a_build(measure, side):
    with pytest.raises(CannotCheck, match=rf"failed on the {side}: .* op gemm`\. There is no compiler\.$"):
        measure(CALLS_AN_OP, CALLS_AN_OP if side == "base" else {})


def test_any_other_failure_of_the_head_is_a_finding(measure):
    assert [each.rule for each in measure({KERNEL: "SECONDS = misspelt"}).findings] == ["launch", "uncompiled"]
