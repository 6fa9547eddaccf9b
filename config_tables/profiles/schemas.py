"""What may be tuned in each of CCCL's algorithms."""

from functools import cache

from pydantic import BaseModel

from config_tables.catalogue import entries

CCCL_VERSION = "13.3.5.0.6"
"""Of the package `nvidia-cuda-cccl`, from which `data/cccl.yaml` is extracted."""


class Schema(BaseModel):
    algorithm: str
    parameters: dict[str, str] = {}
    """From the dotted path of each field of its policy to the field's C++ type."""
    enums: dict[str, list[str]] = {}

    @property
    def names(self) -> set[str]:
        """A profile may leave out the front of a path."""
        return {path.split(".", cut)[-1] for path in self.parameters for cut in range(path.count(".") + 1)}

    def types_of(self, key: str) -> set[str]:
        return {kind for path, kind in self.parameters.items() if f".{path}".endswith(f".{key}")}


@cache
def all_schemas() -> dict[str, Schema]:
    return {entry["algorithm"]: Schema(**entry) for entry in entries("cccl")}
