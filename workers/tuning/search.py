"""Chooses which configs to measure. It knows nothing of GPUs, and sees only the times that it asks for.

One compiled config serves many batch sizes, so the next config is the one that promises most over all of them together.
Each timing has a cost too. So a config is timed at a few sizes first, and at those between if it then stands a chance.
"""

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from config_tables.catalogue import Frozen
from config_tables.families.space import TRITON_DEFAULTS
from config_tables.families.table import Config
from workers.tuning.surrogate import Surrogate, batch_covariance

MAX_CONFIGS = 96
MAX_HINTS = 24
IN_FLIGHT = 8
"""Configs that compile side by side. Each is chosen without the others' times, so more would choose worse."""
CUTOFF = 1.15
"""Times over the best."""
MIN_IMPROVEMENT = 1e-4
"""The share of the best time that one more timing must be expected to save."""
LEADERS = 4
"""How many of a batch size's best tilings are timed at the sizes next to it, whatever the model predicts."""


@dataclass(frozen=True)
class Candidate:
    config: Config
    batches: Sequence[int]


class Result(Frozen):
    config: Config
    times: dict[int, float | None]
    """Microseconds at each batch size of the candidate, or None where it failed."""
    too_large: bool = False
    """It needs more than the GPU has."""


class Evaluator(Protocol):
    def measure_any(self, candidates: Sequence[Candidate], cutoff_us: Mapping[int, float]) -> Result:
        """Whichever candidate is ready first. A time beyond `cutoff_us` may be rough."""


