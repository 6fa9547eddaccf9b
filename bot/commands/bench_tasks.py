"""Turns the words of `/bench` into a task, with nothing in it that is not on an allow-list."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from bot.arguments import precision, sizes
from bot.commands.bench_syntax import Words
from bot.commands.tune_syntax import Mistake, nearest
from bot.model_lookup import HUB_ID, config_of
from config_tables.benches import ENGINE_SETTINGS, LayerBench, LayerPrecision, LayerShape, ModelBench
from config_tables.checkpoints import parse_checkpoint
from config_tables.decoders import Decoder, all_decoders, decoder_named_in, parse_decoder
from config_tables.families.moe import USUAL_BLOCK
from config_tables.models import Model, all_models, models_named_in
from workers.task import Task
from workers.wording import code, listed

T = TypeVar("T")
PRECISIONS: dict[str, tuple[LayerPrecision, ...]] = {
    "bf16": ("bf16",),
    "fp8": ("fp8", "fp8-block"),
    "fp8-block": ("fp8-block",),
}
LARGEST_BATCH = 16384


@dataclass(frozen=True)
class Allowed:
    models: Collection[str]
    variables: Collection[str]
    evals: Collection[str]


def task_for(words: Words, allowed: Allowed | None) -> Task:
    """For no device yet. Without `allowed`, for the machine's own user, any model, variable or eval will do."""
    for name in words.variables if allowed else ():
        _from_list(name, allowed.variables if allowed else (), "variable")
    if words.target == "model":
        return Task(work="serving", bench=_model_bench(words, allowed), words=str(words))
    with _reading("batch"):
        batches = sizes(words.options["batch"]) if "batch" in words.options else ()
        if max(batches, default=0) > LARGEST_BATCH:
            raise ValueError(f"Batch sizes go up to {LARGEST_BATCH}.")
    if words.target == "kernels":
        models = (_mixture(words, allowed),) if "model" in words.options else ()
        return Task(work="kernels", models=models, batch_sizes=batches, words=str(words))
    return Task(work="layers", bench=_layer_bench(words, allowed), batch_sizes=batches, words=str(words))


def _model_bench(words: Words, allowed: Allowed | None) -> ModelBench:
    given: dict[str, Any] = {name: value for name, value in words.options.items() if name not in ENGINE_SETTINGS}
    given["model"] = _model_name(words)
    if found := HUB_ID.fullmatch(given["model"]):
        given["model"] = found[1]
    if allowed:
        given["model"] = _from_list(given["model"], allowed.models, "model")
        given |= {"eval": _from_list(given["eval"], allowed.evals, "eval")} if "eval" in given else {}
    if "limit" in given and "eval" not in given:
        raise Mistake("`limit` counts the questions of an `eval`, and there is none.")
    given |= {name: _one_size(words, name) for name in given.keys() - {"model", "eval"}}
    asked = _validated(ModelBench, words, given, ENGINE_SETTINGS)
    if (tokens := asked.input_len + asked.output_len) > int(dict(asked.engine).get("max_model_len", tokens)):
        raise Mistake(f"`max_model_len` is under the {tokens} tokens of `input_len` and `output_len`.")
    return asked


def _layer_bench(words: Words, allowed: Allowed | None) -> LayerBench:
    with _reading("dtype"):
        typed = precision(spelling := words.options.get("dtype", "fp8"))
        if typed not in PRECISIONS or spelling.lower() in ("fp16", "float16", "half"):  # a table takes those for bf16
            raise ValueError(f"Layers are built in {listed(map(code, PRECISIONS))}.")
    tp, shapes = _one_size(words, "tp"), list[dict[str, Any]]()
    model = _mixture(words, allowed) if words.target == "moe" else _decoder(words, allowed)
    if isinstance(model, Decoder):
        with _reading("tp"):
            for name, (outputs, inputs) in model.projections(tp).items():
                shapes += [{"name": name, "outputs": outputs, "inputs": inputs, "bias": bias} for bias in (False, True)]
    elif model.width % tp or not model.gated:
        raise Mistake(f"Only gated experts are built, of a width that divides by TP, and {model.name}'s are not.")
    else:
        experts = {"experts": model.experts, "top_k": model.top_k}
        shapes.append({"name": "experts", "outputs": model.width // tp, "inputs": model.hidden, **experts})
    layers = [LayerShape(precision=each, **shape) for each in PRECISIONS[typed] for shape in shapes]
    if not (layers := [layer for layer in layers if _fits_blocks(layer)]):
        raise Mistake(f"At TP={tp}, {model.name}'s layers cannot be cut into blocks of {USUAL_BLOCK}.")
    given = {"user": f"{model.name.rstrip('/').rpartition('/')[2]} at TP={tp}", "layers": layers}
    return _validated(LayerBench, words, given, ("moe_backend", "linear_backend"))


def _fits_blocks(layer: LayerShape) -> bool:
    return layer.precision != "fp8-block" or layer.inputs % USUAL_BLOCK == 0 == layer.outputs % USUAL_BLOCK


def _validated(kind: Callable[..., T], words: Words, given: dict[str, Any], settings: Collection[str]) -> T:
    dtypes = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
    engine = [(name, dtypes.get(value.lower(), value)) for name, value in words.options.items() if name in settings]
    try:
        return kind(engine=engine, variables=list(words.variables.items()), **given)
    except ValidationError as error:
        problem = error.errors()[0]
        reason, name = problem["msg"].removeprefix("Value error, "), problem["loc"][0]
        raise Mistake(f"{reason[0].upper()}{reason[1:]}." if name not in given else f"`{name}`: {reason}.") from None


def _mixture(words: Words, allowed: Allowed | None) -> Model:
    name = _model_name(words)
    if known := models_named_in(name):
        return known[0]
    if decoder_named_in(name):
        raise Mistake(f"{code(name, 80)} has no experts. `linear` measures its layers.")
    return _described(name, allowed, lambda data: parse_checkpoint(name, data).model, all_models())


def _decoder(words: Words, allowed: Allowed | None) -> Decoder:
    name = _model_name(words)
    return decoder_named_in(name) or _described(name, allowed, lambda data: parse_decoder(name, data), all_decoders())


def _described(
    name: str, allowed: Allowed | None, parse: Callable[[bytes], T], catalogue: Collection[Model | Decoder]
) -> T:
    """By its `config.json`."""
    names = [model.name for model in catalogue]
    if allowed:
        name = _from_list(name, [*names, *allowed.models], "model")
    with _reading("model"):
        if (data := config_of(name, may_be_local=allowed is None)) is not None:
            return parse(data)
    reason = f"{code(name, 80)} is no folder, no id on Hugging Face, and none of {listed(names)}."
    raise Mistake(reason, name, nearest(name, names))


def _model_name(words: Words) -> str:
    if "model" not in words.options:
        raise Mistake("Which model? Add `model=`.")
    return words.options["model"]


def _one_size(words: Words, option: str) -> int:
    with _reading(option):
        first, *more = sizes(words.options.get(option, "1"))
        if more:
            raise ValueError("Give one command for each value.")
    return first


def _from_list(typed: str, known: Collection[str], kind: str) -> str:
    """A model may go without its owner."""
    for each in known:
        if typed.lower() in (each.lower(), each.lower().rpartition("/")[2]):
            return each
    reason = f"{code(typed, 80)} is not among the {kind}s that this service runs"
    meant = nearest(typed, known)
    raise Mistake(f"{reason}." if meant else f"{reason}: {listed(map(code, known), most=30)}.", typed, meant)


@contextmanager
def _reading(option: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Mistake(f"`{option}`: {error}") from None
