"""Reads the catalogues in `data/`."""

from importlib import resources
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
Size = Annotated[int, Field(gt=0, lt=10**6)]


class Frozen(BaseModel):
    """An immutable, hashable record."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def entries(name: str) -> list[dict[str, Any]]:
    return list(document(name))


def document(name: str) -> Any:
    text = (resources.files("config_tables") / "data" / f"{name}.yaml").read_text(encoding="utf-8")
    return yaml.load(text, SAFE_LOADER)
