"""Tunes tables on this machine's GPU, and compares each row with a sweep of the plausible configs.

The baseline is the sweep's best. Its finalists and the tuned row are timed in turns, since the GPU drifts.
"""

import argparse
import math
from dataclasses import replace
from operator import truediv
from statistics import geometric_mean, median

from tune_table import workload_of

from config_tables.families.gemm import GemmWorkload
from config_tables.families.table import distinct
from workers.measure.ab import take_turns
from workers.measure.sides import sides_of
from workers.repo.releases import release
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.gpus import local_gpus
from workers.runtime.sandbox import Sandbox, why_unavailable
from workers.tuning.evaluator import GpuEvaluator
from workers.tuning.search import CUTOFF, Candidate
from workers.tuning.tasks import TuneTask
from workers.tuning.tuner import Tuner

LAYERS = ("Qwen3-30B-A3B:1:bf16", "Qwen3-235B-A22B:4:bf16", "DBRX:8:bf16")
"""The search's constants were fitted to none of these."""
PLAUSIBLE = {
    "BLOCK_SIZE_M": (16, 32, 64, 128),
    "BLOCK_SIZE_N": (64, 128, 256),
    "GROUP_SIZE_M": (1, 16),
    "num_stages": (3, 4),
}
NARROW_TOO = {"BLOCK_SIZE_N": (32, 64, 128, 256)}
IN_FLIGHT, FINALISTS, ROUNDS = 16, 6, 10


def workload_named(layer):
    if ":" in layer:
        return workload_of(layer)
    outputs, inputs = map(int, layer.split("x"))
    return GemmWorkload(outputs=outputs, inputs=inputs)


def sweep(layer, configs, rows):
    """For each tuned row, its time over that of the sweep's best."""
    pending, results = [Candidate(config, [row.batch for row in rows]) for config in configs], []
    cutoffs = {row.batch: CUTOFF * min(row.tuned_us) for row in rows}
    while pending:
        results.append(GpuEvaluator(layer).measure_any(pending[:IN_FLIGHT], cutoffs))
        pending = [each for each in pending if each.config != results[-1].config]
    for row in rows:
        ranked = sorted(results, key=lambda result: result.times[row.batch] or math.inf)
        right = (each.config for each in ranked[:FINALISTS] if not layer.failure(row.batch, each.config))
        finalists = distinct([row.config, *right])
        times = take_turns([layer.stage(row.batch, config) for config in finalists], ROUNDS)
        # Round by round, because the power cap can lower the clocks by 7% halfway through.
        yield row.batch, max(median(map(truediv, times[0], other)) for other in times)


def compare(tree, workload, context, batches):
    task = TuneTask(device=context.gpu.device.key, workloads=(workload,))
    with sides_of(Change(tree, tree), task, context) as sides:
        tuning = Tuner(sides, workload, context.progress).run({})
        rows = [row for row in tuning.rows if not batches or row.batch in batches]
        layer = sides.layer(workload, rows[-1].batch)
        axes = {**workload.space.axes, **PLAUSIBLE, **(NARROW_TOO if workload.family == "gemm" else {})}
        configs = list(replace(workload.space, axes=axes).configs(layer.shared_bytes))
        ratios = dict(sweep(layer, configs, rows))
    name, worst = workload.name(context.gpu.device.key), max(ratios, key=ratios.get)
    print(
        f"{name}: {tuning.configs_tried} configs in {tuning.seconds:.0f} s, over a sweep of "
        f"{len(configs)}: mean {geometric_mean(ratios.values()):.3f}, worst {ratios[worst]:.3f} at batch {worst}"
    )
    print(*(f"{batch}: {ratio:.3f}" for batch, ratio in ratios.items()), sep=", ")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("layers", nargs="*", default=LAYERS, help="each as MODEL:TP:DTYPE, or as NxK for a block GEMM")
    parser.add_argument("--release", default="0.35.0")
    parser.add_argument("--batch", type=int, nargs="+", help="sweep only these rows")
    args = parser.parse_args()

    context = RunContext(Sandbox(isolated=why_unavailable() is None), local_gpus()[0])
    for layer in args.layers:
        compare(release(args.release), workload_named(layer), context, args.batch)


if __name__ == "__main__":
    main()
