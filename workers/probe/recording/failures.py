"""Tells a mistake in the commit's Python from what the fake GPU may have caused."""

import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from workers.probe.protocol import describe


def failure(error: BaseException, root: Path, *, follows_compiled_op: bool) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [frame for frame in frames if not ("<frozen" in frame.filename or frame.name == "import_or_stub")]
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [(str(Path(file).relative_to(root)), line or 1) for file, line in places if Path(file).is_relative_to(root)]
    is_raised_by_vllm = bool(places) and Path(places[-1][0]).is_relative_to(root / "vllm")
    if not is_raised_by_vllm:
        kind = "unknown"
    elif _is_mistake(error, follows_compiled_op) and not (frames[-1].line or "").startswith("raise"):
        kind = "mistake"
    else:
        is_deliberate = isinstance(error, AssertionError) or (frames[-1].line or "").startswith("raise")
        kind = "refusal" if is_deliberate and not follows_compiled_op else "unknown"
    return {"error": describe(error), "kind": kind, "stack": own[-12:]}


def _is_mistake(error: BaseException, follows_compiled_op: bool) -> bool:
    """Only errors that no tensor's values can cause."""
    match error:
        case NameError() | SyntaxError():
            return True
        case ImportError():
            return (error.name or "").startswith("vllm.") and "third_party" not in str(error.name)
        case AttributeError(obj=owner):
            # torch may be another version than the commit pins, and some of it is fake.
            home = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
            return home.startswith(("vllm", "triton")) or (home == "builtins" and not follows_compiled_op)
        case TypeError():
            return not follows_compiled_op and "invalid combination" not in str(error)
    return False
