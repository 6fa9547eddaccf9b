"""Breaks a release of vLLM at random, and counts how many of the breaks a review reports.

Each edit changes one line that the release executes: of a table loader, a config chooser, a CMake file or the release
pipeline. It is kept only if an oracle sees the tree's own code fail, or pick something else. The oracles are in
`mutating/`, and each says what it shares with kernelwatch. One harmless edit is added for every five.
Each edit gets `kernelwatch review`, with no GPU. `--baseline` gives the same edits to another revision.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from subprocess import PIPE

from mutating.drawing import KINDS, Drawing, Edit, edited

from workers.core.cache import cache_folder
from workers.repo.releases import release

RELEASE = "0.35.0"
CHECKOUT = Path(__file__).resolve().parents[1]
PARTS = CHECKOUT / "benchmarks/mutating"
OUTCOMES = FLAGGED, NOT_CHECKED, NOTED, PASSED, CRASHED = "flagged", "not checked", "note only", "plain pass", "crash"


def edits_of(kind, seed, count, base, scratch):
    """Cached, since the oracles are slow. A smaller count gives the first edits of a larger one."""
    code = b"".join(file.read_bytes() for file in sorted(PARTS.glob("*.*")) if file.stem != "reviewer")
    file = cache_folder("mutations") / f"{RELEASE}-{seed}-{kind}-{count}-{hashlib.sha256(code).hexdigest()[:12]}.json"
    if not file.exists():
        print(f"Drawing the {kind} edits", flush=True)
        if not (root := scratch / "oracle").exists():
            shutil.copytree(base, root)
        drawing = Drawing(kind, root)
        edits = [*islice(drawing.harmful(seed), count), *islice(drawing.harmless(seed), count // 5)]
        file.write_text(json.dumps(list(map(asdict, edits))))
    return [Edit(**fields) for fields in json.loads(file.read_text())]


def start_reviewer(checkout, base, head):
    command = [sys.executable, "-P", PARTS / "reviewer.py", "review", base, head, "--json"]
    environment = os.environ | {"PYTHONPATH": str(checkout), "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=subprocess.DEVNULL, text=True)


def review(reviewer):
    """The outcome, and what the report says about it."""
    print(file=reviewer.stdin, flush=True)
    if not (output := reviewer.stdout.readline()).startswith("{"):
        return CRASHED, [output.strip()]
    report = json.loads(output)
    said = {
        FLAGGED: [each["message"] for each in report["findings"] if each["severity"] != "note"],
        # That no GPU timed it says nothing about the edit.
        NOT_CHECKED: [each["reason"] for each in report["not_checked"] if each["check"] != "benchmark"],
        NOTED: [each["headline"] for each in report["findings"]],
    }
    return next(((outcome, lines) for outcome, lines in said.items() if lines), (PASSED, []))


def exported(revision, folder):
    folder.mkdir()
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", revision])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def print_miss(edit, outcome, said, base):
    print(f"{outcome.upper()}: {edit.kind}, {edit.operator}, {edit.path}:{edit.line}")
    lines = [*edit.diff(base)[:4], f"oracle: {edit.effect or 'harmless'}", *(f"review: {each}" for each in said[:2])]
    print(*(f"    {line[:240]}" for line in lines), sep="\n", flush=True)


def print_totals(harmful, harmless):
    print(f"\n{'':10}", *(f"{outcome:>11}" for outcome in OUTCOMES))
    for name, tally in [*harmful.items(), ("all", sum(harmful.values(), Counter()))]:
        print(f"{name:10}", *(f"{tally[outcome]:11}" for outcome in OUTCOMES))
    print(f"{'harmless':10}", *(f"{harmless[outcome]:11}" for outcome in OUTCOMES))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=100, help="harmful edits, shared equally by the kinds of file")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS, help="review only these kinds' shares")
    parser.add_argument("--baseline", metavar="REVISION", help="review with this revision of kernelwatch")
    args = parser.parse_args()

    base, harmful, harmless = release(RELEASE).folder, defaultdict(Counter), Counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch, start = Path(folder), time.monotonic()
        edits = [edit for kind in args.only for edit in edits_of(kind, args.seed, args.count // 4, base, scratch)]
        drawn, head = time.monotonic(), shutil.copytree(base, scratch / "head")
        checkout = exported(args.baseline, scratch / "baseline") if args.baseline else CHECKOUT
        with start_reviewer(checkout, base, head) as reviewer:
            for number, edit in enumerate(edits, 1):
                began = time.monotonic()
                with edited(head, edit.path, edit.text):
                    outcome, said = review(reviewer)
                what = f"{edit.kind}, {edit.operator}, {Path(edit.path).name}:{edit.line}"
                print(f"{number}/{len(edits)} {what}: {outcome} in {time.monotonic() - began:.1f} s", flush=True)
                (harmful[edit.kind] if edit.effect else harmless)[outcome] += 1
                if outcome == CRASHED or (outcome == FLAGGED) != bool(edit.effect):
                    print_miss(edit, outcome, said, base)
    print_totals(harmful, harmless)
    print(f"\nSeed {args.seed}, vLLM {RELEASE}, reviewed by {args.baseline or 'this checkout'}.")
    print(f"Drawing took {drawn - start:.0f} s, and reviewing {time.monotonic() - drawn:.0f} s.")


if __name__ == "__main__":
    main()
