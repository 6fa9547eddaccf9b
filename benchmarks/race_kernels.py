"""Races kernels against themselves on this machine's GPU, and then plants a wrong result and a slowdown of about 5%.

The first race is the baseline: both sides have the same code, so whatever it finds is false.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from tests.support import Edited
from workers.checks.benchmark.launches import review as launches
from workers.checks.benchmark.tasks import LaunchesTask
from workers.measure.replay.recording import Effort
from workers.measure.results import BENCHMARKS
from workers.repo.naming import open_tree
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.gpus import local_gpus
from workers.runtime.sandbox import Sandbox, why_unavailable

# Causal attention masks the extra tiles, so only its time changes.
FAULTS = {
    "vllm/v1/attention/ops/triton_attention_helpers.py": (
        "cdiv_fn(max_seq_prefix_len, TILE_SIZE)",
        "cdiv_fn(tl.minimum(max_seq_prefix_len * 21 // 20, seq_len), TILE_SIZE)",
    ),
    "vllm/v1/worker/gpu/sample/min_p.py": ("tl.log(min_p)", "tl.log(min_p) * 0"),
}
PLANTED_IN = "kernel_unified_attention", "_min_p_kernel"


def race(change, kernels, context):
    start = time.monotonic()
    task = LaunchesTask(device=context.gpu.device.key, kernels=kernels)
    report = launches.review(change, task, context, times_same_code=True)
    for each in report[BENCHMARKS]:
        print(each.title, *(f"{min(row.base):.0f} µs {row.change:+.1%} {row.verdict};" for row in each.rows))
    for finding in (each for each in report.findings if each.severity != "note"):
        print(" ", finding.severity, finding.message)
    for entry in report.not_checked:
        print("  not checked:", entry.reason)
    rows = [row for each in report[BENCHMARKS] for row in each.rows]
    titles = (each.title for each in report[BENCHMARKS] if any(row.estimate for row in each.rows))
    raced = len({name for title in titles for name in title.split("`")[1::2]})
    verdicts, outputs = (dict(Counter(getattr(row, field) for row in rows)) for field in ("verdict", "output"))
    print(f"{raced} kernels raced in {time.monotonic() - start:.0f} s. Rows: {verdicts}. Outputs: {outputs}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tree")
    parser.add_argument("kernels", nargs="*", help="those to race against themselves")
    parser.add_argument("--repo", type=Path)
    parser.add_argument("--no-faults", action="store_true")
    args = parser.parse_intermixed_args()

    tree = open_tree(args.tree, args.repo, print)
    context = RunContext(Sandbox(isolated=why_unavailable() is None), local_gpus()[0])
    launches.EFFORT = Effort(cases=2, seconds=3)
    if args.kernels:
        race(Change(tree, tree), args.kernels, context)
    if not args.no_faults:
        edits = {path: tree.text(path).replace(*edit) for path, edit in FAULTS.items()}
        assert all(text != tree.text(path) for path, text in edits.items())
        race(Change(tree, Edited(tree, edits)), PLANTED_IN, context)


if __name__ == "__main__":
    main()
