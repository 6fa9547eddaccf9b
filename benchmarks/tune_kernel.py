"""Times `kernelwatch tune --kernel` on this machine's GPU with a cold Triton cache, one kernel after another.

Each gain's baseline is the tree's own setting, which the command times in turns with the tuned one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from statistics import median

KERNELS = (
    "kernel_unified_attention",
    "_ranks_kernel",
    "_causal_conv1d_fwd_kernel",
    "vllm/v1/attention/ops/triton_prefill_attention.py::_fwd_kernel",
    "_penalties_kernel",
    "matmul_kernel_persistent",
    "*batch_invariant.py::_rms_norm_kernel",
    "reshape_and_cache_kernel_flash",
    "_gumbel_sample_kernel",
    "merge_attn_states_kernel",
)
PHASES = {"Recording": "recording", "Searching": "search", "Checking the best": "validation", "Checking the p": "patch"}
"""By the start of a line of progress."""


def tune(tree, kernel, out):
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as report:
        command = [sys.executable, "-m", "bot", "tune", tree, "--kernel", kernel, "--out", out or cache, "--json"]
        cold = os.environ | {"KERNELWATCH_TRITON": cache, "KERNELWATCH_TUNING": cache}
        starts, line = {"start": time.monotonic()}, ""
        with subprocess.Popen(command, env=cold, stdout=report, stderr=subprocess.PIPE, text=True) as running:
            for line in running.stderr:
                for phase in (phase for words, phase in PHASES.items() if line.startswith(words)):
                    starts.setdefault(phase, time.monotonic())
        starts["end"] = time.monotonic()
        report.seek(0)
        result = json.loads(report.read() or "{}")
    phases = ", ".join(f"{phase} {end - start:.1f}" for (phase, start), (_, end) in pairwise(starts.items()))
    print(f"{kernel}: {starts['end'] - starts['start']:.1f} s ({phases})")
    for tuning in result.get("kernel_tunings", []):
        print(f"  {tuning['configs_tried']} configs{', cut short' * tuning['is_cut_short']}; {largest_gain(tuning)}")
    for reason in [entry["reason"] for entry in result["not_checked"]] if result else [line.strip()]:
        print(f"  {reason}")


def largest_gain(tuning):
    cases = [case for each in tuning["ranges"] for case in each["cases"] if case["row"]["over_base"]]
    if not cases:
        return "no gain"
    best = min(cases, key=lambda case: case["row"]["over_base"]["ratio"])
    times = f"{median(best['row']['base_us']):.1f} to {median(best['row']['tuned_us']):.1f} µs"
    patch = "with" if tuning["patch"] else "without"
    return f"{best['label']}: {times}, {1 / best['row']['over_base']['ratio']:.2f}×, {patch} a patch"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*", default=KERNELS)
    parser.add_argument("--tree", default="vllm==0.35.0")
    parser.add_argument("--out", help="where to keep the patches")
    args = parser.parse_args()

    sys.stdout.reconfigure(line_buffering=True)
    for kernel in args.kernels:
        tune(args.tree, kernel, args.out)


if __name__ == "__main__":
    main()
