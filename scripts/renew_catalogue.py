"""Renews the catalogue of models from their own configs.

    python scripts/renew_catalogue.py ORG/NAME ...

A new model is added. One that the catalogue has is compared with its config.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import yaml

import config_tables
from bot.commands.model_lookup import hub_files
from config_tables.models.checkpoints import Checkpoint, parse_checkpoint
from config_tables.models.formats import format_named
from config_tables.models.names import SAME_SIZES


def renew(data: Path, ids: list[str]) -> Iterator[str]:
    """Yields what could not be renewed, and why."""
    for model_id in ids:
        try:
            if not (files := hub_files(model_id)):
                raise ValueError("That is not a Hugging Face id.")
            _record_sizes(data, parse_checkpoint(_release(model_id), files), f"config of {model_id}, on {date.today()}")
        except ValueError as reason:
            yield f"{model_id}: {reason}"


def _release(model_id: str) -> str:
    """The name without its format, its stage of training and its date."""
    words = re.sub("^(NVIDIA|Meta)-", "", model_id.rpartition("/")[2]).split("-")
    while format_named(words[-1]) or (SAME_SIZES.fullmatch(words[-1]) and not re.fullmatch(r"A\d+B", words[-1])):
        words.pop()
    return "-".join(words)


def _record_sizes(data: Path, checkpoint: Checkpoint, source: str) -> None:
    """A new model is added. One that is there must agree, since its entry may stand for other releases too."""
    if not (model := checkpoint.model or checkpoint.decoder):
        raise ValueError(checkpoint.unreadable)
    file = data / ("models.yaml" if checkpoint.model else "dense_models.yaml")
    sizes = model.model_dump(exclude={"name"}, exclude_defaults=True)
    for entry in yaml.safe_load(file.read_text()):
        if checkpoint.name in (entry["name"], *entry.get("aliases", ()), *entry.get("later", ())):
            if any(entry.get(key) != size for key, size in sizes.items()):
                raise ValueError(f"Its sizes are {sizes}, which are not those of {entry['name']} in {file.name}.")
            return
    format = {"dtypes": [own]} if (own := checkpoint.precision) else {"published_in": str(checkpoint.formats[0])}
    entry = {"name": checkpoint.name, **sizes, **(format if checkpoint.model or own else {}), "source": source}
    with file.open("a") as catalogue:
        yaml.dump([entry], catalogue, sort_keys=False, width=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ids", nargs="+")
    parser.add_argument("--data", type=Path, default=Path(config_tables.__file__).with_name("data"))
    arguments = parser.parse_args()
    sys.exit("\n".join(renew(arguments.data, arguments.ids)) or 0)


if __name__ == "__main__":
    main()
