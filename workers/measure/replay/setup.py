"""Lays out trees so that their tests and their engine run with no compiled code, and starts sessions in them."""

import json
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from workers.measure.replay.session import ReplaySession
from workers.measure.session import gpu_access
from workers.repo.tree import Tree
from workers.runtime.context import RunContext
from workers.runtime.install import uncompiled
from workers.runtime.install.packages import packages_for
from workers.runtime.install.wheels import write_metadata
from workers.runtime.probing import Probe
from workers.runtime.sandbox import GIB
from workers.runtime.testing import ENVIRONMENT, exported, triton_for
from workers.runtime.tritons import package_folders

VARIABLES = {"VLLM_USE_V2_MODEL_RUNNER": "1", "VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_HOST_IP": "127.0.0.1"}
TEST_MODULES = ("tests.conftest",)
ENGINE_MODULES = ("vllm.v1.engine.llm_engine", "vllm.v1.worker.gpu_worker", "vllm.model_executor.models.qwen3")
"""A probe imports these while it waits."""


@dataclass(frozen=True)
class Wanted:
    """What a probe records, each as `path::name`."""

    kernels: Sequence[str] | None
    """None for all."""
    launchers: Sequence[str] = ()
    """Functions whose call is kept whole. Otherwise a call is that of the function which launches the kernel."""
    tables: Sequence[str] = ()
    """Files whose numbers are traced to the launch."""
    memory_share: float = 0.08
    """Of the GPU's, for one probe's copies. The originals take as much again, and four probes may share the GPU."""


class Workspace:
    """It holds the GPU and one cache of compiled kernels, which no later job reads."""

    def __init__(self, trusted: Tree, context: RunContext, running: ExitStack) -> None:
        assert context.gpu
        self._context, self._gpu, self._running = context, context.gpu, running
        self._packages = [packages_for(trusted, context.progress), *package_folders()]
        self.folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="kernelwatch-"))).resolve()
        """Every session can write here."""
        running.enter_context(self._gpu.held())

    def side(self, tree: Tree, guests: Mapping[str, str], wanted: Wanted) -> "Side":
        triton = triton_for(tree, self._context.progress)
        root = self._running.enter_context(exported(tree, guests))
        uncompiled.write_modules(tree, root / "vllm")
        write_metadata(root, uncompiled.UNCOMPILED.version)
        return Side(self, tree, root, guests, wanted, [*filter(None, [triton.folder]), *self._packages])

    def session(self, side: "Side", modules: Sequence[str]) -> ReplaySession:
        access = gpu_access(self._gpu, [side.root], side.packages, self.folder)
        variables = ENVIRONMENT | dict(uncompiled.VARIABLES) | (VARIABLES if modules == ENGINE_MODULES else {})
        variables |= self._context.gpu_variables
        access = replace(access, environment={**access.environment, **variables}, memory_bytes=64 * GIB)
        settings = {"modules": modules, "engine_settings": uncompiled.engine_settings(side.tree), **vars(side.wanted)}
        arguments = side.root, json.dumps(settings)
        session = ReplaySession(
            lambda: Probe(self._context.sandbox, "replay", arguments, access), self._gpu, side.root, side.guests
        )
        self._running.enter_context(closing(session))

        @self._running.push
        def keep_bytecode(error_type: object, *_: object) -> None:
            if not error_type:
                session.keep_bytecode([side.root], side.packages)

        return session


@dataclass(frozen=True)
class Side:
    workspace: Workspace
    tree: Tree
    root: Path
    guests: Collection[str]
    wanted: Wanted
    packages: Sequence[Path]

    def for_tests(self) -> ReplaySession:
        return self.workspace.session(self, TEST_MODULES)

    def for_engine(self) -> ReplaySession:
        return self.workspace.session(self, ENGINE_MODULES)


@contextmanager
def workspace(trusted: Tree, context: RunContext) -> Iterator[Workspace]:
    """`trusted` names the packages."""
    with ExitStack() as running:
        yield Workspace(trusted, context, running)
