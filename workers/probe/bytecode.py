"""Bytecode by the content of its source. It halves the time to import vLLM, and commits share most of it.

The sandbox cannot write beside a package, so without this a torch that uv installed is compiled at every start.
"""

import _imp
import hashlib
import marshal
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

VARIABLE = "SHARED_BYTECODE"
"""Names the folder, which is read-only."""


def name_for(source: bytes, *, is_test: bool) -> str:
    return f"{hashlib.sha256(source).hexdigest()}.{sys.implementation.cache_tag}{'.test' * is_test}"


def compiled(source: bytes, path: str, *, is_test: bool) -> CodeType:
    """A test loses its asserts. No kernel runs, so they would stop it before its later launches."""
    return compile(source, path, "exec", dont_inherit=True, optimize=int(is_test))


def install(roots: Sequence[Path] = ()) -> Callable[[], list[str]]:
    """The result lists the sources that the folder lacked, in this process and in its forks."""
    shared, own = Path(os.environ[VARIABLE]), Path(tempfile.mkdtemp())
    (own / "sources").touch()
    tests = tuple(f"{root}/tests/" for root in roots)

    def source_to_code(_: object, source: bytes, path: str, **__: Any) -> CodeType:
        name = name_for(source, is_test=(is_test := path.startswith(tests)))
        for file in (shared / name, own / name):
            with suppress(FileNotFoundError, EOFError, ValueError, TypeError):  # or damaged
                code: CodeType = marshal.loads(file.read_bytes())
                _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
                return code
        code = compiled(source, path, is_test=is_test)
        with (own / "sources").open("a") as sources:
            print(path, file=sources)
        (draft := own / str(os.getpid())).write_bytes(marshal.dumps(code))
        draft.replace(file)
        return code

    setattr(SourceFileLoader, "source_to_code", source_to_code)  # noqa: B010
    return lambda: (own / "sources").read_text().splitlines()
