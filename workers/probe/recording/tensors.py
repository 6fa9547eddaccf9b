"""Tensors that say they are on a GPU, and live on the CPU. Large ones have no values, so they cost nothing."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from workers.probe.drivers import always

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
MAX_FLOATS, MAX_INTEGERS = 2**16, 2**21
"""Integers are often indices or lengths, whose values a launcher reads."""
FILLED = {torch.rand, torch.randn, torch.randint, torch.zeros, torch.ones, torch.full, torch.normal}
UNFILLED = {torch.empty, torch.empty_like, torch.empty_strided, Tensor.new_empty}
ON_HOST = "_is_on_host"


class FakeCuda(TorchFunctionMode):
    def __init__(self, on_call: Callable[[], None]) -> None:
        super().__init__()
        self._on_call = on_call

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(function, "__name__", "") in ("__get__", "stride", "size", "dim", "numel", "data_ptr"):
            return function(*args, **kwargs)
        self._on_call()
        if function is torch.device:
            return CUDA if args and isinstance(args[0], int) else function(*args, **kwargs)
        if function in (Tensor.cuda, Tensor.cpu):
            function, args, kwargs = Tensor.to, (args[0], CUDA if function is Tensor.cuda else CPU), {}
        if function is Tensor.to and args[1:] and isinstance(args[1], str | int | torch.device):
            args, kwargs = args[:1], dict(zip(("device", "dtype", "non_blocking"), args[1:], strict=False)) | kwargs
        is_on_host = kwargs.pop("pin_memory", False) or (bool(args) and hasattr(args[0], ON_HOST))
        if (device := kwargs.get("device")) is not None and str(device) != "meta":
            was_on_host, is_on_host, kwargs["device"] = is_on_host, str(device) == "cpu", CPU
            if function is Tensor.to and was_on_host != is_on_host:
                kwargs["copy"] = True
        result = _call(function, args, kwargs)
        if is_on_host and isinstance(result, Tensor):
            setattr(result, ON_HOST, True)
        return result


def _call(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):  # a compiler, such as Helion, is tracing
        return function(*args, **kwargs)
    if function in UNFILLED:
        result = function(*args, **kwargs)
        if not (_is_large(result) or result.is_meta):  # so that no run depends on what was in memory
            _clear(result)
        return result
    if getattr(function, "__module__", "").startswith("torch._ops.vllm"):  # its body is the commit's own code
        return function(*args, **kwargs)
    if function in FILLED or any(map(_is_large, args)):
        with _WithoutValues(only_large=True):
            return function(*args, **kwargs)
    try:
        return function(*args, **kwargs)
    except (NotImplementedError, RuntimeError):  # the CPU lacks many operations, such as most on fp8
        with _WithoutValues(only_large=False):
            return function(*args, **kwargs)


def _is_large(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_large, value[:4]))
    if not isinstance(value, Tensor):
        return False
    return value.numel() > (MAX_INTEGERS if value.dtype in (torch.int32, torch.int64) else MAX_FLOATS)


class _WithoutValues(TorchDispatchMode):
    """Works out only the shapes of results. Their memory is never touched, so the system never provides it."""

    def __init__(self, *, only_large: bool) -> None:
        TorchDispatchMode.__init__(self)
        self._only_large = only_large

    def __torch_dispatch__(self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_skipped = not self._only_large or any(map(_is_large, args))
        inputs = [each for each in tree_leaves(args) if isinstance(each, Tensor)]
        keeps_layout = op.is_view or torch.Tag.inplace_view in op.tags or any(each.is_meta for each in inputs)
        if keeps_layout or (inputs and not is_skipped) or str(kwargs.get("device")) == "meta":
            return op(*args, **kwargs)
        if op._schema.is_mutable and len(op._schema.returns) == 1:
            return kwargs.get("out", args[0])
        try:
            on_meta = kwargs | {"device": "meta"} if "device" in kwargs else kwargs
            shapes = op(*tree_map_only(Tensor, _on_meta, args), **tree_map_only(Tensor, _on_meta, on_meta))
        except (NotImplementedError, RuntimeError):  # the shape depends on the values
            return op(*args, **kwargs)
        return tree_map_only(Tensor, _blank, shapes) if is_skipped or _is_large(shapes) else op(*args, **kwargs)


def _clear(tensor: Tensor) -> None:
    torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).zero_()


def _on_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _blank(like: Tensor) -> Tensor:
    tensor = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=CPU)
    if not _is_large(tensor):
        _clear(tensor)
    return tensor


class _Generator(torch.Generator):
    def __new__(cls, device: object = None) -> "_Generator":
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        self._offset = 0

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> "_Generator":
        self._offset = offset
        return self


def install(on_call: Callable[[], None]) -> None:
    """`on_call` runs before each operation."""
    _answer("device", lambda tensor, real: real if tensor.is_meta or hasattr(tensor, ON_HOST) else CUDA)
    _answer("is_cuda", lambda tensor, real: not (tensor.is_meta or hasattr(tensor, ON_HOST)))
    unchanged = {"pin_memory": lambda tensor, *_: tensor, "is_pinned": always(True), "record_stream": always(None)}
    for name, method in unchanged.items():
        setattr(Tensor, name, method)
    vars(torch).update(set_default_device=always(None), Generator=_Generator)
    # No kernel runs, so a comparison would stop a test before its later launches.
    vars(torch).update(allclose=always(True))
    vars(torch.testing).update(assert_close=always(None))
    _register_cuda_ops_for_cpu(on_call)
    torch._C._push_on_torch_function_stack(FakeCuda(on_call))


def _answer(name: str, fake: Callable[[Tensor, Any], object]) -> None:
    """torch's own code goes on getting the real answer."""
    real = getattr(Tensor, name)

    def get(tensor: Tensor) -> object:
        is_torch = sys._getframe(1).f_globals.get("__name__", "").startswith("torch.")
        with torch._C.DisableTorchFunction():
            return real.__get__(tensor) if is_torch else fake(tensor, real.__get__(tensor))

    setattr(Tensor, name, property(get))


def _register_cuda_ops_for_cpu(on_call: Callable[[], None]) -> None:
    register: Any = torch.library.Library.impl

    def impl(library: Any, name: Any, function: Any, dispatch_key: str = "", **options: Any) -> None:
        @wraps(function)
        def on_fake_cuda(*args: Any, **kwargs: Any) -> Any:
            with FakeCuda(on_call):  # torch leaves a mode while it runs an op
                return function(*args, **kwargs)

        key = dispatch_key or library.dispatch_key
        if library.ns == "aten" or key in ("Meta", "Autograd", "ADInplaceOrView", "CPU"):
            register(library, name, function, dispatch_key, **options)
        else:
            register(library, name, on_fake_cuda, "CPU" if key == "CUDA" else key, **options)

    setattr(torch.library.Library, "impl", impl)  # noqa: B010
