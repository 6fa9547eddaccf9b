"""Calls a launcher again with one thing changed: a flag flipped, or its tensors in another float type."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, FunctionType
from typing import Any

import torch

FLOAT_TYPES = (torch.float16, torch.bfloat16, torch.float32)
NOT_PLAIN = inspect.CO_VARARGS | inspect.CO_GENERATOR | inspect.CO_COROUTINE


def recalls(stack: list[FrameType], kernel_file: str) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each with its name. `stack` has vLLM's frames, innermost first."""
    plain = [frame for frame in stack if not (frame.f_code.co_freevars or frame.f_code.co_flags & NOT_PLAIN)]
    # The outermost function of the kernel's file is the one that the rest of vLLM calls.
    for frame in [frame for frame in plain if frame.f_code.co_filename == kernel_file][-1:] or plain[:1]:
        names, _, more, values = inspect.getargvalues(frame)
        if frame.f_code.co_posonlyargcount or any(name not in values for name in names):
            return
        arguments = {name: values[name] for name in names} | (values.get(more, {}) if more else {})
        launcher = FunctionType(frame.f_code, frame.f_globals)
        for name, value in arguments.items():
            if isinstance(value, bool):
                yield f"{name}={not value}", partial(launcher, **arguments | {name: not value})
        tensors = [each for each in arguments.values() if isinstance(each, torch.Tensor) and each.dtype in FLOAT_TYPES]
        # Next to half-precision tensors, those in float32 are scales or accumulators, and must stay so.
        halves = [each for each in tensors if each.dtype != torch.float32]
        for old, _ in Counter(each.dtype for each in halves or tensors).most_common(1):
            for new in (each for each in FLOAT_TYPES if each != old):
                yield str(new).removeprefix("torch."), partial(_in_type, launcher, arguments, old, new)


def _in_type(launcher: Callable[..., object], arguments: dict[str, Any], old: torch.dtype, new: torch.dtype) -> object:
    def converted(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.dtype == old:
            return torch.empty_strided(value.shape, value.stride(), dtype=new)
        return new if value is old else value

    return launcher(**{name: converted(value) for name, value in arguments.items()})
