"""A checkpoint's name: a model of the catalogue, and words that leave its sizes as they are."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from config_tables.models.decoders import Decoder, all_decoders, usual_dtypes
from config_tables.models.formats import Format, format_named
from config_tables.models.moe import Model, all_models, names_of, spellings_of
from config_tables.spelling import nearest

SAME_SIZES = re.compile(
    r"instruct|chat|base|thinking|it|hf|preview|exp|terminus|speciale|pt|quantized|nvidia|meta"
    r"|a\d+b|\d{4}|v0\.\d",
    re.IGNORECASE,
)
"""Such as a stage of training, a date or a revision. Any other word may make it another model."""


@dataclass(frozen=True)
class Name:
    model: Model | Decoder
    release: str
    """The model's name or alias that was used. Releases share their experts' sizes, and perhaps no more."""
    format: Format | None


def parse_name(text: str) -> Name:
    """Raises ValueError."""
    own = text.rstrip("/").rpartition("/")[2][:200]
    releases: list[tuple[str, Model | Decoder]] = [(name, each) for each in all_models() for name in names_of(each)]
    releases += [(name, each) for each in all_decoders() for name in (each.name, *each.aliases)]
    for release, model in sorted(releases, key=lambda pair: -len(pair[0])):
        if found := re.search(rf"(?<![a-z0-9]){spellings_of(release)}(?![a-z0-9]|\.\d)", own, re.IGNORECASE):
            rest = re.findall(r"[a-z0-9]+(?:\.\d+)?", own.replace(found[0], " ", 1), re.IGNORECASE)
            words = [word for word in rest if not SAME_SIZES.fullmatch(word)]
            if words and not (format := _format(words, model)):
                raise ValueError(
                    f"kernelwatch knows {release}, but not this variant of it, which may have other sizes. "
                    "Give its Hugging Face id."
                )
            in_full = [name for name, each in releases if each is model and f"{name}-".startswith(f"{release}-")]
            return Name(model, max(in_full, key=len), format if words else None)
    raise ValueError(f"kernelwatch does not know a model with that name.{_hint(own, (each for each, _ in releases))}")


def model_named(text: str) -> Model:
    if isinstance(model := parse_name(text).model, Decoder):
        raise ValueError(f"{model.name} has no experts.")
    return model


def _format(words: list[str], model: Model | Decoder) -> Format | None:
    format = format_named("-".join(words))
    dtypes = model.dtypes if isinstance(model, Model) else usual_dtypes(model)
    # vLLM's own word for block scales is plain fp8 too.
    means_blocks = format and format.precision == "fp8" and "fp8-block" in dtypes
    return Format(precision="fp8-block") if means_blocks else format


def _hint(text: str, names: Iterable[str]) -> str:
    known = sorted(names)
    longer = [name for name in known if name.lower().startswith(f"{text.lower()}-")]
    longer = [name for name in longer if not any(other.startswith(f"{name}-") for other in longer)]
    meant = " or ".join(longer[:4]) or nearest(text, known)
    return f" Did you mean {meant}?" if meant else ""
