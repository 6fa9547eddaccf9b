"""Times `kernelwatch review --only kernels` on commits of vLLM, and prints what it says of each.

The baseline for a review is the same command again, which is what a push costs if it leaves the kernels as they were.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter

from workers.repo.git import Repository

EXAMINED = {"same", "changed", "new", "failed"}


def review(repo, commit):
    start = time.monotonic()
    command = [sys.executable, "-m", "bot", "review", f"{commit}^", commit, "--repo", repo, "--only=kernels", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return report, time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repo", help="a clone of vLLM")
    parser.add_argument("commits", nargs="*", help="default: the latest ten that change a line with `tl.`")
    args = parser.parse_args()

    memo = tempfile.TemporaryDirectory()
    os.environ.setdefault("KERNELWATCH_MEMO", memo.name)  # no kernel is compiled at the start
    latest = "log", "--max-count=10", "--format=%h", r"-G\btl\.", "--", "vllm"
    commits = args.commits or Repository(args.repo).output(*latest).split()
    first, again, tally = [], [], Counter()
    for commit in commits:
        (report, seconds), (_, repeat_s) = review(args.repo, commit), review(args.repo, commit)
        first.append(seconds)
        again.append(repeat_s)
        statuses = Counter(kernel["status"] for kernel in report["kernels"])
        loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
        tally.update({"with a kernel examined": bool(EXAMINED & {*statuses}), "with a warning or an error": bool(loud)})
        print(f"{commit} {seconds:.0f} s, again {repeat_s:.1f} s, load {os.getloadavg()[1]:.1f}", dict(statuses))
        for finding in loud:
            print("   ", finding["severity"], finding["rule"], finding["message"])
        for entry in report["not_checked"]:
            print("    not checked:", entry["reason"])
        sys.stdout.flush()
    print(f"{len(commits)} commits; {', '.join(f'{count} {what}' for what, count in tally.items())}")
    for name, times in (("A review", first), ("Baseline: the same again", again)):
        print(f"{name}: median {statistics.median(times):.1f} s, slowest {max(times):.1f} s")


if __name__ == "__main__":
    main()
