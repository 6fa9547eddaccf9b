"""When changed code stops vLLM from finding or reading tables that did not change, the code is what to point at."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import ValidationError

from config_tables.families import name_of
from config_tables.hardware.gpus import Catalogue
from workers.checks.tables.loaders.cases import Case
from workers.checks.tables.loaders.running import run_cases
from workers.checks.tables.loaders.statements import changed_statements
from workers.core.errors import CannotCheck
from workers.core.report import Finding, Location
from workers.core.wording import code, file_names, listed
from workers.repo.tree import Change
from workers.runtime.loader import Lookup
from workers.runtime.probing import python_of
from workers.runtime.sandbox import Sandbox

MAX_PLACES = 3
BLAMED_ON_CODE = "unreachable", "invalid"


def blame_code(
    findings: Sequence[Finding], change: Change, changed: Collection[str], gpus: Catalogue, sandbox: Sandbox
) -> None:
    """Rewords these findings about lost tables, with the changed lines that run when vLLM looks for the first."""
    removed, added = changed_statements(change, changed)
    cases = [
        (finding, Case("lookup", gpus.device_for(name.device), {"name": name}))
        for finding in findings
        if (name := name_of(finding.paths[0]))
    ]
    answers = {}
    with suppress(CannotCheck):  # every changed line is then a suspect
        answers = run_cases(python_of(change.head), sandbox, [case for _, case in cases], added) if cases else {}
    executed = {line for answer in answers.values() for line in answer.executed}
    suspects = [each for each in added if each.is_among(executed)] or ([] if removed else added)
    places = [Location(path=each.path, line=each.line) for each in suspects]
    where = listed((code(f"{each.path}:{each.line}") for each in places), MAX_PLACES) or file_names(changed)
    for finding, case in cases:
        example, intent = "", "names are intentional, rename"
        with suppress(KeyError, IndexError, ValidationError):
            lookup, old = Lookup.model_validate(answers[case].result), finding.paths[0]
            if finding.rule == "invalid":
                example, intent = f" The loader raises {code(lookup.error)}.", "format is intentional, update"
            elif (wanted := lookup.sought[-1]) != old:
                example = f" It now asks for {_telling(wanted, old)} instead of {_telling(old, wanted)}."
        finding.detail = (
            f"The cause is the change to {where}, and not a change to the tables.{example} "
            f"Correct that code. If the new {intent} the tables too."
        )
        finding.locations, finding.particulars = places[:MAX_PLACES] or finding.locations, {}


def _telling(path: str, other: str) -> str:
    """The file's name, unless the other has the same."""
    name = PurePosixPath(path).name
    return code(path if name == PurePosixPath(other).name else name)
