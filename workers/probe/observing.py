"""Watches which tables a loader looks for."""

import os
import sys
from collections.abc import Callable
from typing import Any

from workers.probe.commit import Commit

_opened: list[str] = []
sys.addaudithook(lambda event, details: _opened.append(str(details[0])) if event == "open" else None)


def observe(commit: Commit, load: Callable[[], object]) -> dict[str, Any]:
    """The files that `load` sought, and its error if it could not read one. Other errors are not the table's."""
    sought: list[str] = []
    stat, error = os.stat, None

    def noting_stat(path: Any, **options: Any) -> os.stat_result:
        sought.append(str(path))
        return stat(path, **options)

    _opened.clear()
    os.stat = noting_stat  # every way to ask whether a file exists ends here
    try:
        load()
    except Exception as failure:
        if not any(path.endswith(".json") for path in _opened):
            raise
        error = f"{type(failure).__name__}: {failure}"
    finally:
        os.stat = stat
    tables = [os.path.relpath(path, commit.root) for path in sought + _opened if path.endswith(".json")]
    return {"sought": list(dict.fromkeys(tables)), "error": error}
