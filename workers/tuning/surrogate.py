"""Predicts each config's time at each batch size from the few that were measured: a Gaussian process.

It models a config's score, log(log(time / best) + OFFSET), which tells good configs apart and flattens the slow ones.
The constants were fitted to sweeps of three shapes on an H200.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from config_tables.families.table import Config

Array = NDArray[np.float64]

# For each key, the number of doublings over which times stay alike.
LENGTH_SCALES = {"BLOCK_SIZE_M": 1.5, "BLOCK_SIZE_N": 2.3, "BLOCK_SIZE_K": 1.2, "num_warps": 5.0, "num_stages": 1.0}
OTHER_TILE_SCALE, COLUMNS_PER_WARP_SCALE = 1.5, 3.0
GROUP_SCALE, GROUP_SHARES = 4.0, {16: 0.12, 128: 0.35}
"""By the M tile. The order of tiles matters for large batches, and those have large tiles."""
BATCH_SCALE = 3.0
OFFSET = 0.15
PRIOR_MEAN, PRIOR_SPREAD, NOISE = math.log(0.22), 0.45, 0.0025
FAILURE_LOG_RATIO = 0.5


class Covariance:
    """How alike two configs' times are expected to be, from 0 to 1."""

    def __init__(self, configs: Sequence[Config]) -> None:
        varied = [key for key in configs[0] if len({config[key] for config in configs}) > 1 and key != "GROUP_SIZE_M"]
        scales = dict.fromkeys(varied, OTHER_TILE_SCALE) | LENGTH_SCALES
        logs = {key: np.log2([float(config.get(key, 1)) for config in configs]) for key in (*scales, "GROUP_SIZE_M")}
        columns_per_warp = (logs["BLOCK_SIZE_N"] - logs["num_warps"]) / COLUMNS_PER_WARP_SCALE
        self._points = np.stack([*(logs[key] / scale for key, scale in scales.items()), columns_per_warp], axis=1)
        self._groups = logs["GROUP_SIZE_M"] / GROUP_SCALE
        self._group_shares = np.interp(logs["BLOCK_SIZE_M"], np.log2(list(GROUP_SHARES)), list(GROUP_SHARES.values()))

    def to(self, index: int) -> Array:
        distance = math.sqrt(3) * np.linalg.norm(self._points - self._points[index], axis=1)  # Matérn 3/2
        same_group = np.exp(-np.abs(self._groups - self._groups[index]))
        shares, own = self._group_shares, self._group_shares[index]
        by_group = np.sqrt((1 - shares) * (1 - own)) + np.sqrt(shares * own) * same_group
        covariance: Array = (1 + distance) * np.exp(-distance) * by_group
        return covariance


def batch_covariance(batches: Sequence[int]) -> Array:
    """A config that does well at one size tends to do well at the next."""
    logs = np.log2(batches)
    covariance: Array = np.exp(-np.abs(logs[:, None] - logs) / BATCH_SCALE)
    return covariance


class Surrogate:
    """A point is a config's index and a batch size's. Every array has a row for each config.

    A point that is asked for lowers the variance around it at once, so the next one differs.
    """

    def __init__(self, configs: Sequence[Config], between_batches: Array) -> None:
        self._between_configs, self._between_batches = Covariance(configs), between_batches
        shape = len(configs), len(between_batches)
        self.is_asked, self.times = np.zeros(shape, bool), np.full(shape, np.nan)
        """A time is infinite for a failure."""
        self._variance = np.ones(shape)
        self._configs, self._batches = np.zeros(0, int), np.zeros(0, int)  # of the asked points, in order
        self._whitening = np.empty((0, 0))  # the inverse of their covariance's Cholesky factor
        self._places: dict[int, int] = {}  # of the asked configs, in `_covariances`
        self._covariances = np.empty((0, len(configs)))

    @property
    def best_us(self) -> Array:
        best: Array = np.fmin.reduce(self.times[list(self._places)], initial=math.inf)
        return best

    def ask(self, config: int, batch: int) -> None:
        if config not in self._places:
            self._places[config] = len(self._places)
            self._covariances = np.vstack([self._covariances, self._between_configs.to(config)])
        covariance = (
            self._covariances[self._places[config], self._configs] * self._between_batches[batch, self._batches]
        )
        weights = np.append(-(self._whitening @ covariance) @ self._whitening, 1)
        weights /= math.sqrt(self._variance[config, batch] + NOISE)
        self._whitening = np.pad(self._whitening, (0, 1))
        self._whitening[-1] = weights
        self._configs, self._batches = np.append(self._configs, config), np.append(self._batches, batch)
        self._variance = np.maximum(self._variance - self._spread_out(weights) ** 2, 1e-9)
        self.is_asked[config, batch] = True

    def learn(self, config: int, batch: int, microseconds: float) -> None:
        self.times[config, batch] = microseconds
        vars(self).pop("_mean", None)

    def expected_improvement(self, configs: int | slice = slice(None)) -> Array:
        """The share of the best time that measuring each point is expected to save."""
        mean, spread = self._mean[configs], PRIOR_SPREAD * np.sqrt(self._variance[configs])
        z = (math.log(OFFSET) - mean) / spread
        improvement: Array = OFFSET * ndtr(z) - np.exp(mean + spread**2 / 2) * ndtr(z - spread)
        return improvement * ~self.is_asked[configs]

    @cached_property
    def _mean(self) -> Array:
        """Of each score. A point that is still being measured is taken to do as predicted."""
        times = self.times[self._configs, self._batches]
        with np.errstate(invalid="ignore"):  # all may have failed so far
            logs = np.where(np.isinf(times), FAILURE_LOG_RATIO, np.log(times / self.best_us[self._batches]))
        residuals, is_pending = np.nan_to_num(np.log(logs + OFFSET) - PRIOR_MEAN), np.isnan(times)
        pending = self._whitening[is_pending]
        residuals[is_pending] = solve_triangular(pending[:, is_pending], -pending @ residuals, lower=True)
        return PRIOR_MEAN + self._spread_out(self._whitening @ residuals @ self._whitening)

    def _spread_out(self, weights: Array) -> Array:
        """The weighted sum of the asked points' covariances. Each is a product, so it needs no matrix of all points."""
        grid = np.zeros((len(self._places), len(self._between_batches)))
        grid[[self._places[config] for config in self._configs.tolist()], self._batches] = weights
        return self._covariances.T @ (grid @ self._between_batches)
