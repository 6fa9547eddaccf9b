"""Runs long programs to their end, and says in one line why one failed."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from workers.report import CannotCheck
from workers.source.child import ChildStopped
from workers.source.sandbox import Access, Sandbox
from workers.wording import code

Command = Sequence[str | Path]
ERROR = re.compile(r"\b\w*(?:Error|Exception): \S.*|^ERROR: .*|\berror(?: #\S+)?: .*|^CMake Error.*\n.*", re.MULTILINE)
TAIL_BYTES = 1024**2


class Failed(CannotCheck):
    pass


def run_outside(command: Command, timeout_s: float, environment: Mapping[str, str] | None = None) -> str:
    """With the network, and so never for code that a pull request has touched."""
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
            cwd="/",
            env={**os.environ, **(environment or {})},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(code(error)) from error
    if done.returncode:
        raise Failed(_cause(done.stderr))
    return done.stdout


def run_inside(sandbox: Sandbox, command: Command, access: Access, timeout_s: float) -> None:
    """Its output goes to a file, since a build may print more than a child is allowed to."""
    with tempfile.NamedTemporaryFile(prefix="kernelwatch-") as log:
        words = ["/bin/sh", "-c", '"$@" >"$0" 2>&1 && echo done', log.name, *command]
        try:
            with sandbox.start(words, replace(access, writable=[*access.writable, Path(log.name)])) as child:
                output, _ = child.finish(timeout_s)
        except ChildStopped as error:
            raise Failed(str(error)) from error
        if output.strip() != "done":
            log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL_BYTES))
            raise Failed(_cause(log.read().decode(errors="replace")))


def _cause(output: str) -> str:
    """The first error after the last warning, since those that follow it only pass it on."""
    lines = output.strip().splitlines()
    start = max((number + 1 for number, line in enumerate(lines) if "WARNING" in line), default=0)
    found = ERROR.search("\n".join(lines[start:])) or ERROR.search(
        "\n".join(line for line in lines if "WARNING" not in line)
    )
    cause = " ".join((found[0] if found else lines[-1] if lines else "it ended without a word").split())
    return code(re.sub(r"(?<=//)[^/\s]+@", "", cause))  # an index's address may hold a password
