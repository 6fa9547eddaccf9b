"""Takes the place of vLLM's compiled ops, so that a whole model can run from Python and Triton alone."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from workers.probe.compiled_ops import align, silu_and_mul

_libraries: list[Any] = []
"""An op lasts as long as its library."""


class NotCompiledError(RuntimeError):
    pass


def define(schemas: Mapping[str, str]) -> None:
    """Each op gets the commit's own schema. One that has no torch version raises when it is called."""
    for name, schema in schemas.items():
        namespace, _, op = name.partition("::")
        _libraries.append(library := torch.library.Library(namespace, "FRAGMENT"))
        with suppress(RuntimeError):  # a schema may name a type that only C++ defines
            library.define(op + schema)
            library.impl(op, _version_of(op, schema), "CompositeExplicitAutograd")


def _version_of(op: str, schema: str) -> Callable[..., Any]:
    if "support" in op and schema.endswith("bool"):  # vLLM then chooses another kernel
        return lambda *_: False
    return TORCH_VERSIONS.get(op) or partial(_missing, op)


def _missing(op: str, *_: object, **__: object) -> NoReturn:
    raise NotCompiledError(f"vLLM calls its compiled op {op}")


def _only_plain(op: str, more: tuple[object, ...]) -> None:
    """Optional arguments change the result, and the torch versions know none of them."""
    if any(argument is not None for argument in more):
        _missing(op)


def _borrowed(tensor: Tensor, device: torch.device) -> Tensor:
    """The same memory, which the result does not keep alive."""
    storage = tensor.untyped_storage()
    memory = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), device, storage.nbytes())
    return tensor.new_empty(0, device=device).set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())


def _cuda_view(tensor: Tensor) -> Tensor:
    """Pinned memory has the same address on the GPU."""
    view = _borrowed(pinned := tensor.pin_memory(), torch.device("cuda", torch.cuda.current_device()))
    vars(view.untyped_storage()).update(pinned=pinned)
    return view


def is_in_host_memory(tensor: Tensor) -> bool:
    """A kernel reaches it over PCIe."""
    return tensor.is_pinned() or "pinned" in vars(tensor.untyped_storage())


def _shared_bytes(device: int) -> Any:
    properties: Any = torch.cuda.get_device_properties(device)
    return properties.shared_memory_per_block_optin


def _topk_softmax(weights: Tensor, ids: Tensor, _: Tensor, logits: Tensor, renormalize: bool, *more: object) -> None:
    _only_plain("topk_softmax", more)
    best, chosen = logits.float().softmax(-1).topk(ids.size(-1))
    weights.copy_(best / best.sum(-1, keepdim=True) if renormalize else best)
    ids.copy_(chosen)


def _moe_align_block_size(*arguments: Any) -> None:
    _only_plain("moe_align_block_size", arguments[6:])
    align(*arguments[:6])


def _moe_sum(x: Tensor, out: Tensor, *more: object) -> None:
    _only_plain("moe_sum", more)
    torch.sum(x, dim=1, out=out)


def _reshape_and_cache_flash(
    key: Tensor, value: Tensor, keys: Tensor, values: Tensor, slots: Tensor, cache_dtype: str, *_: Tensor
) -> None:
    if cache_dtype != "auto":
        _missing("reshape_and_cache_flash")
    used = (slots >= 0).nonzero().flatten()  # the rest is padding
    for new, cache in ((key, keys), (value, values)):
        cache[slots[used] // cache.size(1), slots[used] % cache.size(1)] = new[used]


def _apply_repetition_penalties(logits: Tensor, in_prompt: Tensor, in_output: Tensor, penalties: Tensor) -> None:
    logits *= (penalties[:, None] ** -logits.sign()).masked_fill(~(in_prompt | in_output), 1)


TORCH_VERSIONS: dict[str, Callable[..., Any]] = {
    "weak_ref_tensor": lambda tensor: _borrowed(tensor, tensor.device),
    "get_cuda_view_from_cpu_tensor": _cuda_view,
    "get_max_shared_memory_per_block_device_attribute": _shared_bytes,
    "silu_and_mul": silu_and_mul,
    "topk_softmax": _topk_softmax,
    "moe_align_block_size": _moe_align_block_size,
    "moe_sum": _moe_sum,
    "reshape_and_cache_flash": _reshape_and_cache_flash,
    "apply_repetition_penalties_": _apply_repetition_penalties,
}
