"""JSON lines: `{"op": name, ...arguments}` in, `{"result": ...}` or `{"error": text}` out."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress


def serve(operations: Mapping[str, Callable[..., object]], warm_up: Callable[[], object] = object) -> None:
    # Whatever the commit prints must not be taken for a reply.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        with suppress(Exception):  # a request will meet it again, and can report it
            warm_up()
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
    first = lines[:2] if lines[0].endswith(":") else lines[:1]
    invalid = "\n".join(lines[1:3]).partition(" [type=")[0].splitlines()  # pydantic adds its input and a link
    relevant = {"CompilationError": lines[-1:], "ValidationError": invalid}.get(type(error).__name__) or first
    return f"{type(error).__name__}: {' '.join(map(str.strip, relevant))}"[:500].removesuffix(": ")
