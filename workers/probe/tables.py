"""The probe for questions about tables: `python -m workers.probe.tables ROOT`. It needs neither torch nor a GPU."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workers.probe.commit import Commit, Device, stand_in_for_torch
from workers.probe.moe import backends, loader
from workers.probe.protocol import serve


class Questions:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._commit: Commit | None = None
        stand_in_for_torch(lambda: self._commit.device["name"] if self._commit else "")

    def about_device(self, question: Callable[..., object]) -> Callable[..., object]:
        def answer(device: Device, **arguments: Any) -> object:
            if self._commit is None or self._commit.device != device:
                self._commit = Commit(self._root, device)
            return question(self._commit, **arguments)

        return answer


if __name__ == "__main__":
    questions = Questions(Path(sys.argv[1]))
    asked = (loader.dtype_names, loader.lookup, loader.resolve, backends.ahead_of_triton)
    serve({question.__name__: questions.about_device(question) for question in asked})
