"""Will vLLM ever open this file, and can it read what it finds? The commit's own loader answers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from config_tables.families import name_of
from config_tables.families.base import TableName
from config_tables.families.helion import PACKAGE as HELION
from config_tables.families.helion import HelionName
from config_tables.families.moe import MoeName
from config_tables.families.problem import Problem
from config_tables.families.table import Table
from config_tables.hardware.gpus import Catalogue, Device, device_key, gpu_resembling
from workers.core.errors import CannotCheck
from workers.core.wording import code, listed, tree_name
from workers.runtime.loader import Loader

UNREAD = Table("", {}, ())


def sorted_by_device(paths: Iterable[str]) -> list[str]:
    """The commit is imported again whenever the device changes."""
    return sorted(paths, key=lambda path: (name.device if (name := name_of(path)) else "", path))


def is_loaded(path: str, loader: Loader) -> bool:
    """By any GPU at all."""
    name = name_of(path)
    with suppress(CannotCheck):
        return name is not None and not any(each.is_error for each in loading_problems(path, name, UNREAD, loader))
    return False


def never_loaded(cause: str, particulars: str = "") -> Problem:
    return Problem("unreachable", "error", "vLLM will never load {}", cause, particulars=particulars)


def whereabouts(path: str) -> str:
    folder = path.rpartition("/")[0]
    return f"It is now in {code(folder) if folder else 'the top folder of the repository'}."


def unreadable(cause: str, line: int) -> Problem:
    return Problem("invalid", "error", "vLLM cannot read {}", cause, (line,))


def loading_problems(path: str, name: TableName, table: Table, loader: Loader) -> Iterator[Problem]:
    gpus = _gpus_meant(name, loader.gpus)
    if problem := _impossible_name(name, gpus[0], loader):
        yield problem
        return
    for gpu in gpus:
        lookup = loader.lookup(gpu, name)
        if not lookup.sought:
            raise CannotCheck(f"The loader of {tree_name(loader.tree.label)} did not look for any table.")
        if path in lookup.sought:
            if lookup.error:
                bad_key = next((key for key in table.entries if repr(key) in lookup.error), None)
                yield unreadable(f"The loader raises {code(lookup.error)}.", table.line_of(bad_key) if bad_key else 1)
            return
    yield _name_mismatch(path, name, gpus[0], loader)


def paths_sought(name: TableName, loader: Loader) -> list[str]:
    """Where the GPUs that may be meant look for a table like this."""
    gpus = _gpus_meant(name, loader.gpus)
    if _impossible_name(name, gpus[0], loader):
        return []
    return list(dict.fromkeys(path for gpu in gpus for path in loader.lookup(gpu, name).sought[-1:]))


def _gpus_meant(name: TableName, gpus: Catalogue) -> list[Device]:
    """A name that no known GPU reports may be what the loader folds the names of several into."""
    if not gpus.reporting(name.device) and (gpu := gpu_resembling(name.device)):
        return [gpu.device(device) for device in gpu.devices]
    return [gpus.device_for(name.device)]


def _impossible_name(name: TableName, gpu: Device, loader: Loader) -> Problem | None:
    if isinstance(name, HelionName):
        sources = (loader.tree.text(path) or "" for path in loader.tree.paths if path.startswith(f"{HELION}/ops/"))
        if not any(name.kernel in source for source in sources):
            return never_loaded(f"Its folder must be named after a kernel in {code(f'{HELION}/ops')}.")
    dtypes = loader.dtype_names(gpu, name.family)
    if dtypes is not None and name.dtype not in dtypes:
        known = listed((code(dtype) for dtype in dtypes if dtype), most=10)
        plain = " Tables for bf16 and fp16 have no dtype in their name." if None in dtypes else ""
        return never_loaded(f"The loader never asks for the dtype {code(name.dtype)}. It knows only {known}.{plain}")
    if isinstance(name, MoeName) and name.block_shape and not name.dtype:
        return never_loaded(
            "A name with `block_shape` needs a `dtype` too, because only quantised weights have blocks."
        )
    return None


def _name_mismatch(path: str, name: TableName, gpu: Device, loader: Loader) -> Problem:
    wanted = PurePosixPath(loader.lookup(gpu, name).sought[-1])
    remedy = f"Rename the file to {code(wanted.name)}."
    literal = loader.gpus.device_for(name.device).model_copy(update={"pci_id": None})
    if literal != gpu and path in loader.lookup(literal, name).sought:
        if gpu.key == name.device and (new := name_of(str(wanted))):
            headline = f"vLLM calls this GPU {code(new.device)}, so it never loads {{}}"
            cause = f"It renames {code(name.device)} by its PCI id, {code(gpu.pci_id)}. Other ids may keep the name."
        else:
            known = listed(code(device_key(each.name)) for each in _gpus_meant(name, loader.gpus))
            headline, cause = "vLLM may never load {}", f"This GPU reports {known}, not {code(name.device)}."
        return Problem("unreachable", "warning", headline, cause, particulars=remedy)
    if wanted.name == PurePosixPath(path).name:
        return never_loaded(f"The loader looks in {code(wanted.parent)}. Move the file there.", whereabouts(path))
    return never_loaded("The loader asks for a different file name.", remedy)
