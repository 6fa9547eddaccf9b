"""How often verdicts are false, and how often a true slowdown is caught, on a simulated machine. It needs no GPU.

Reviews go through the real A/B runner and stopping rule; `tests/simulated.py` describes the noise, drift and outliers.
The baseline is a fixed-sample interval that is computed again after every 10 rounds (2 for a model), corrected only for
the rows of one table. It confirms only a table's failing rows, and any one of them confirms them all.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from tests.simulated import (
    NOISES,
    ROWS_PER_TABLE,
    Machine,
    cases,
    fails,
    intervals_hold,
    model_review,
    table_review,
    warns,
)
from workers.measure.ab import measure
from workers.measure.results import Measure
from workers.measure.verdicts import StoppingRule

SLOWDOWNS = (1.02, 1.05, 1.1, 1.25)


@dataclass(frozen=True)
class FixedSample(StoppingRule):
    @property
    def looks(self):
        return range(self.min_rounds, self.max_rounds + 1, self.min_rounds)

    def is_settled(self, estimate):
        return estimate.verdict != "unsure"

    def _shares(self, rounds):
        return self.rows


def one_run(machine, ratios, rule):
    runs = (measure([case.base(), case.head()], rule) for case in cases(machine, ratios))
    return [Measure(label="", unit="µs", base=old, head=new, estimate=found) for (old, new), [found] in runs]


def baseline_tables(machine, first, rest=1, tables=1):
    ratios, rule = [first] + [rest] * (ROWS_PER_TABLE * tables - 1), FixedSample(ROWS_PER_TABLE)
    rows = one_run(machine, ratios, rule)
    machine.restart()
    return rows, fails(one_run(machine, [ratio for ratio, row in zip(ratios, rows, strict=True) if fails([row])], rule))


def baseline_model(machine, first, rest=1):
    return (rows := one_run(machine, [first, rest], FixedSample(2, min_rounds=2, max_rounds=6))), fails(rows)


def ours(review, *arguments, **options):
    return (rows := review(*arguments, **options)), fails(rows)


REVIEWS = {
    "model": (partial(ours, model_review), baseline_model),
    "table": (partial(ours, table_review), baseline_tables),
    "4 tables": (partial(ours, table_review, tables=4), partial(baseline_tables, tables=4)),
}


def line(kind, noise, counts, power_count):
    def run(review, count, *ratios):
        return [review(Machine(noise, seed), *ratios) for seed in range(count)]

    lines = []
    for name, review, count in zip(("kernelwatch", "baseline"), REVIEWS[kind], counts, strict=True):
        same = run(review, count, 1)
        figures = [
            fmean(warns(rows) for rows, _ in same),
            fmean(failed for _, failed in same),
            fmean(intervals_hold(rows) for rows, _ in same),
            fmean(warns(rows) for rows, _ in run(review, min(counts), 1.01, 1.01)),
            fmean(failed for _, failed in run(review, count, 1.05, 1.05)),
        ]
        power = [fmean(warns(rows[:1]) for rows, _ in run(review, power_count, ratio)) for ratio in SLOWDOWNS]
        cells = [kind, f"{noise:.1%}", name, *(f"{share:.2%}" for share in figures), *(f"{p:.0%}" for p in power)]
        lines.append(f"| {' | '.join(cells)} | {fmean(len(row.base) for rows, _ in same for row in rows):.1f} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=list(REVIEWS), help=", ".join(REVIEWS))
    parser.add_argument("--reviews", type=int, default=3000, help="none in 3,000 shows a rate under 0.1%%")
    parser.add_argument("--baseline-reviews", type=int, default=500, help="also for the warnings at +1%%")
    parser.add_argument("--power-reviews", type=int, default=200, help="for each slowdown")
    args = parser.parse_args()

    print("The first three rates are for identical sides. In the next two, every row is exactly at the threshold.")
    print("The power is the share of reviews that call one slowed row slower.\n")
    header = ["Review", "Noise", "Rule", "Warns", "Fails", "All intervals hold", "Warns at +1%", "Fails at +5%"]
    header += [*(f"Power at {ratio - 1:+.0%}" for ratio in SLOWDOWNS), "Rounds"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with ProcessPoolExecutor() as pool:
        counts = args.reviews, args.baseline_reviews
        jobs = [pool.submit(line, kind, n, counts, args.power_reviews) for kind in args.kinds for n in NOISES]
        for job in jobs:
            print(job.result(), flush=True)


if __name__ == "__main__":
    main()
