"""Which of vLLM's kernels each of CCCL's algorithms stands for."""

import re
from functools import cache
from typing import Literal

from config_tables.catalogue import Frozen, entries


class Site(Frozen):
    algorithm: str
    subject: str
    files: tuple[str, ...]
    work: Literal["strided", "gridded", "halved"]
    most_threads: int = 1024
    kernels: dict[str, str]

    def holds(self, path: str) -> bool:
        """For some releases, vLLM kept the kernels that it had ported in a folder of their own."""
        return re.sub(r"^csrc/libtorch_stable/", "csrc/", path) in self.files


@cache
def all_sites() -> dict[str, Site]:
    return {entry["algorithm"]: Site(**entry) for entry in entries("launch_sites")}
