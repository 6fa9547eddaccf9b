"""JSON lines: `{"op": name, ...arguments}` in, `{"result": ...}` or `{"error": text}` out."""

import json
import os
import sys
from collections.abc import Callable, Mapping


def serve(operations: Mapping[str, Callable[..., object]]) -> None:
    # Whatever the commit prints must not be taken for a reply.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        for line in sys.stdin:
            request = json.loads(line)
            try:
                reply = json.dumps({"result": operations[request.pop("op")](**request)})
            except Exception as error:
                reply = json.dumps({"error": describe(error)})
            print(reply, file=replies, flush=True)


def describe(error: BaseException) -> str:
    # Triton quotes the kernel's source first, and gives the cause last.
    while type(error).__name__ == "CompilationError" and error.__cause__:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[-1 if type(error).__name__ == 'CompilationError' else 0]}"[:500]
