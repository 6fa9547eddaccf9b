"""Times `kernelwatch tune` on this machine's GPU with a cold Triton cache, beside vLLM's exhaustive procedure.

vLLM's `benchmark_moe.py --tune` takes 1,920 configs through 18 batch sizes, compiling on one core and calling the
layer 251 times at each point. The baseline does that to a random sample of those configs, on the same kernel, and
scales it up. It errs in vLLM's favour: it takes as free the configs that plainly cannot fit or that the launcher
clamps to another, the weights that vLLM draws anew at each point, and every op around the two GEMMs.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from config_tables.models.checkpoints import checkpoint_named
from config_tables.specs.tune import TuneSpec, workloads_for
from workers.measure.session import gpu_session
from workers.repo.releases import release
from workers.runtime.gpus import local_gpus
from workers.runtime.probing import ProbeError, python_of
from workers.runtime.sandbox import Sandbox, why_unavailable

LAYERS = ("GLM-4.6:8:fp8", "Qwen3-30B-A3B:2:bf16", "DeepSeek-V3:8:fp8-block")
VLLM_GROUPS = (1, 16, 32, 64)
CALLS_A_POINT = 251


def workload_of(layer):
    model, tp, dtype = layer.split(":")
    [workload] = workloads_for(TuneSpec(checkpoint_named(model), tp=(int(tp),), precision=dtype))
    return workload


def table_of(layer):
    name = workload_of(layer).name("any")
    fields = {"E": name.experts, "N": name.width, "dtype": name.dtype, "block_shape": list(name.block_shape or ())}
    return ",".join(f"{key}={value}" for key, value in fields.items() if value)


def tune(version, words, out):
    """The seconds that the whole command takes."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "bot", "tune", f"vllm=={version}", *words, "--out", out or cache, "--json"]
        cold = os.environ | {"KERNELWATCH_TRITON": cache, "KERNELWATCH_TUNING": cache}
        start = time.monotonic()
        done = subprocess.run(command, env=cold, capture_output=True, text=True)
        seconds = time.monotonic() - start
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    print(f"{' '.join(words)}: {seconds:.1f} s")
    for tuning in json.loads(done.stdout)["tunings"]:
        ratios = [row["over_base"]["ratio"] if row["over_base"] else 1 for row in tuning["rows"]]
        print(
            f"  {Path(tuning['path']).stem}: {tuning['seconds']:.1f} s for {len(ratios)} rows and "
            f"{tuning['configs_tried']} configs; time over {tuning['base_uses']}: "
            f"mean {statistics.geometric_mean(ratios):.3f}, {min(ratios):.3f} to {max(ratios):.3f}"
        )
    return seconds


def words_for(layer):
    model, tp, dtype = layer.split(":")
    return ["--model", model, "--tp", tp, "--dtype", dtype, "--table", table_of(layer)]


def exhaustive_costs(version, layer, sample, core):
    """The seconds that vLLM's tuner would take, as each sampled config suggests."""
    os.sched_setaffinity(0, {core})
    workload = workload_of(layer)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(KERNELWATCH_TRITON=cache, KERNELWATCH_LOCKS=cache)
        tree = release(version)
        with gpu_session(python_of(tree), local_gpus()[0], Sandbox(isolated=why_unavailable() is None)) as session:
            loaded = session.layer(workload, max(workload.usual_batches))
            space = replace(workload.space, axes={**workload.space.axes, "GROUP_SIZE_M": VLLM_GROUPS})
            grid = list(space.configs(loaded.shared_bytes))
            _cost(loaded, grid[0], [1])  # start-up is not scaled
            chosen = random.Random(0).sample(grid, sample)
            return [len(grid) * _cost(loaded, config, workload.usual_batches) for config in chosen]


def _cost(layer, config, batches):
    start = time.monotonic()
    layer.compile([(batch, config) for batch in batches])
    compiling = time.monotonic() - start
    try:
        return compiling + CALLS_A_POINT * sum(layer.quick_time(batch, config, 0) for batch in batches) / 1e6
    except ProbeError:
        return compiling / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("layers", nargs="*", default=LAYERS, help="each as MODEL:TP:DTYPE")
    parser.add_argument("--deployment", nargs=2, metavar=("MODEL", "TP"), help="tune all of its tables instead")
    parser.add_argument("--release", default="0.35.0")
    parser.add_argument("--sample", type=int, default=16, help="configs for the baseline; 0 leaves it out")
    parser.add_argument("--out", type=Path, help="where to keep the tables")
    args = parser.parse_args()

    cores = sorted(os.sched_getaffinity(0))
    print(f"vLLM {args.release}, {local_gpus()[0].device.name}, {len(cores)} cores")
    if args.deployment:
        model, tp = args.deployment
        tune(args.release, ["--model", model, "--tp", tp], args.out)
        return
    ours = [tune(args.release, words_for(layer), args.out) for layer in args.layers]
    if not args.sample:
        return
    # Each has a core to itself, and leaves the GPU idle nearly all the time.
    with ProcessPoolExecutor(len(args.layers)) as pool:
        baselines = [
            pool.submit(exhaustive_costs, args.release, layer, args.sample, cores[2 * number % len(cores)])
            for number, layer in enumerate(args.layers)
        ]
        for layer, seconds, costs in zip(args.layers, ours, (each.result() for each in baselines), strict=True):
            total = statistics.fmean(costs)
            error = statistics.stdev(costs) / math.sqrt(len(costs))
            print(f"{layer}: baseline {total / 60:.0f} ± {error / 60:.0f} min, {total / seconds:.0f}×")


if __name__ == "__main__":
    main()
