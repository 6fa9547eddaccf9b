import random

import pytest

from config_tables.families.base import USUAL_BATCH_SIZES
from config_tables.families.gemm import GemmWorkload
from workers.kernels.comparing import MOST_BATCH_SIZES, Pair, batch_sizes, time_pair
from workers.kernels.verdicts import estimate


def rounds(ratio, noise, count=10, seed=0):
    """Both sides drift together by far more than they differ."""
    chance = random.Random(seed)
    drift = [100 * chance.uniform(1, 1.2) for _ in range(count)]
    return [[us * scale * chance.gauss(1, noise) for us in drift] for scale in (1, ratio)]


@pytest.mark.parametrize(
    ("ratio", "noise", "verdict"),
    [(1.03, 0.003, "slower"), (0.97, 0.003, "faster"), (1.005, 0.001, "same"), (1.01, 0.05, "unsure")],
)
def test_verdicts(ratio, noise, verdict):
    judged = estimate(*rounds(ratio, noise), rows=35)
    assert judged.verdict == verdict
    assert judged.low < ratio < judged.high


def test_the_intervals_of_a_whole_table_hold_together():
    def holds(seed):
        judged = estimate(*rounds(1, 0.01, seed=seed), rows=20)
        return judged.low < 1 < judged.high

    assert sum(all(holds(table * 20 + row) for row in range(20)) for table in range(200)) >= 180


def test_an_unsure_row_gets_more_rounds():
    class NoisyRig:
        seeds = iter(range(100))

        def time(self, batch, configs, count):
            return rounds(1.03, 0.015, count, next(self.seeds))[::-1]

    row = time_pair(NoisyRig(), Pair(1, {"a": 1}, {"a": 2}), rows=35)
    assert row.verdict == "slower"
    assert len(row.base_us) > 10


def test_batch_sizes_lie_on_between_and_beyond_the_rows():
    sizes = batch_sizes(GemmWorkload(outputs=64, inputs=64), [5, 6000])
    assert {*USUAL_BATCH_SIZES, 5, 3, 193, 6000, 12000} <= set(sizes)
    many = batch_sizes(GemmWorkload(outputs=64, inputs=64), range(-5, 100_000, 7))
    assert (len(many), many[0], many[-1]) == (MOST_BATCH_SIZES, 1, 16384)
