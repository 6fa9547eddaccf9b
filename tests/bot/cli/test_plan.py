"""`plan`, and `tune --model` with vLLM's kernels in Triton's interpreter. A script gives their times."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli import app
from config_tables.families.base import Workload
from config_tables.families.gemm import GemmWorkload
from config_tables.families.moe import MoeWorkload
from config_tables.families.space import Space
from config_tables.models.moe import Shard
from tests.support import INTERPRETER, ROW, TINY, kernelwatch
from workers.core.report import Report
from workers.measure import sides
from workers.measure.ab import Call
from workers.measure.session import GpuSession, Layer
from workers.repo.releases import release
from workers.runtime.loader import Loader, loader_of
from workers.runtime.probing import Probe, is_probed
from workers.runtime.sandbox import Access, Sandbox
from workers.tuning import session
from workers.tuning.naming import table_path
from workers.tuning.planning import planner

WINNER = ROW | {"BLOCK_SIZE_N": 16}


def plan(*words):
    return kernelwatch("plan", "vllm==0.35.0", "--tp", 8, "--gpu", "b300", *words, HF_ENDPOINT="http://127.0.0.1:9")


def test_a_plan_names_each_file_and_whether_the_tree_has_it():
    done = plan("--model", "GLM-4.6-FP8")
    assert "present  E=160,N=192,device_name=NVIDIA_B300_SXM6_AC,dtype=fp8_w8a8.json" in done.stdout
    assert "Only the experts were planned" in done.stdout


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("/nowhere/DeepSeek-V3", "There is no folder /nowhere/DeepSeek-V3. So its name was looked up"),
        ("zai-org/GLM-5", "Hugging Face cannot be reached for zai-org/GLM-5. So its name was looked up"),
        ("GLM-5", "The name gives no dtype, so this assumes fp8-block."),
        ("DeepSeek-V4-Flash", "this assumes FP4."),
        ("DeepSeek-V4-Flash-FP8", "E=256,N=256"),
        ("gpt-oss-120b", "this assumes MXFP4."),
        ("Kimi-K3", "no table for weights in MXFP4"),
        ("Qwen3-30B-A3B-GPTQ-Int8", "dtype=int8_w8a16"),
        ("Qwen3-30B-A3B-W8A8", "No table was found for"),
        ("Qwen2.5-32B-FP8", "A dense model reads tables only in block fp8."),
    ],
)
def test_a_plan_says_what_it_assumed(model, said):
    assert said in plan("--model", model).stdout


def test_a_misspelt_gpu_is_not_told_to_give_a_compute_capability():
    said = plan("--model", "GLM-5", "--gpu", "h2000").stderr
    assert ("Did you mean H200" in said, "capability" in said) == (True, False)


def test_no_table_is_no_failure_and_an_unreadable_model_is(tmp_path):
    dense = plan("--model", "DeepSeek-R1-Distill-Qwen-32B", "--json")
    assert (dense.returncode, json.loads(dense.stdout)["tables"]) == (0, [])
    (tmp_path / "config.json").write_text('{"num_experts": 8, "hidden_size": 64}')
    refused = plan("--model", tmp_path, "--json")
    [gap] = json.loads(refused.stdout)["not_checked"]
    assert (refused.returncode, "no `num_experts_per_tok`" in gap["reason"]) == (2, True)


def test_without_a_gpu_tune_prints_the_plan_before_it_stops(tmp_path):
    words = "--model", "GLM-4.6-FP8", "--tp", 8, "--ep", "--out", tmp_path
    done = kernelwatch("tune", "vllm==0.35.0", *words, CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, "E=20,N=1536" in done.stdout, "none is visible" in done.stderr) == (2, True, True)


def test_one_session_tunes_the_whole_plan_and_vllm_loads_it_as_the_output_says(tmp_path, monkeypatch, any_sandbox):
    workloads = [MoeWorkload(shard=Shard(model=TINY)), GemmWorkload(outputs=64, inputs=64, block_shape=(32, 32))]
    too_large = GemmWorkload(outputs=64, inputs=32, block_shape=(32, 32))
    sessions = _fake_gpu(monkeypatch, [workloads[0], too_large, workloads[1]], fails=too_large)
    out = tmp_path / "tuned tables"
    done = CliRunner().invoke(
        app, ["tune", "vllm==0.35.0", "--model", "Mixtral-8x7B-BF16", "--tp", "1", "--out", str(out)]
    )
    assert (done.exit_code, len(sessions), len(list(out.iterdir()))) == (0, 1, 2), done.output
    assert "Not tuned. N=64, K=32" in done.stdout
    assert done.stdout.count("Cutlass") == 2
    assert "start vLLM with --moe-backend triton." in done.stdout

    with release("0.35.0").exported(is_probed) as root:

        def launched(folder):
            access = Access([Path(root), out], environment={"VLLM_TUNED_CONFIG_FOLDER": folder} if folder else {})
            probe = Probe(any_sandbox, "tables", [root], access)
            loader = Loader(release("0.35.0"), Path(root), probe, None)
            configs = [loader.resolve(INTERPRETER.device, each, [1]) for each in workloads]
            probe.stop()
            return [config == [WINNER] for config in configs]

        def run(line):
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            return subprocess.check_output(line, shell=True, text=True, env={"PATH": path, "PYTHONPATH": root})

        export, copy = re.findall("^(?:export|cp) .*", done.stdout, re.MULTILINE)
        folder = run(f'{export}; printf %s "$VLLM_TUNED_CONFIG_FOLDER"')
        assert (launched(None), launched(folder)) == ([False, False], [True, False])
        run(copy)
        assert launched(folder) == [True, True]


def _fake_gpu(monkeypatch, workloads, fails):
    """Returns the sessions that are opened."""

    def microseconds(layer, batch, config, *_):
        return 5 if config["BLOCK_SIZE_N"] == WINNER["BLOCK_SIZE_N"] else 10

    def counted_session(*arguments, open_session=sides.gpu_session):
        sessions.append(arguments)
        return open_session(*arguments)

    def space(workload):
        return Space({key: [value] for key, value in ROW.items()} | {"BLOCK_SIZE_N": [] if workload == fails else [16]})

    sessions, facts = [], {"present": False, "deployment": "", "layers": [], "preferred_backends": ["Cutlass"]}
    facts["triton_option"] = "--moe-backend triton"
    with loader_of(release("0.35.0"), Sandbox(isolated=False)) as loader:
        paths = {each: table_path(loader, INTERPRETER.device, each) for each in workloads}
    tables = [{"path": paths[each], "workload": each, "reads_own_folder": True, **facts} for each in workloads]
    for module in (session, planner):  # if `session` were first imported during the patch, it would keep it
        monkeypatch.setattr(module, "plan", lambda *_: Report(tables=tables))
    monkeypatch.setattr("bot.cli.tune.local_gpus", lambda: [INTERPRETER])
    monkeypatch.setattr(sides, "gpu_session", counted_session)
    monkeypatch.setattr(Layer, "stage", lambda layer, *row: Call(layer.session, str(microseconds(layer, *row))))
    monkeypatch.setattr(Layer, "quick_time", microseconds)
    monkeypatch.setattr(GpuSession, "time", lambda _, calls: list(map(float, calls)))
    monkeypatch.setattr(Workload, "usual_batches", (1,))
    for family in (MoeWorkload, GemmWorkload):
        monkeypatch.setattr(family, "space", property(space))
    return sessions
