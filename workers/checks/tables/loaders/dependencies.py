"""The files that a tree's loaders and choosers execute, such as `vllm/envs.py`. Running them shows which."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from config_tables.families import FAMILIES, is_loader, name_of
from config_tables.families.base import CannotRun, TableName
from config_tables.hardware.gpus import built_in
from workers.core.memo import Memo
from workers.repo.tree import Tree
from workers.runtime.loader import Loader, LoaderFailed, loader_of
from workers.runtime.probing import probe_digest
from workers.runtime.sandbox import Sandbox

Dependencies = dict[type[TableName], list[str]]


def dependencies_of(tree: Tree, sandbox: Sandbox) -> Dependencies:
    """Like a compiler's depfile, the answer is kept until one of the files in it changes."""
    samples = _samples(tree)
    memo, key = Memo("dependencies", probe_digest(), samples), _versions(tree, filter(is_loader, tree.paths))
    files, versions = json.loads(memo.get([key]).get(key, "[{}, null]"))
    if versions != _versions(tree, (path for paths in files.values() for path in paths)):
        with loader_of(tree, sandbox) as loader:
            files = {family.__name__: sorted({*_executed(loader, family, samples)}) for family in FAMILIES}
        if not loader.has_crashed:
            memo.put({key: json.dumps([files, _versions(tree, (path for paths in files.values() for path in paths))])})
    return {family: files[family.__name__] for family in FAMILIES}


def _samples(tree: Tree) -> list[TableName]:
    """One name for each kind of table and maker of GPUs."""
    names = filter(None, map(name_of, sorted(tree.paths, reverse=True)))
    kinds = {(each.family, each.dtype, each.kind, built_in().device_for(each.device).platform): each for each in names}
    return list(kinds.values())


def _executed(loader: Loader, family: type[TableName], samples: list[TableName]) -> Iterator[str]:
    for name in sorted((each for each in samples if isinstance(each, family)), key=lambda each: each.device):
        device = loader.gpus.device_for(name.device)
        with suppress(LoaderFailed, CannotRun):  # what ran before a failure counts too
            loader.lookup(device, name)
            loader.defaults(device, workload := name.workload_to_compile(), workload.usual_batches)
    with suppress(LoaderFailed):
        yield from loader.imported_files()


def _versions(tree: Tree, paths: Iterable[str]) -> str:
    return repr([(path, path in tree.paths and tree.digest(path)) for path in sorted({*paths})])
