"""Asks one tree a list of cases, in the sandbox."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import to_json

from config_tables.families import family_of
from workers.checks.tables.loaders.cases import Case
from workers.checks.tables.loaders.statements import Statement
from workers.core.errors import CannotCheck
from workers.core.memo import Memo
from workers.core.wording import code
from workers.repo.tree import Tree
from workers.runtime.probing import ProbeError, probe_digest, python_digest, python_of
from workers.runtime.sandbox import Sandbox
from workers.runtime.tritons import own_triton, triton_probe

CASE_S = 120


class Failure(BaseModel):
    error: str
    origin: Literal["commit", "library", "import", "crash", "kernelwatch"]
    """Who raised it. It is kernelwatch's if the code needs a GPU or a build, or is not where the probe expects it."""
    path: str | None = None
    line: int = 1
    """The last place in the commit's code that the traceback has."""


class Answer(BaseModel):
    result: list[Any] | dict[str, Any] | None = None
    failure: Failure | None = None
    executed: list[tuple[str, int]] = []


def run_cached(tree: Tree, sandbox: Sandbox, cases: Sequence[Case], watched: Sequence[Statement]) -> dict[Case, Answer]:
    """For the base, which is asked the same after every push. Only a real run shows which lines are executed."""
    tables = [(path, tree.digest(path)) for path in sorted(filter(family_of, tree.paths))]
    memo = Memo(probe_digest(), own_triton().version, python_digest(tree), sha256(repr(tables).encode()).digest())
    keys = {case: to_json([case.question, case.device, case.arguments]).decode() for case in cases}
    stored = {} if watched else memo.get(list(keys.values()))
    missing = [case for case in cases if keys[case] not in stored]
    new = run_cases(python_of(tree), sandbox, missing, watched) if missing else {}
    lasting = {case: each for case, each in new.items() if not (each.failure and each.failure.origin == "crash")}
    memo.put({keys[case]: each.model_dump_json(exclude={"executed"}) for case, each in lasting.items()})
    return new | {case: Answer.model_validate_json(stored[key]) for case, key in keys.items() if key in stored}


def run_cases(
    root: Path, sandbox: Sandbox, cases: Sequence[Case], watched: Iterable[Statement] = ()
) -> dict[Case, Answer]:
    """After a crash, the remaining cases get no answer."""
    lines, answers = defaultdict[str, set[int]](set), {}
    for statement in watched:
        lines[statement.path].update(statement.evidence)
    with triton_probe(sandbox, "choices", root, own_triton()) as probe:
        try:
            probe.ask("watch", type(None), CASE_S, lines=lines)
        except ProbeError as error:
            raise CannotCheck(f"kernelwatch could not run the changed loaders: {code(error)}.") from error
        for case in sorted(cases, key=lambda case: case.device.name):  # the commit is imported again for each device
            request = {"question": case.question, "device": case.device, "arguments": case.arguments}
            try:
                answers[case] = probe.ask("attempt", Answer, CASE_S, **request)
            except ProbeError as error:
                answers[case] = Answer(failure=Failure(error=str(error), origin="crash"))
                if not probe.is_running:
                    break
    return answers
