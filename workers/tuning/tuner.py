"""Tunes one table: searches, decides each row, and guards the sizes between the rows."""

import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from config_tables.families.base import Workload
from config_tables.families.rows import nearest_row, row_problems
from config_tables.families.table import Config, Table, format_table
from workers.core.errors import CannotCheck
from workers.core.progress import Progress
from workers.core.wording import counted, file_names, listed
from workers.measure.sides import Sides, sizes_around
from workers.repo.patch import patch
from workers.repo.profiles import gpus_of
from workers.repo.tables import read_tables
from workers.tuning.evaluator import GpuEvaluator
from workers.tuning.hints import hints
from workers.tuning.journal import Journal
from workers.tuning.naming import table_path
from workers.tuning.results import Tuning
from workers.tuning.search import MAX_CONFIGS, Result, Search
from workers.tuning.validation import Validation

MAX_ROWS = 40
SEARCH_SHARE = 0.7
"""Of the whole time, roughly, for the progress bar."""


class Tuner:
    def __init__(self, sides: Sides, workload: Workload, progress: Progress) -> None:
        self._start, self._sides, self._workload, self._progress = time.monotonic(), sides, workload, progress
        self._name, self._path = workload.name(sides.device.key), table_path(sides.head, sides.device, workload)
        self._remarks = list(filter(None, [sides.caveat(self._name)]))
        progress(f"Tuning {file_names([self._path])}", 0)

        if not all(map(workload.can_run, sides.task.batch_sizes)):
            raise CannotCheck("Its rows do not go by these batch sizes. Tune it without `batch`.")
        self._old_rows = self._read_old_rows()
        rows = sorted({*workload.usual_batches, *sides.task.batch_sizes, *filter(workload.can_run, self._old_rows)})
        if len(rows) > MAX_ROWS:
            raise CannotCheck(f"The table would have {len(rows)} rows, and the limit is {MAX_ROWS}.")
        around = sizes_around(workload, rows)
        self._layers = [sides.layer(each, max(rows + around)) for each in (workload, *workload.siblings)]
        for layer in self._layers:
            layer.is_brief = True
        self._base = sides.configs(sides.base, workload, sorted(rows + around))
        self._head = self._head_configs(rows)
        self._left_to_cuda = self._sizes_left_to_cuda()
        self._rows, self._around = (
            [size for size in sizes if size not in self._left_to_cuda] for sizes in (rows, around)
        )
        self._validation = Validation(self._layers, self._base)

    def run(self, earlier: Mapping[int, Config]) -> Tuning:
        """`earlier` has the rows of a similar table, whose kernels this session already has."""
        layer, kernels = self._layers[0], self._sides.change.base
        code_digests = [kernels.digest(path) for path in sorted(kernels.paths) if self._name.is_code(path)]
        journal = Journal(self._workload.shape, layer.conditions, code_digests)
        search = self._search(journal, earlier)
        table = self._decide(search)
        timed = [self._validation.row(batch, table[batch], self._head.get(batch)) for batch in self._rows]
        journal.discard()
        if broken := [batch for batch, row in zip(self._rows, timed, strict=True) if row is None]:
            failure = layer.failure(broken[0], table[broken[0]])
            cause = f" The present one fails: {failure.cause}." if failure else ""
            raise CannotCheck(f"None of the configs that were tried works at batch {listed(broken)}.{cause}")

        too_large = {batch: row for batch, row in self._old_rows.items() if not self._workload.can_run(batch)}
        if too_large:
            self._remarks.append(f"The rows for batch {listed(too_large)} cannot be timed, so they are unchanged.")
        stamped = self._sides.head.takes_triton_version(self._sides.device, self._workload)
        text = format_table(table | too_large, layer.conditions.triton if stamped else None)
        head = self._sides.change.head
        return Tuning(
            **dict(self._sides.setup(self._path, layer)),
            rows=list(filter(None, timed)),
            sizes_checked=len(self._rows + self._around),
            configs_tried=search.configs_tried,
            seconds=round(time.monotonic() - self._start, 1),
            remarks=self._remarks,
            text=text,
            reads_own_folder=self._sides.head.reads_own_folder(self._sides.device, self._name),
            patch=patch(
                self._path, head.contents([self._path])[0] if self._path in head.paths else None, text.encode()
            ),
        )

    def _search(self, journal: Journal, earlier: Mapping[int, Config]) -> Search:
        layer, asked = self._layers[0], self._sides.task.batch_sizes
        batches = [batch for batch in self._rows if not asked or batch in asked]
        if not batches:
            raise CannotCheck("vLLM calls a CUDA kernel at these batch sizes, so there is nothing to tune.")
        [default] = self._sides.base.defaults(self._sides.device, self._workload, batches[-1:])
        described = gpus_of(self._sides.change.base).device_for(self._sides.device.key)
        configs = list(self._workload.space.for_commit(default).configs(layer.shared_bytes, described))
        if not configs:
            raise CannotCheck("No config in the search space fits this shape on this GPU.")
        starts = hints(self._sides.head, self._sides.device, self._workload, batches, earlier=earlier)
        search = Search(configs, batches, starts)
        for result in journal.read():
            search.restore(result)
        if search.configs_tried:
            self._remarks.append(
                f"This resumed an interrupted run, which had tried {counted(search.configs_tried, 'config')}."
            )

        def note(result: Result) -> None:
            journal.add(result)
            share = SEARCH_SHARE * search.configs_tried / min(MAX_CONFIGS, len(configs))
            self._progress(f"Searching: {counted(search.configs_tried, 'config')} tried", share)

        layer.start_compiling([(batches[-1], hint) for hint in search.next_hints])
        search.run(GpuEvaluator(layer), note)
        return search

    def _decide(self, search: Search) -> dict[int, Config]:
        validation = self._validation
        validation.prepare(self._head)
        candidates: dict[int, list[Config]] = {}
        for batch in search.batches:
            candidates[batch] = validation.shortlist(batch, search.ranking(batch))
            for best in candidates[batch][:1]:
                nearby = (size for size in self._around if nearest_row(self._rows, size) == batch)
                validation.prepare(dict.fromkeys([batch, *nearby], best))

        table = {batch: self._base[batch] for batch in self._left_to_cuda}
        for done, batch in enumerate(self._rows):
            self._report_validation(f"Checking the row for batch {batch}", done)
            head = self._head.get(batch)
            current = head if head and validation.is_acceptable(batch, head) else self._base[batch]
            table[batch] = self._winner(batch, candidates.get(batch, []), current)
        self._guard_sizes_around(table)
        return table

    def _winner(self, batch: int, candidates: Sequence[Config], current: Config) -> Config:
        for config in candidates:
            if config.items() <= current.items():  # the best is what is there already
                break
            if self._validation.beats(batch, config, current):
                return config
        return current

    def _guard_sizes_around(self, table: dict[int, Config]) -> None:
        """A size with no row gets the nearest. Where that is slower than the base, it gets a row of its own."""
        neighbours = {size: sorted(sorted(table), key=lambda row: abs(row - size))[:2] for size in self._around}
        self._validation.prepare({size: table[rows[0]] for size, rows in neighbours.items()})
        added = []
        for done, size in enumerate(self._around, len(self._rows)):
            self._report_validation(f"Checking batch {size}, which has no row", done)
            nearest, next_nearest = (table[row] for row in (neighbours[size][0], neighbours[size][-1]))
            if not self._validation.is_acceptable(size, nearest):
                table[size] = next_nearest if self._validation.is_acceptable(size, next_nearest) else self._base[size]
                added.append(size)
        if added:
            self._remarks.append(f"Batch {listed(added, 10)} got a new row, because the nearest row may be slower.")

    def _report_validation(self, step: str, done: int) -> None:
        self._progress(step, SEARCH_SHARE + (1 - SEARCH_SHARE) * done / len(self._rows + self._around))

    def _sizes_left_to_cuda(self) -> list[int]:
        """Small int4 batches go to a CUDA kernel that reads the same table, and must never inherit a tuned row."""
        layer, sizes = self._layers[0], sorted(self._base)
        left = [size for size in sizes if not layer.uses_triton(size, self._base[size])]
        for low, high in pairwise(sizes):
            if low in left and high not in left:
                gap = range(low, high)
                edge = gap[bisect_left(gap, True, key=lambda size: layer.uses_triton(size, self._base[left[-1]])) - 1]
                self._base |= self._sides.configs(self._sides.base, self._workload, [edge])
                left.append(edge)
                self._remarks.append(
                    f"Up to batch {edge} vLLM calls a CUDA kernel, so those rows keep the base's configs."
                )
        return left

    def _read_old_rows(self) -> dict[int, Config]:
        head = self._sides.change.head
        table = read_tables(head, head.paths & {self._path}).get(self._path)
        if isinstance(table, CannotCheck):  # a link, or too large to patch
            raise table
        rows = table.rows if isinstance(table, Table) else {}
        return {batch: row for batch, row in rows.items() if not any(row_problems(row, self._name.required_keys))}

    def _head_configs(self, batches: Sequence[int]) -> dict[int, Config]:
        """Empty if the head's table is broken, which a tuned one will fix."""
        with suppress(CannotCheck):
            return self._sides.configs(self._sides.head, self._workload, batches)
        return {}
