"""The package indexes that a commit may use, besides those in the operator's own pip settings."""

import os
import sys
from collections.abc import Iterable

from workers.core.wording import code, listed

ALLOWED = "KERNELWATCH_EXTRA_INDEXES"
PIP = (sys.executable, "-m", "pip")


def allowed_indexes() -> list[str]:
    return [url.rstrip("/") for url in os.environ.get(ALLOWED, "").replace(",", " ").split()]


def as_options(indexes: Iterable[str]) -> list[str]:
    return [f"--extra-index-url={url}" for url in indexes]


def not_used(indexes: Iterable[str]) -> str:
    names = listed(code(url, 100) for url in indexes)
    return f"The requirements also name {names}, which was not used. The operator can allow an index in `{ALLOWED}`."
