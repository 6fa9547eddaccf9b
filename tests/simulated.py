"""Reviews on a simulated machine, through the real A/B runner and stopping rule."""

import math
from functools import partial

import numpy as np
from scipy.signal import lfilter

from config_tables.specs.bench import ModelBench
from workers.checks.benchmark.serving.review import TOOLS, stopping_rule
from workers.core.task import Thresholds
from workers.measure.ab import Call, Case, Timer, compare
from workers.measure.verdicts import StoppingRule, is_far_slower

NOISES = (0.003, 0.01, 0.02, 0.04, 0.07)
ROWS_PER_TABLE = 35
OUTLIER_SHARE = 0.02


class Machine(Timer):
    """A call's name is its true time. Each sample has log-normal noise, and the machine drifts: it warms up, slowing
    by 5% towards a limit, and wanders by a fifth of the noise at each sample. One sample in 50 is an outlier, which is
    slower by 3 to 10 times the noise.
    """

    def __init__(self, noise, seed):
        self._noise, self._warmth = _noise(noise, np.random.default_rng(seed)), 0.0

    def time(self, calls):
        times = []
        for name in calls:
            self._warmth += (0.05 - self._warmth) / 20
            times.append(float(name) * math.exp(self._warmth + next(self._noise)))
        return times

    def restart(self):
        self._warmth = 0.0


def _noise(size, rng, count=512):
    """Drawn many at a time, or it would take longer than the code under test."""
    state = [0]
    while True:
        wander, state = lfilter([1], [1, -0.99], rng.normal(0, 1 / 5, count), zi=state)
        outliers = rng.uniform(3, 10, count) * (rng.random(count) < OUTLIER_SHARE)
        yield from (size * (wander + rng.normal(size=count) + outliers)).tolist()


def cases(machine, ratios):
    # The two names differ even for equal times, or the runner would time only one side.
    return [Case("row", partial(Call, machine, "1"), partial(Call, machine, str(float(ratio)))) for ratio in ratios]


def table_review(machine, first, rest=1, tables=1):
    """The rows of a pull request's tables. The head's time over the base's is `first` in one row, else `rest`."""
    ratios = [first] + [rest] * (ROWS_PER_TABLE * tables - 1)
    return list(compare(cases(machine, ratios), [machine], StoppingRule(len(ratios))).rows.values())


def model_review(machine, first, rest=1, repeats=ModelBench.model_fields["repeats"].default):
    """Throughput and latency."""
    rule, ratios = stopping_rule(Thresholds(), repeats), [first] + [rest] * (len(TOOLS) - 1)
    return [compare([case], [machine], rule).rows[case] for case in cases(machine, ratios)]


def warns(rows):
    return any(row.verdict == "slower" for row in rows)


def fails(rows):
    return any(is_far_slower(row.estimate, Thresholds()) for row in rows)


def intervals_hold(rows, ratio=1):
    return all(row.estimate.low <= ratio <= row.estimate.high for row in rows)
