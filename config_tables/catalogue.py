"""What the catalogues in `data/` share."""

from importlib import resources
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable, hashable record."""

    model_config = ConfigDict(frozen=True)


def entries(name: str) -> list[dict[str, Any]]:
    text = (resources.files("config_tables") / "data" / f"{name}.yaml").read_text(encoding="utf-8")
    return list(yaml.safe_load(text))
