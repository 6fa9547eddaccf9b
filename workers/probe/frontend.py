"""Triton's front end alone. Its IR holds no Python, so it can be compiled, compared and cached without the commit.

`Specialised.program` works with every Triton from 3.0 on, so it touches little of Triton but `compile`.
"""

import base64
import hashlib
import json
import os
import re
import tempfile
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import triton
from triton.compiler import compile as compile_source
from triton.compiler.errors import CompilationError

from workers.probe.protocol import describe


@dataclass
class Specialised(BaseException):
    """What Triton was about to compile."""

    source: Any
    target: Any
    options: dict[str, Any]

    @property
    def chosen_options(self) -> dict[str, Any]:
        """Those that are not the default."""
        defaults = vars(triton.compiler.make_backend(self.target).parse_options({}))
        plain = {name: value for name, value in self.options.items() if isinstance(value, int | str)}
        return {name: value for name, value in plain.items() if value != defaults.get(name)}

    @property
    def settings(self) -> dict[str, str]:
        """Each argument's type or constant value, and the options."""
        source, settings = self.source, {}
        for index, (name, kind) in enumerate(source.signature.items()):
            constants = [_text(value) for path, value in source.constants.items() if path[0] == index]
            is_aligned = any(path[0] == index and attributes for path, attributes in source.attrs.items())
            settings[name] = ", ".join(constants) if kind == "constexpr" else f"{kind}{':16' * is_aligned}"
        return settings | {name: str(value) for name, value in self.chosen_options.items()}

    @property
    def key(self) -> str:
        """Equal for launches with the same IR. It raises for some mistakes in a kernel."""
        return hashlib.sha256(repr((self.source.hash(), self.target, self.chosen_options)).encode()).hexdigest()

    def cached_program(self, cache: Path) -> dict[str, Any]:
        try:
            file = cache / self.key
        except Exception as error:  # the front end meets the same mistake, and knows its line
            program = self.program()
            return program if "error" in program else {"error": describe(error)}
        if not file.exists():
            (draft := cache / str(os.getpid())).write_text(json.dumps(self.program()))
            draft.replace(file)
        return dict(json.loads(file.read_text()))

    def program(self) -> dict[str, Any]:
        """The IR, or why there is none."""
        backend, language = type(triton.compiler.make_backend(self.target)), self.source.ext
        add_stages = backend.add_stages

        def add_first_stage(backend: Any, stages: dict[str, Any], *args: Any) -> None:
            add_stages(backend, stages, *args)
            stages[language] = partial(_stop_after, stages[language])

        try:
            with (
                mock.patch.object(backend, "add_stages", add_first_stage),
                mock.patch.object(type(self.source), "hash", return_value="none"),
                mock.patch.dict(os.environ, TRITON_DISABLE_LINE_INFO="1", TRITON_CACHE_DIR=tempfile.gettempdir()),
            ):
                compile_source(self.source, self.target, self.options)
        except _Lowered as lowered:
            text = re.sub(r"(?<=tt\.func public @)\w+", "kernel", lowered.args[0])
            packed = base64.b64encode(zlib.compress(text.encode())).decode()
            return {"ir": packed, "language": language, "options": self.chosen_options}
        except Exception as error:
            return {"error": describe(error), **_place(error)}
        raise LookupError("Triton ran no stage")


class _Lowered(BaseException):
    """Carries the IR out of a compile that stops early."""


def _stop_after(stage: Any, *args: Any) -> None:
    module = stage(*args)
    raise _Lowered(getattr(module, "str_nodebug", module.str)())


def skip_hashing_triton() -> None:
    """It takes a second, and only Triton's own cache needs it."""
    for module in (triton.runtime.cache, triton.compiler.compiler):
        vars(module).update(triton_key=str)


def intercept(source: Any, target: Any, options: dict[str, Any], **_: object) -> None:
    raise Specialised(source, target, options)


def _text(constant: object) -> str:
    return str(getattr(constant, "__name__", None) or getattr(constant, "value", constant))[:100]


def _place(error: BaseException | None) -> dict[str, Any]:
    """The innermost of the commit's functions, and the line counted from its `def`."""
    places = []
    while isinstance(error, CompilationError):
        if (name := re.match(r"def (\w+)", error.src or "")) and hasattr(error.node, "lineno"):
            places.append((name[1], error.node.lineno - 1))
        error = error.__cause__
    return {"calls": places}
