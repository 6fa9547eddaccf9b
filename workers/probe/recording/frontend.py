"""Triton's front end alone. Its IR holds no Python, so it can be compiled, compared and cached without the commit."""

import base64
import hashlib
import json
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir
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

    def program(self, cache: Path) -> dict[str, Any]:
        """The IR, or why there is none."""
        try:
            key = repr((self.source.hash(), self.target, self.chosen_options))
            file = cache / hashlib.sha256(key.encode()).hexdigest()
        except Exception as error:  # the front end meets the same mistake, and knows its line
            program = self._lowered()
            return program if "error" in program else {"error": describe(error)}
        if not file.exists():
            (draft := cache / str(os.getpid())).write_text(json.dumps(self._lowered()))
            draft.replace(file)
        return dict(json.loads(file.read_text()))

    def _lowered(self) -> dict[str, Any]:
        backend, context, stages = triton.compiler.make_backend(self.target), ir.context(), dict[str, Any]()
        options = backend.parse_options(self.options)
        ir.load_dialects(context)
        backend.load_dialects(context)
        backend.add_stages(stages, options, self.source.language)
        try:
            helpers = backend.get_codegen_implementation(options), backend.get_module_map()
            module = stages[self.source.ext](self.source.make_ir(self.target, options, *helpers, context), {})
        except Exception as error:
            return {"error": describe(error), **_place(error)}
        text = module.str_nodebug().replace(f"@{module.get_entry_func_name()}(", "@kernel(")
        packed = base64.b64encode(zlib.compress(text.encode())).decode()
        return {"ir": packed, "language": self.source.ext, "options": self.chosen_options}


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
