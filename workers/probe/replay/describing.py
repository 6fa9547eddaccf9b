"""What the other side, the report and the tuner need to know of a call."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from workers.probe.launches import Launch
from workers.probe.replay.call import Call, fingerprint, tensors_of
from workers.probe.replay.launching import Run, id_of
from workers.probe.replay.literals import Literal
from workers.probe.replay.tensors import checksum
from workers.probe.uncompiled import is_in_host_memory

ALLOCATING = ("empty", "new_empty", "zero_", "detach")


class _TorchOps(TorchDispatchMode):
    """The work that a launcher leaves to torch, which is not timed."""

    def __init__(self) -> None:
        TorchDispatchMode.__init__(self)
        self.names: list[str] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if not (op.is_view or op.__name__.startswith(ALLOCATING)):
            self.names.append(op.__name__.partition(".")[0])
        return op(*args, **kwargs or {})


def describe_call(call: Call, root: Path) -> dict[str, Any]:
    launches: list[Launch] = []
    call.restore()
    tensors = {name: _tensor(tensor) for name, tensor in call.tensors.items()}

    def note(launch: Launch, run: Run) -> Any:
        launches.append(launch)
        with _disable_current_modes():
            return run()

    with _TorchOps() as ops:
        call.invoke(note)
    return {
        "launcher": f"{call.code.co_filename.removeprefix(f'{root}/')}::{call.code.co_qualname}",
        "tensors": tensors,
        "launches": [_launch(launch, root) for launch in launches],
        "torch_ops": sorted(ops.names),
        "fingerprint": fingerprint(launches),
    }


def _tensor(tensor: Tensor) -> dict[str, Any]:
    return {
        "shape": tensor.shape,
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "element_bytes": tensor.element_size(),
        "checksum": checksum(tensor),
    }


def settings_of(launch: Launch) -> dict[str, int]:
    declared = inspect.signature(launch.kernel.fn).parameters
    return {
        name: value
        for name, value in launch.named.items()
        if isinstance(value, int) and (name not in declared or "constexpr" in str(declared[name].annotation))
    }


def _launch(launch: Launch, root: Path) -> dict[str, Any]:
    settings = settings_of(launch)
    origins = {name: value.origin for name, value in settings.items() if isinstance(value, Literal)}
    return {
        "kernel": id_of(launch, root),
        "settings": {name: int(value) for name, value in settings.items()},
        "origins": {name: (path.removeprefix(f"{root}/"), *place) for name, (path, *place) in origins.items()},
        "grid_follows_settings": callable(launch.grid),
        "uses_host_memory": any(map(is_in_host_memory, tensors_of(launch))),
    }