class Search:
    def __init__(
        self,
        configs: Iterable[Config],
        batches: Iterable[int],
        hints: Iterable[Config],
        seed: int = 0,
        max_configs: int = MAX_CONFIGS,
        *,
        are_sizes: bool = True,
    ) -> None:
        """Unless `batches` are sizes, a time at one says nothing about another."""
        self._configs, self.batches, self._max_configs = list(configs), list(batches), max_configs
        random.Random(seed).shuffle(self._configs)  # breaks ties
        self._indices = {self._key(config): index for index, config in enumerate(self._configs)}
        between_batches = batch_covariance(self.batches) if are_sizes else np.eye(len(self.batches))
        self._surrogate = Surrogate(self._configs, between_batches)
        tilings: dict[object, int] = {}
        self._tilings = np.array([tilings.setdefault(self._tiling(each), len(tilings)) for each in self._configs])
        self._may_fit = np.ones(len(self._configs), bool)
        self._hints = self._distinct_hints(hints)

    @property
    def configs_tried(self) -> int:
        """Those that have a result, even if it is a failure."""
        return int((~np.isnan(self._surrogate.times)).any(axis=1).sum())

    @property
    def configs_failed(self) -> int:
        """Those of them that have no time at all."""
        return self.configs_tried - int(np.isfinite(self._surrogate.times).any(axis=1).sum())

    @property
    def is_cut_short(self) -> bool:
        return bool(np.isnan(self._surrogate.times[self._surrogate.is_asked]).any())

    @property
    def next_hints(self) -> list[Config]:
        """They will be asked for, whatever the times are."""
        return [self._configs[index] for index in self._hints if not self._is_asked[index]]

    def restore(self, result: Result) -> None:
        """Takes in what an earlier run measured."""
        if (index := self._indices.get(self._key(result.config))) is not None:
            for place, batch in enumerate(self.batches):
                if batch in result.times and not self._surrogate.is_asked[index, place]:
                    self._surrogate.ask(index, place)
            self._learn(result)

    def run(self, evaluator: Evaluator, on_result: Callable[[Result], None] = lambda _: None) -> None:
        pending: list[Candidate] = []
        with threadpool_limits(1):  # the cores are for the compilers
            while True:
                while len(pending) < IN_FLIGHT and (candidate := self._next_candidate()):
                    pending.append(candidate)
                if not pending:
                    return
                cutoffs = dict(zip(self.batches, (self._surrogate.best_us * CUTOFF).tolist(), strict=True))
                result = evaluator.measure_any(pending, cutoffs)
                pending.remove(Candidate(result.config, list(result.times)))
                self._learn(result)
                on_result(result)

    def ranking(self, batch: int) -> list[tuple[float, Config]]:
        """The configs that ran at this batch size, with their times, the fastest first."""
        place = self.batches.index(batch)
        return [(float(self._surrogate.times[index, place]), self._configs[index]) for index in self._ranked(place)]

    @property
    def _is_asked(self) -> NDArray[np.bool_]:
        return np.asarray(self._surrogate.is_asked.any(axis=1))

    def _next_candidate(self) -> Candidate | None:
        is_asked = self._is_asked
        has_budget = is_asked.sum() < self._max_configs
        while self._hints and has_budget:
            if not is_asked[index := self._hints.pop(0)]:
                return self._ask(index)
        expected = self._surrogate.expected_improvement()
        is_worth_it = np.where(is_asked, expected.max(axis=1) >= MIN_IMPROVEMENT, has_budget) & self._may_fit
        if is_worth_it.any():
            return self._ask(int(np.where(is_worth_it, expected.sum(axis=1), -1).argmax()))
        return self._leader_of_next_size()

    def _leader_of_next_size(self) -> Candidate | None:
        """A time can jump by 10% from one size to the next, where the grid stops fitting on the GPU at once."""
        for source in range(len(self.batches)):
            ranked = self._ranked(source)
            _, firsts = np.unique(self._tilings[ranked], return_index=True)
            for index in ranked[np.sort(firsts)[:LEADERS]].tolist():
                is_asked = self._surrogate.is_asked[self._tilings == self._tilings[index]].any(axis=0)
                for place in (source - 1, source + 1):
                    if 0 <= place < len(self.batches) and not is_asked[place]:
                        self._surrogate.ask(index, place)
                        return Candidate(self._configs[index], [self.batches[place]])
        return None

    def _ranked(self, place: int) -> NDArray[np.intp]:
        times = self._surrogate.times[:, place]
        return times.argsort()[: np.isfinite(times).sum()]

    def _ask(self, index: int) -> Candidate:
        """At the batch size where it promises most, and then wherever that leaves enough to be learnt."""
        places: list[int] = []
        while (expected := self._surrogate.expected_improvement(index)).max() >= MIN_IMPROVEMENT or not places:
            places.append(int(expected.argmax()))
            self._surrogate.ask(index, places[-1])
        return Candidate(self._configs[index], [self.batches[place] for place in sorted(places)])

    def _learn(self, result: Result) -> None:
        index = self._indices[self._key(result.config)]
        for place, batch in enumerate(self.batches):
            if batch in result.times:
                self._surrogate.learn(index, place, result.times[batch] or math.inf)
        if result.too_large:
            self._may_fit &= [not _is_no_smaller(config, result.config) for config in self._configs]

    def _distinct_hints(self, hints: Iterable[Config]) -> list[int]:
        """Those in the space, and one for each tiling."""
        found: dict[object, int] = {}
        for hint in ({**self._configs[0], **TRITON_DEFAULTS, **hint} for hint in hints):
            if (index := self._indices.get(self._key(hint))) is not None:
                found.setdefault(self._tilings[index], index)
        return list(found.values())[:MAX_HINTS]

    def _tiling(self, config: Config) -> tuple[str, ...]:
        """All but the group size, which matters least."""
        return self._key({**config, "GROUP_SIZE_M": 1})

    def _key(self, config: Config) -> tuple[str, ...]:
        return tuple(repr(config.get(key)) for key in self._configs[0])


def _is_no_smaller(config: Config, other: Config) -> bool:
    sizes = [key for key in config if key.upper().startswith(("BLOCK", "TILE", "NUM_STAGES"))]
    return config["num_warps"] == other["num_warps"] and all(int(config[key]) >= int(other[key]) for key in sizes)
