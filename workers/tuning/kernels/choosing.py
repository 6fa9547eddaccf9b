"""Searches a kernel's configs, and keeps those that win in fresh rounds."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import geometric_mean

from config_tables.families.table import Config, distinct
from workers.core.progress import Progress
from workers.core.task import SMALLEST_CHANGE
from workers.core.wording import counted
from workers.measure.replay.resolution import resolution
from workers.measure.verdicts import is_no_slower
from workers.tuning.journal import Journal
from workers.tuning.kernels import space
from workers.tuning.kernels.cases import Case, Cases, OutOfTime
from workers.tuning.kernels.ranges import Range, Ratios
from workers.tuning.results import TunedRow
from workers.tuning.search import Result, Search
from workers.tuning.validation import Validation

MAX_CONFIGS, SEARCH_S, MIN_SEARCH_S = 64, 20, 10
SEARCH_ENDS_S = 40
"""From the start of the job. Validation and the patch's tests take the rest of a minute."""
CANDIDATES_PER_CASE, MAX_ATTEMPTS = 2, 6
RECORDED, SEARCH_SHARE, VALIDATING, PATCHING = 0.1, 0.6, 0.8, 0.9
"""On the progress bar. Each phase starts in a new tenth, so that a log shows it too."""


def search_seconds(elapsed_s: float) -> float:
    return max(MIN_SEARCH_S, min(SEARCH_S, SEARCH_ENDS_S - elapsed_s))


@dataclass
class Choice:
    ranges: list[Range] = field(default_factory=list)
    rows: dict[int, TunedRow] = field(default_factory=dict)
    """By case."""


class Chooser:
    def __init__(
        self, cases: Sequence[Case], names: Sequence[str], progress: Progress, seconds: float = SEARCH_S
    ) -> None:
        """`names` are the settings to vary."""
        self._cases, self._progress, self.measured = cases, progress, Cases(cases, seconds)
        self._present = {index: case.present(names) for index, case in enumerate(cases)}
        self._validation = Validation([self.measured], self._present)

    def search(self, configs: Sequence[Config], searched: Sequence[int], journal: Journal) -> Search:
        # Left to itself, the search starts in the far corners, whose configs take the longest to compile.
        steps = (step for case in searched for step in space.neighbours(self._present[case], configs))
        hints = [*self._present.values(), *steps]
        search = Search(configs, searched, hints, max_configs=MAX_CONFIGS, are_sizes=False)
        for result in journal.read():
            search.restore(result)

        def note(result: Result) -> None:
            journal.add(result)
            share = RECORDED + SEARCH_SHARE * search.configs_tried / min(MAX_CONFIGS, len(configs))
            self._progress(f"Searching: {counted(search.configs_tried, 'config')} tried", share)

        self._progress(f"Searching among {counted(len(configs), 'config')}", RECORDED)
        with suppress(OutOfTime):
            search.run(self.measured, note)
        return search

    def choose(self, search: Search, divide: Callable[[Ratios], list[Range]]) -> Choice:
        """A config that loses on a case is barred from it, and the cases are divided again."""
        self._progress("Checking the best configs on every case", VALIDATING)
        best = (config for case in search.batches for config in self._candidates(case, search))
        ratios, rows = list(self._ratios(distinct(best))), dict[str, TunedRow | None]()

        def row(case: int, config: Config) -> TunedRow | None:
            if (key := repr((case, config))) not in rows:
                rows[key] = self._validation.row(case, config, None)
            return rows[key]

        for _ in range(MAX_ATTEMPTS):
            choice = Choice()
            for each in (ranges := divide(ratios)):
                timed = {case: row(case, each.config) for case in each.cases}
                losses = [case for case, own in timed.items() if not self._is_no_slower(case, own)]
                wins = [case for case, own in timed.items() if self._is_faster(case, own)]
                if wins and not losses:
                    choice.ranges.append(each)
                    choice.rows |= {case: own for case, own in timed.items() if own}
                own_ratios = next(own for config, own in ratios if config == each.config)
                own_ratios |= dict.fromkeys(timed.keys() - wins, 1.0) | dict.fromkeys(losses, math.inf)
            if choice.ranges == ranges:
                break
        return choice

    def _candidates(self, case: int, search: Search) -> list[Config]:
        if not (ranking := search.ranking(case)):
            return []
        margin = max(SMALLEST_CHANGE, self._resolution(case, ranking[0][0]))
        return space.without_idle_changes(ranking, self._present[case], margin)[:CANDIDATES_PER_CASE]

    def _ratios(self, configs: Sequence[Config]) -> Iterator[tuple[Config, dict[int, float]]]:
        self.measured.start_compiling([(case, config) for config in configs for case in self._present])
        before = {case: self.measured.quick_time(case, config) for case, config in self._present.items()}
        for config in configs:
            ratios = {}
            for case, old in before.items():
                new = old if config == self._present[case] else self.measured.quick_time(case, config)
                is_possible = old and new and new / old < 1 + 2 * max(SMALLEST_CHANGE, self._resolution(case, old))
                ratios[case] = new / old if old and new and is_possible else math.inf
            yield config, ratios

    def _is_no_slower(self, case: int, row: TunedRow | None) -> bool:
        if row is None or row.over_base is None:
            return row is not None
        is_unseen = row.over_base.high <= 1 + self._resolution(case, geometric_mean(row.base_us))
        return is_no_slower(row.over_base) or is_unseen

    def _is_faster(self, case: int, row: TunedRow | None) -> bool:
        if not (row and row.over_base and row.over_base.verdict == "faster"):
            return False
        return row.over_base.high < 1 - self._resolution(case, geometric_mean(row.base_us))

    def _resolution(self, case: int, microseconds: float) -> float:
        return resolution(microseconds, len(self._cases[case].call.launches))
