"""The number formats of a checkpoint's weights, as its name or its config states them."""

import re
from collections.abc import Iterable
from typing import Any

from config_tables.catalogue import Frozen, Size
from config_tables.models.configs import Settings
from config_tables.models.moe import Precision

# How people and vLLM write each precision, in lower case and without separators.
SPELLINGS: dict[Precision, str] = {
    "bf16": "bf16|bfloat16|fp16|float16|half",
    "fp8": "fp8(w8a8)?((per)?tensor)?|float8",
    "fp8-channel": "fp8(w8a8)?((per)?channel|dynamic)",
    "fp8-block": "fp8(w8a8)?block(wise)?|block(wise)?fp8",
    "int8": "int8(w8a16)?|w8a16|gptqint8",
    "int4": "int4(w4a16)?|w4a16|awq|gptq|gptqint4",
}
OTHER_FORMATS = r"(nv|mx)?fp4|mxfp[68]|(int\d)?w\da[48]|w4afp8|gguf"
"""kernelwatch can run none of these."""
USUAL_BLOCK = 128
EXCLUSIONS = ("ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules")
ROUTED_EXPERTS = re.compile(r"(?<!shared_)experts|FusedMoE")
GROUPED_FLOATS = {16: "NVFP", 32: "MXFP"}
MODELOPT: dict[str, Precision] = {"FP8": "fp8", "FP8_PER_CHANNEL_PER_TOKEN": "fp8-channel"}


class Format(Frozen):
    precision: Precision | None = None
    block_shape: tuple[int, Size] | None = None
    """For int4, 0 and the group size."""
    other: str = ""
    """Its name, if it is none of the precisions."""

    def __str__(self) -> str:
        return self.precision or self.other


UNQUANTISED = Format(precision="bf16")


def precision_named(text: str) -> Precision | None:
    letters = re.sub("[-_ ]", "", text.lower())
    return next((precision for precision, pattern in SPELLINGS.items() if re.fullmatch(pattern, letters)), None)


def format_named(text: str) -> Format | None:
    if re.fullmatch(OTHER_FORMATS, re.sub("[-_ ]", "", text.lower())):
        return Format(other=text.upper())
    return Format(precision=precision) if (precision := precision_named(text)) else None


def formats_in(config: Settings, side_file: Settings | None, *, of_experts: bool) -> tuple[Format, ...]:
    """There are several where the layers differ. Raises ValueError."""
    stated = (config.get(key) for key in ("quantization_config", "compression_config", "quantization"))
    try:
        settings = next(filter(None, [*stated, side_file]), {})
        settings = {**settings, **settings.get("quantization", {})}
        stored_as = config.get("expert_dtype") or settings.get("expert_dtype") or settings.get("store_dtype")
        if of_experts and stored_as and not precision_named(stored_as):
            return (Format(other=_plain(stored_as)),)
        found = _formats(settings, of_experts=of_experts)
        excluded = [each for key in EXCLUSIONS for each in settings.get(key) or () if ROUTED_EXPERTS.search(each)]
        layers = [re.search(r"layers\\?\.(\d+)", each) for each in excluded if of_experts]
        if not all(layers):
            return (UNQUANTISED,)
        # Layers past the last are for speculative decoding.
        if any(int(layer[1]) < config.get("num_hidden_layers", 10**6) for layer in layers if layer):
            found.append(UNQUANTISED)
        return tuple(dict.fromkeys(found))
    except (ValueError, AttributeError, TypeError):
        raise ValueError("The model's config has invalid quantization settings.") from None


