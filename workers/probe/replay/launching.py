"""Passes every Triton launch to a function, which decides whether and how it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import triton
from triton.runtime import Autotuner
from triton.runtime.interpreter import InterpretedFunction

from workers.probe.drivers import always
from workers.probe.launches import Launch
from workers.probe.replay.literals import Literal

Run = Callable[..., Any]
"""Makes the launch. Its keywords take the place of the launcher's."""
Hook = Callable[[Launch, Run], Any]
_hooks: list[Hook] = [lambda _, run: run()]


def install() -> None:
    for kind in (triton.JITFunction, InterpretedFunction):
        kind.run = _hooked(kind.run)


@contextmanager
def launches_through(hook: Hook) -> Iterator[None]:
    _hooks.append(hook)
    try:
        yield
    finally:
        _hooks.pop()


@contextmanager
def launches_skipped() -> Iterator[None]:
    """Autotuners too, or they would choose among configs that all take no time, and keep their choice."""
    with launches_through(always(None)), mock.patch.object(Autotuner, "run", always(None)):
        yield


def id_of(launch: Launch, root: Path) -> str:
    code = launch.kernel.fn.__code__
    return f"{code.co_filename.removeprefix(f'{root}/')}::{code.co_qualname.replace('.<locals>', '')}"


def _hooked(original: Run) -> Run:
    def run(kernel: Any, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
        plain = {name: int(value) if isinstance(value, Literal) else value for name, value in keywords.items()}
        launch = partial(original, kernel, *arguments, grid=grid, warmup=warmup, **plain)
        return launch() if warmup else _hooks[-1](Launch(kernel, grid, arguments, keywords), launch)

    return run
