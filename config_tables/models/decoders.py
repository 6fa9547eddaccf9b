"""The linear layers of a transformer's block, from the catalogue or from a `config.json`."""

import re
from functools import cache

from pydantic import ValidationError

from config_tables.catalogue import Frozen, Size, entries
from config_tables.models.configs import flat_config
from config_tables.models.moe import spellings_of


class Decoder(Frozen):
    name: str
    aliases: tuple[str, ...] = ()
    hidden: Size
    heads: Size
    kv_heads: Size
    head_size: Size
    width: Size | None
    """None where experts take the place of the MLP."""

    def projections(self, tp: int) -> dict[str, tuple[int, int]]:
        """The outputs and inputs of each layer on one GPU."""
        if self.heads % tp or (self.width or 0) % tp:
            raise ValueError(f"{self.name} cannot be split at TP={tp}. It has {self.heads} attention heads.")
        queries, keys = self.heads // tp * self.head_size, max(1, self.kv_heads // tp) * self.head_size
        layers = {"qkv_proj": (queries + 2 * keys, self.hidden), "o_proj": (self.hidden, queries)}
        if width := (self.width or 0) // tp:
            layers |= {"gate_up_proj": (2 * width, self.hidden), "down_proj": (self.hidden, width)}
        return layers


@cache
def all_decoders() -> tuple[Decoder, ...]:
    return tuple(Decoder(**entry) for entry in entries("dense_models"))


def usual_dtypes(decoder: Decoder) -> list[str]:
    """They are kept out of the record, so that stored jobs stay as they are."""
    return next((each.get("dtypes", []) for each in entries("dense_models") if each["name"] == decoder.name), [])


def decoder_named_in(text: str) -> Decoder | None:
    """The catalogue's model that a text mentions, under the alias that the text uses."""
    for decoder in all_decoders():
        for name in (decoder.name, *decoder.aliases):
            if re.search(rf"(?<![a-z0-9]){spellings_of(name)}(?![a-z0-9])", text, re.IGNORECASE):
                return decoder.model_copy(update={"name": name})
    return None


def parse_decoder(name: str, data: bytes | str) -> Decoder:
    config = flat_config(data)
    if "kv_lora_rank" in config:
        raise ValueError("Models with multi-head latent attention (MLA) are not supported.")
    try:
        hidden, heads = config["hidden_size"], config["num_attention_heads"]
        return Decoder(
            name=name,
            hidden=hidden,
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_size=config.get("head_dim") or hidden // heads,
            width=None if config.get("num_experts_per_tok") else config["intermediate_size"],
        )
    except KeyError as missing:
        raise ValueError(f"The model's `config.json` has no `{missing.args[0]}`.") from None
    except (ValidationError, TypeError, ZeroDivisionError):
        raise ValueError("The model's `config.json` has invalid layer sizes.") from None
