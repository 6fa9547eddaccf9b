"""Where tuned settings go: into a table of Python data, into the launcher, or only into the report."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress

from config_tables.families.table import Config
from config_tables.hardware.gpus import Device
from workers.core.wording import code
from workers.measure.replay.session import ReplaySession
from workers.repo.source.graph import Graph
from workers.repo.source.modules import Definition
from workers.tuning.kernels import data, space
from workers.tuning.kernels.cases import Case
from workers.tuning.kernels.launcher import TILE, Launcher
from workers.tuning.kernels.patching import Branch, Patcher, flag_of
from workers.tuning.kernels.ranges import Range, Ratios, best_for, best_ranges


class Target(ABC):
    path: str
    line: int

    def __init__(self, kernel: Definition, graph: Graph, device: Device, cases: Sequence[Case]) -> None:
        self.kernel, self.graph, self.device, self.cases = kernel, graph, device, cases
        self.kernel_code = "\n".join(each.code for each in graph.inlined(kernel))

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The settings that can be varied."""

    @property
    def present(self) -> dict[str, set[int]]:
        return space.present(self.cases, self.names)

    def prepare(self, session: ReplaySession) -> None:
        session.set_up("tune", kernel=self.kernel.id, tiles=[])

    @abstractmethod
    def divide(self, ratios: Ratios) -> list[Range]: ...

    @abstractmethod
    def when(self, chosen: Range) -> str:
        """The calls that get this range's config."""

    @abstractmethod
    def patched(self, ranges: Sequence[Range]) -> str | None:
        """The new text of the file. None where no safe edit can be written."""

    def try_out(self, text: str, session: ReplaySession) -> bool:
        """Says whether the session now runs the new text."""
        return False

    def launched(self, ranges: Sequence[Range]) -> list[list[dict[str, int]]]:
        """By case, the settings that reach its kernels when these ranges are tried."""
        configs = {index: self.changes(each) for each in ranges for index in each.cases}
        return [case.session.settings(case.name, configs.get(index, {})) for index, case in enumerate(self.cases)]

    def changes(self, chosen: Range) -> Config:
        """Without the settings that all its cases have already."""
        present = [self.cases[index].present(self.names) for index in chosen.cases]
        return {name: value for name, value in chosen.config.items() if any(each[name] != value for each in present)}


def target_for(kernel: Definition, graph: Graph, device: Device, cases: Sequence[Case]) -> Target:
    entries = {case: entry for case in cases if (entry := data.entry_of(case.launch, graph, device))}
    if own := {case: entry for case, entry in entries.items() if entry.path == next(iter(entries.values())).path}:
        return InData(kernel, graph, device, own)
    return InLauncher(kernel, graph, device, cases)


class InData(Target):
    def __init__(self, kernel: Definition, graph: Graph, device: Device, entries: dict[Case, data.Entry]) -> None:
        super().__init__(kernel, graph, device, list(entries))
        self._entries = list(entries.values())
        self.path, self.line = self._entries[0].path, self._entries[0].line

    @property
    def names(self) -> list[str]:
        """A tile is given to the launch, so the grid must be a function of it."""
        follows = all(case.launch.grid_follows_settings for case in self.cases)
        shared = [name for name, _ in self._entries[0].edits if all(name in dict(each.edits) for each in self._entries)]
        return [name for name in shared if name in ("num_warps", "num_stages") or (follows and TILE.search(name))]

    def divide(self, ratios: Ratios) -> list[Range]:
        groups = ([n for n, own in enumerate(self._entries) if own == entry] for entry in dict.fromkeys(self._entries))
        return [Range(cases, config) for cases in groups if (config := best_for(cases, ratios)[1])]

    def when(self, chosen: Range) -> str:
        entry = self._entries[chosen.cases[0]]
        return f"The entry on line {entry.line}, under {code(entry.key, 60)}"

    def patched(self, ranges: Sequence[Range]) -> str:
        return data.patched(self.graph.texts[self.path], {self._entries[each.cases[0]]: each.config for each in ranges})


class InLauncher(Target):
    def __init__(self, kernel: Definition, graph: Graph, device: Device, cases: Sequence[Case]) -> None:
        super().__init__(kernel, graph, device, cases)
        self._id, self._launcher = cases[0].call.launcher, None
        path, _, name = self._id.partition("::")
        with suppress(LookupError):
            self._launcher = Launcher(graph.texts[path], name, kernel, self.kernel_code)
        self._knobs = space.knobs_of(kernel, self._launcher, cases, self.kernel_code)
        user = next(iter(graph.launchers(kernel)), kernel)
        self.path, self.line = (path, self._launcher.site.lineno) if self._launcher else (user.path, user.line)
        names = self._launcher.required_parameters if self._launcher else cases[0].call.tensors
        shaped = (name for name in names if all(name in e.call.tensors and e.call.tensors[name].shape for e in cases))
        self._tensor = next(shaped, None)
        """The argument by whose size the calls are told apart."""

    @property
    def names(self) -> list[str]:
        return list(self._knobs)

    def prepare(self, session: ReplaySession) -> None:
        tiles = [name for name, knob in self._knobs.items() if knob.is_written and not name.startswith("num_")]
        session.set_up("tune", kernel=self.kernel.id, tiles=tiles)
        if tiles:
            session.set_up("edit", launcher=self._id, source=self._patcher.for_trials(tiles), variables={})

    def divide(self, ratios: Ratios) -> list[Range]:
        sizes = [case.call.tensors[self._tensor].shape[0] if self._tensor else 1 for case in self.cases]
        return best_ranges(sizes, ratios)

    def when(self, chosen: Range) -> str:
        conditions = " and ".join(self._conditions(chosen))
        return f"Calls with {code(conditions)}" if conditions else "Every call"

    def patched(self, ranges: Sequence[Range]) -> str | None:
        branches = [Branch(list(self._conditions(each)), self.changes(each)) for each in ranges]
        return self._patcher.patched(branches, self.device, self.kernel.name) if self._launcher else None

    def try_out(self, text: str, session: ReplaySession) -> bool:
        session.set_up("edit", launcher=self._id, source=text, variables={flag_of(self.device): True})
        return True

    @property
    def _patcher(self) -> Patcher:
        assert self._launcher
        return Patcher(self._launcher, self._knobs, self.present)

    def _conditions(self, chosen: Range) -> Iterator[str]:
        if not (name := self._tensor):
            return
        if chosen.low or chosen.high:
            size = f"{name}.shape[0]"
            below = f"{chosen.low} <= {size}" if chosen.low else size
            yield f"{below} < {chosen.high}" if chosen.high else f"{size} >= {chosen.low}"
        if "dot(" in self.kernel_code:  # with wider rows or elements than were measured, the tiles may not fit
            tensors = [self.cases[index].call.tensors[name] for index in chosen.cases]
            yield f"{name}.shape[-1] <= {max(each.shape[-1] for each in tensors)}"
            yield f"{name}.element_size() <= {max(each.element_bytes for each in tensors)}"
