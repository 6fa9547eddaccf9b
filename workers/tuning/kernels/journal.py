"""A kernel's journal. Its cases are numbered by their measured time, so the next run may number them differently."""

import zlib
from collections.abc import Iterator, Sequence

from workers.tuning.journal import Journal
from workers.tuning.kernels.cases import Case
from workers.tuning.search import Result


class CaseJournal(Journal):
    def __init__(self, cases: Sequence[Case], *conditions: object) -> None:
        super().__init__(*conditions)
        self._ids = [zlib.crc32(repr((case.name, case.call.fingerprint)).encode()) for case in cases]

    def read(self) -> Iterator[Result]:
        for result in super().read():
            if times := {self._ids.index(key): time for key, time in result.times.items() if key in self._ids}:
                yield result.model_copy(update={"times": times})

    def add(self, result: Result) -> None:
        super().add(result.model_copy(update={"times": {self._ids[case]: time for case, time in result.times.items()}}))
