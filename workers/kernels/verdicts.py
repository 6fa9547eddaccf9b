"""Judges paired timings. Every verdict in the project comes from here."""

import math
import statistics
from collections.abc import Sequence

from workers.report import Estimate, Verdict

CONFIDENCE = 0.95
"""For all the rows of a table together."""
SMALLEST_CHANGE = 0.01
"""Tuned tables often gain only 2%, and two runs of one config can differ by 0.5%."""
SAME_WITHIN = 0.02


def estimate(base: Sequence[float], head: Sequence[float], rows: int) -> Estimate:
    """Student's interval on the rounds' log ratios, widened (Bonferroni) for the number of rows judged."""
    from scipy.special import stdtrit  # slow to import, and only benchmarks need it

    logs = [math.log(new / old) for old, new in zip(base, head, strict=True)]
    quantile = float(stdtrit(len(logs) - 1, 1 - (1 - CONFIDENCE) / (2 * rows)))
    centre, margin = statistics.fmean(logs), quantile * statistics.stdev(logs) / math.sqrt(len(logs))
    low, high = math.exp(centre - margin), math.exp(centre + margin)
    return Estimate(ratio=math.exp(centre), low=low, high=high, verdict=_verdict(low, high))


def _verdict(low: float, high: float) -> Verdict:
    if low > 1 + SMALLEST_CHANGE:
        return "slower"
    if high < 1 - SMALLEST_CHANGE:
        return "faster"
    return "same" if low >= 1 - SAME_WITHIN and high <= 1 + SAME_WITHIN else "unsure"


def is_no_slower(judged: Estimate) -> bool:
    """Stricter than "not slower": any slowdown that counts is ruled out."""
    return judged.high <= 1 + SMALLEST_CHANGE
