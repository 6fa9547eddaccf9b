"""A checkpoint as someone names it, or as its own files describe it."""

import json
import re
from collections.abc import Mapping
from typing import Self

from config_tables.catalogue import Frozen
from config_tables.models.configs import (
    CONFIG,
    MODELOPT_CONFIG,
    NESTS,
    Settings,
    experts_in,
    flat_config,
    has_experts,
    main_file,
    parse_file,
)
from config_tables.models.decoders import Decoder, parse_decoder
from config_tables.models.formats import Format, formats_in, settings_for
from config_tables.models.moe import Model, Precision, config_for_experts, published_in
from config_tables.models.names import parse_name

ABOUT_FORMATS = ("quantization_config", "compression_config", "quantization", "expert_dtype")
ONLY_SIZES = "The catalogue holds only sizes. For all tables, give its Hugging Face id or its folder."
OTHER_LAYERS = re.compile(r"^linear_|mamba|ssm_|_lora_rank|block_configs")


class Checkpoint(Frozen):
    """vLLM reads `files`. The other fields are what kernelwatch can tell without it."""

    name: str
    files: tuple[tuple[str, str], ...] = ()
    """Each file's name and JSON. For a name in the catalogue, they describe no more than the experts."""
    why_by_name: str = ""
    """Why it was read from the catalogue, and what to do for more. Empty if it was read from its own files."""
    model: Model | None = None
    decoder: Decoder | None = None
    """For a model without experts."""
    formats: tuple[Format, ...] = ()
    """Those of the experts, or of a dense model's layers."""
    states_format: bool = True
    """False for a bare name with no dtype, which may stand for any of the model's checkpoints."""
    is_converted: bool = False
    """Whether `files` were given another format than the one that they came with."""
    unreadable: str = ""
    """Why there is neither `model` nor `decoder`."""

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(name=model.name, model=model, states_format=False, why_by_name=ONLY_SIZES)

    @property
    def precision(self) -> Precision | None:
        return self.formats[0].precision if self.formats else None

    def converted_to(self, precision: Precision) -> Self:
        if self.precision == precision:
            return self
        files = {name: json.loads(text) for name, text in self.files if name != MODELOPT_CONFIG}
        settings: Settings = {"quantization_config": usual} if (usual := settings_for(precision)) else {}
        if any("expert_dtype" in config for config in files.values()):  # where it is left out, it may mean fp4
            settings["expert_dtype"] = precision.partition("-")[0]
        texts = tuple((name, json.dumps(_unquantised(config) | settings)) for name, config in files.items())
        return self.model_copy(update={"files": texts, "formats": (Format(precision=precision),), "is_converted": True})


def parse_checkpoint(name: str, files: Mapping[str, bytes | str]) -> Checkpoint:
    """Raises ValueError only for what vLLM could not read either."""
    parsed = {file: parse_file(file, data) for file, data in files.items()}
    config = flat_config(data := files[main_file(files)])
    checkpoint = Checkpoint(
        name=name,
        files=tuple((file, json.dumps(settings, separators=(",", ":"))) for file, settings in parsed.items()),
        formats=formats_in(config, parsed.get(MODELOPT_CONFIG), of_experts=has_experts(config)),
    )
    try:
        sizes = {"model": experts_in(name, config)} if has_experts(config) else {"decoder": _decoder(name, data)}
    except ValueError as reason:
        return checkpoint.model_copy(update={"unreadable": str(reason)})
    return checkpoint.model_copy(update=sizes)


def checkpoint_named(text: str, why: str = ONLY_SIZES) -> Checkpoint:
    """From the catalogue. A suffix such as `-FP8` gives the format. Raises ValueError."""
    name = parse_name(text)
    sizes = {"model" if isinstance(name.model, Model) else "decoder": name.model}
    checkpoint = Checkpoint(name=name.release, why_by_name=why, states_format=name.format is not None)
    checkpoint = checkpoint.model_copy(update=sizes)
    if checkpoint.model and (config := config_for_experts(checkpoint.model)):
        checkpoint = checkpoint.model_copy(update={"files": ((CONFIG, json.dumps(config)),)})
    if name.format and name.format.precision:
        return checkpoint.converted_to(name.format.precision)
    original = checkpoint.model and published_in(checkpoint.model)
    format = name.format or (original and Format(other=original))
    return checkpoint.model_copy(update={"formats": (format,)}) if format else checkpoint


def _decoder(name: str, data: bytes | str) -> Decoder:
    if any(map(OTHER_LAYERS.search, flat_config(data))):
        raise ValueError("The model has other layers than attention and an MLP, whose sizes only vLLM can tell.")
    return parse_decoder(name, data)


def _unquantised(config: Settings) -> Settings:
    kept = {key: value for key, value in config.items() if key not in ABOUT_FORMATS}
    return kept | {nest: _unquantised(kept[nest]) for nest in NESTS if isinstance(kept.get(nest), dict)}
