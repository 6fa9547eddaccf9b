"""Keeps the calls that launch some kernels, while a test or the engine runs."""

import sys
import traceback
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import Any

from workers.probe.launches import Launch
from workers.probe.replay.call import Call, tensor_arguments, tensors_of
from workers.probe.replay.launching import Run, id_of, launches_through

LAUNCH_HELPER = "jit_warmup_triton_helper.py"
"""vLLM's own wrapper, through which many kernels are launched."""
LAUNCHER_FOLDERS = ("vllm", "benchmarks")


@dataclass
class _Entry:
    """A frame's trace function. It lasts as long as the frame, and holds the arguments that a launcher may rebind."""

    arguments: dict[str, Any]
    is_seen: bool = False
    call: Call | None = None

    def __call__(self, *_: object) -> "_Entry":
        return self


class Capture:
    def __init__(self, root: Path, kernels: Collection[str] | None, launchers: Collection[str], limit: int) -> None:
        """With None, every kernel is wanted. A call of one of the `launchers` is kept whole, however deep it launches.

        `limit` is the number of calls that are kept for each launcher. They are the largest that differ in shape.
        """
        self._root, self._launchers, self._limit = root, launchers, limit
        self._files = None if kernels is None else {each.partition("::")[0] for each in kernels}
        self._names: dict[object, str] = {}
        self._sizes: dict[tuple[str, str], dict[str, int]] = {}
        self._step = ""
        self.calls: dict[str, Call] = {}
        self.counts: Counter[str] = Counter()
        """How often a call like each was made."""

    @contextmanager
    def watching(self, step: str = "") -> Iterator[None]:
        self._step, folders = step, tuple(f"{self._root}/{folder}/" for folder in LAUNCHER_FOLDERS)

        def on_call(frame: FrameType, *_: object) -> _Entry | None:
            if not frame.f_code.co_filename.startswith(folders) or frame.f_code.co_name == "<module>":
                return None
            frame.f_trace_lines = False
            return _Entry(dict(frame.f_locals))

        sys.settrace(on_call)
        try:
            with launches_through(self._on_launch):
                yield
        finally:
            sys.settrace(None)

    def _on_launch(self, launch: Launch, run: Run) -> Any:
        """Other kernels of the same file count too, since the same call may launch them first."""
        kernel = id_of(launch, self._root)
        if (self._files is None or kernel.partition("::")[0] in self._files) and (stack := self._stack(kernel)):
            entry = stack[0].f_trace
            assert isinstance(entry, _Entry)
            if not entry.is_seen:
                entry.is_seen, entry.call = True, self._new_call(stack, entry.arguments, kernel)
            if entry.call:
                entry.call.keep(tensors_of(launch))
        trace = sys.gettrace()
        sys.settrace(None)  # compiling makes a great many calls
        try:
            return run()
        finally:
            sys.settrace(trace)

    def _stack(self, kernel: str) -> list[FrameType]:
        """From the launcher's frame outwards."""
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
        traced = [frame for frame in frames if isinstance(frame.f_trace, _Entry)]
        helpers = list(takewhile(lambda frame: frame.f_code.co_filename.endswith(LAUNCH_HELPER), traced))
        nearest = [frame for frame in traced[len(helpers) :][:1] if not helpers or kernel.startswith(self._path(frame))]
        named = [frame for frame in traced if f"{self._path(frame)}::{frame.f_code.co_qualname}" in self._launchers]
        chosen = [*helpers, *nearest, *named]
        return frames[frames.index(chosen[-1]) :] if chosen else []

    def _new_call(self, stack: list[FrameType], arguments: dict[str, Any], kernel: str) -> Call | None:
        """A name means the same call on the other side, wherever its launcher has moved to."""
        code, tensors = stack[0].f_code, tensor_arguments(arguments).values()
        launcher = kernel.partition("::")[2] if code.co_filename.endswith(LAUNCH_HELPER) else code.co_qualname
        flags = [value for value in arguments.values() if isinstance(value, bool)]
        outline = self._step, launcher, repr([(each.shape, each.dtype) for each in tensors]), repr(flags)
        sizes, is_new = self._sizes.setdefault((self._step, launcher), {}), outline not in self._names
        name = self._names.setdefault(outline, f"{self._step}|{launcher}|{len(sizes)}")
        self.counts[name] += 1
        if not is_new:
            return None
        sizes[name] = sum(each.nbytes for each in tensors)
        for smaller in (ranked := sorted(sizes, key=lambda name: -sizes[name]))[self._limit :]:
            self.calls.pop(smaller, None)
        if name in ranked[: self._limit]:
            self.calls[name] = Call(stack, arguments)
        return self.calls.get(name)

    def _path(self, frame: FrameType) -> str:
        return frame.f_code.co_filename.removeprefix(f"{self._root}/")
