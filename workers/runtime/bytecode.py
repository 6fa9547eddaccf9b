"""Fills the cache of bytecode that probes read. They may not write it, since they run strangers' code."""

import marshal
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from workers.core.cache import cache_folder
from workers.probe.bytecode import VARIABLE, compiled, name_for
from workers.runtime.probing import Probe, ProbeError
from workers.runtime.sandbox import Access

TIMEOUT_S = 120


def with_bytecode(access: Access) -> Access:
    cache = cache_folder("bytecode")
    return replace(access, readable=[*access.readable, cache], environment={**access.environment, VARIABLE: str(cache)})


@contextmanager
def keeping_bytecode(probe: Probe, roots: Sequence[Path], packages: Iterable[Path]) -> Iterator[Probe]:
    """Stops the probe at the end."""
    try:
        yield probe
        keep_bytecode(probe, roots, packages)
    finally:
        probe.stop()


def keep_bytecode(probe: Probe, roots: Sequence[Path], packages: Iterable[Path]) -> None:
    """Of the files in these folders that the probe had to compile."""
    sources: list[str] = []
    with suppress(ProbeError):
        sources = probe.ask("compiled", list[str], TIMEOUT_S) if probe.is_running else []
    cache, allowed = cache_folder("bytecode"), [each.resolve() for each in (*roots, *packages)]
    for file in map(Path, set(sources)):
        with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            if file.suffix == ".py" and any(map(file.resolve().is_relative_to, allowed)):
                _add(file.read_bytes(), cache, is_test=any(file.is_relative_to(root / "tests") for root in roots))


def _add(source: bytes, cache: Path, *, is_test: bool) -> None:
    if not (target := cache / name_for(source, is_test=is_test)).exists():
        with warnings.catch_warnings(action="ignore"):
            code = compiled(source, "", is_test=is_test)
        (draft := cache / uuid4().hex).write_bytes(marshal.dumps(code))
        draft.replace(target)
