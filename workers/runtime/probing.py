"""Starts a probe in the sandbox, and sends it requests."""

import hashlib
import json
import sys
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

import workers
from workers.repo.tree import Tree
from workers.runtime.child import Child, ChildStopped
from workers.runtime.sandbox import Access, Sandbox

T = TypeVar("T")
PACKAGE = Path(workers.__file__).parent
# Most of vLLM's Python, and nothing that a kernel or a loader imports.
UNNEEDED = tuple(
    f"vllm/{folder}/"
    for folder in (
        *("benchmarks", "distributed/ec_transfer", "distributed/kv_transfer", "entrypoints", "model_executor/models"),
        *("models", "parser", "reasoning", "third_party", "tool_parsers", "transformers_utils", "v1/worker/gpu"),
    )
)
_copies: weakref.WeakKeyDictionary[Tree, Path] = weakref.WeakKeyDictionary()
_digests: weakref.WeakKeyDictionary[Tree, str] = weakref.WeakKeyDictionary()


_adapter: Any = cache(TypeAdapter)


class ProbeError(Exception):
    """The commit's code raised this, or crashed the probe."""


class Probe:
    """Starts when first asked, and again after a crash."""

    def __init__(
        self, sandbox: Sandbox, module: str, arguments: Sequence[str | Path], access: Access, python: Path | None = None
    ) -> None:
        """Another environment's `python` must find this package by itself: ours would bring all that lies beside it."""
        program: list[str | Path] = [python] if python else [sys.executable, "-B"]
        self._sandbox, self._command = sandbox, [*program, "-m", f"workers.probe.{module}", *arguments]
        search_path = ":".join(
            filter(None, [None if python else str(PACKAGE.parent), access.environment.get("PYTHONPATH")])
        )
        # The package alone is visible: the folder around it may be a checkout with keys in it.
        self._access = replace(
            access, readable=[*access.readable, PACKAGE], environment={**access.environment, "PYTHONPATH": search_path}
        )
        self._running = ExitStack()
        self._child: Child | None = None

    def start(self) -> Child:
        """Does not wait, so several can start side by side."""
        self._child = self._child or self._running.enter_context(self._sandbox.start(self._command, self._access))
        return self._child

    def ask(self, op: str, reply_type: type[T], timeout_s: float = 60, **arguments: object) -> T:
        child = self.start()
        request = json.dumps({"op": op, **to_jsonable_python(arguments)})
        try:
            reply = json.loads(child.ask(request.encode(), timeout_s))
            if "error" in reply:
                raise ProbeError(str(reply["error"])[:500])
            return cast(T, _adapter(reply_type).validate_python(reply["result"]))
        except ChildStopped as error:
            self.stop()
            raise ProbeError(f"the sandboxed process stopped: {error}") from error
        except (ValidationError, ValueError, TypeError, KeyError, RecursionError) as error:
            self.stop()
            raise ProbeError(f"the sandboxed process sent an invalid reply to `{op}`") from error

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def stop(self) -> None:
        self._child = None
        self._running.close()


def python_of(tree: Tree) -> Path:
    """A copy of the code and tables that a probe may need, which lasts as long as the tree."""
    if tree not in _copies:
        _copies[tree] = Path((copy := tree.exported(is_probed)).name)
        weakref.finalize(tree, copy.cleanup)
    return _copies[tree]


def python_digest(tree: Tree) -> str:
    """Equal for trees whose probes run the same code."""
    if tree not in _digests:
        files = [(path, tree.digest(path)) for path in sorted(tree.paths) if is_probed(path) and path.endswith(".py")]
        _digests[tree] = hashlib.sha256(repr(files).encode()).hexdigest()
    return _digests[tree]


@cache
def probe_digest() -> str:
    """Changes whenever the probes' own code does."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(PACKAGE.glob("probe/**/*.py"))))).hexdigest()


def is_probed(path: str) -> bool:
    return path.startswith("vllm/") and path.endswith((".py", ".json")) and not path.startswith(UNNEEDED)
