"""Makes a call with other settings for one of its kernels."""

import functools
import importlib
import inspect
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType
from typing import Any

from workers.probe.launches import Launch
from workers.probe.replay.call import Call
from workers.probe.replay.launching import Hook, Run, id_of

TRIAL = "_TRIAL"
"""An edited launcher reads its tiles from this global."""
Config = Mapping[str, int]
_tiles: dict[str, int] = {}


@dataclass(frozen=True)
class Trial:
    root: Path
    kernel: str
    tiles: Collection[str]
    """The settings that the edited launcher applies. The others are given to the launch."""
    config: Config

    def hook(self) -> Hook:
        _tiles.clear()
        _tiles.update({name: value for name, value in self.config.items() if name in self.tiles})
        return lambda launch, run: run(**self._keywords(launch))

    def launches(self, call: Call) -> list[Launch]:
        """Those that the call would make. None of them runs."""
        found: list[Launch] = []

        def note(launch: Launch, _: Run) -> None:
            found.append(replace(launch, keywords=launch.keywords | self._keywords(launch)))

        self.hook()
        call.run(note)
        return found

    def _keywords(self, launch: Launch) -> dict[str, int]:
        """Sorted, because in another order Triton would load the kernel again, and do so while it is timed."""
        is_tuned = id_of(launch, self.root) == self.kernel
        return {name: value for name, value in sorted(self.config.items()) if is_tuned and name not in self.tiles}


def edit_launcher(root: Path, launcher: str, source: str, variables: Mapping[str, object]) -> None:
    """Gives the function its code from this version of its file."""
    path, _, name = launcher.partition("::")
    module: Any = importlib.import_module(path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    function: Any = inspect.unwrap(functools.reduce(getattr, name.split("."), module))
    codes = _codes_in(compile(source, str(root / path), "exec", dont_inherit=True))
    function.__code__ = Call.replacements[str(root / path), name] = [c for c in codes if c.co_qualname == name][-1]
    vars(module).update({TRIAL: _tiles, **variables})


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield inner
        yield from _codes_in(inner)