def settings_for(precision: Precision) -> Settings | None:
    """The `quantization_config` of a usual checkpoint with this precision."""

    def compressed(layout: str, weights: Settings, activations: Settings | None = None) -> Settings:
        group = {"targets": ["Linear"], "weights": weights, "input_activations": activations}
        return {"quant_method": "compressed-tensors", "format": layout, "config_groups": {"all": group}}

    fp8 = {"type": "float", "num_bits": 8}
    settings: dict[Precision, Settings] = {
        "fp8": {"quant_method": "fp8", "activation_scheme": "static"},
        "fp8-block": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [USUAL_BLOCK] * 2},
        "fp8-channel": compressed(
            "float-quantized", fp8 | {"strategy": "channel"}, fp8 | {"strategy": "token", "dynamic": True}
        ),
        "int8": compressed("pack-quantized", {"type": "int", "num_bits": 8, "strategy": "channel"}),
        "int4": compressed("pack-quantized", {"type": "int", "num_bits": 4, "group_size": USUAL_BLOCK}),
    }
    return settings.get(precision)


def _formats(settings: Settings, *, of_experts: bool) -> list[Format]:
    if not settings:
        return [UNQUANTISED]
    if layers := settings.get("quantized_layers"):
        chosen = _for_layers((([name], each) for name, each in layers.items()), of_experts=of_experts)
        return [_modelopt(each["quant_algo"]) for each in chosen] or [UNQUANTISED]
    if algorithm := settings.get("quant_algo"):
        return [_modelopt(algorithm)]
    if groups := settings.get("config_groups"):
        targeted = ((each.get("targets") or ["Linear"], each) for each in groups.values())
        return list(map(_compressed, _for_layers(targeted, of_experts=of_experts))) or [UNQUANTISED]
    method = settings.get("quant_method") or settings.get("qformat_weight") or "an unknown format"
    if method in ("fp8", "fp8_e4m3"):
        sizes = [settings[key] for key in ("block_size_out", "block_size_in") if key in settings]
        block = settings.get("weight_block_size") or sizes
        return [_fp8_blocks(block) if block else Format(precision="fp8")]
    if bits := settings.get("bits"):
        return [_weight_only(bits, settings.get("group_size"))]
    return [Format(precision="int8") if method == "experts_int8" else Format(other=_plain(method))]


def _for_layers(targeted: Iterable[tuple[list[str], Settings]], *, of_experts: bool) -> list[Settings]:
    """What names the experts goes before what names every linear layer."""
    named, general = [], []
    for targets, settings in targeted:
        if any(map(ROUTED_EXPERTS.search, targets)):
            named.append(settings)
        elif not of_experts or any(re.fullmatch(r"Linear|re:(?!.*(attn|share)).*", each) for each in targets):
            general.append(settings)
    return (of_experts and named) or general


def _modelopt(algorithm: str) -> Format:
    return Format(precision=MODELOPT[algorithm]) if algorithm in MODELOPT else Format(other=_plain(algorithm))


def _compressed(group: Settings) -> Format:
    weights, activations = group.get("weights") or {}, group.get("input_activations") or {}
    kind, bits = weights.get("type", "int"), weights.get("num_bits", 8)
    if kind == "int" and not activations:
        return _weight_only(bits, weights.get("group_size"))
    if (kind, bits, activations.get("num_bits")) == ("float", 8, 8) and not weights.get("group_size"):
        if block := weights.get("block_structure"):
            return _fp8_blocks(block)
        return Format(precision="fp8-channel" if weights.get("strategy") == "channel" else "fp8")
    if kind == "float" and weights.get("group_size") in GROUPED_FLOATS:
        return Format(other=_plain(f"{GROUPED_FLOATS[weights['group_size']]}{bits}"))
    return Format(other=_plain(f"{kind} W{bits}A{activations.get('num_bits', 16)}"))


def _fp8_blocks(block: Any) -> Format:
    return Format(precision="fp8-block", block_shape=block) if min(block) > 1 else Format(other="MXFP8")


def _weight_only(bits: int, group_size: int | None) -> Format:
    if bits == 4:
        return Format(precision="int4", block_shape=(0, group_size) if group_size and group_size > 0 else None)
    return Format(precision="int8") if bits == 8 else Format(other=_plain(f"int{bits}"))


def _plain(name: str) -> str:
    """It comes from someone's file, and is shown in sentences."""
    return re.sub(r"[^\w -]", "", name)[:40]
