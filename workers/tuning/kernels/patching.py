"""Writes tuned settings into a launcher, so that only one GPU gets them."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from config_tables.families.table import Config
from config_tables.hardware.gpus import Device, short_name
from workers.tuning.kernels.edits import INDENT, Edit, Node, applied, before, before_line, formatted_like, replacing
from workers.tuning.kernels.launcher import Knob, Launcher

PLATFORMS, PLATFORM = "vllm.platforms", "current_platform"
TRIAL = "_TRIAL"
"""The probe keeps the tiles that it is trying in this global."""


@dataclass(frozen=True)
class Branch:
    conditions: Sequence[str]
    config: Config


@dataclass(frozen=True)
class Patcher:
    launcher: Launcher
    knobs: Mapping[str, Knob]
    present: Mapping[str, Collection[int]]
    """The values that each setting has in the recorded calls."""

    def for_trials(self, tiles: Collection[str]) -> str:
        """The file, with a launcher that takes these tiles from the probe."""
        return applied(self.launcher.text, self._lookups(TRIAL, tiles))

    def patched(self, branches: Sequence[Branch], device: Device, kernel: str) -> str:
        names = [name for name in self.knobs if any(name in each.config for each in branches)]
        written, extra = ([name for name in names if self.knobs[name].is_written is each] for each in (True, False))
        variables = {self._unused(name): own for name, own in (("tuned", written), ("tuned_kwargs", extra)) if own}
        function, text = self.launcher.function, self.launcher.text
        first = function.body[ast.get_docstring(function) is not None]
        lines = [f"# Settings for {kernel}, tuned on {short_name(device.key)}."]
        lines += [f"{variable}: dict[str, int] = {{}}" for variable in variables]
        for number, branch in enumerate(branches):
            lines.append(f"{'elif' if number else 'if'} {' and '.join([flag_of(device), *branch.conditions])}:")
            for variable, own in variables.items():
                if settings := {name: branch.config[name] for name in own if name in branch.config}:
                    lines.append(f"{INDENT}{variable} = {json.dumps(settings)}")
        edits = [*self._flag(device), before(first, [*lines, ""], text), *self._lookups(self._unused("tuned"), written)]
        edited = applied(text, edits)
        return formatted_like(text, self._with_keywords(edited, self._unused("tuned_kwargs")) if extra else edited)

    def _lookups(self, variable: str, names: Collection[str]) -> Iterator[Edit]:
        text = self.launcher.text
        for name in names:
            lookup = f"{variable}.get({json.dumps(name)}, {{}})".format
            for node in self.knobs[name].expressions:
                yield replacing(node, lookup(ast.get_source_segment(text, node)))
            for each in self.knobs[name].variables:
                lines, values = [f"{each.name} = {lookup(each.name)}"], tuple(sorted(self.present[name]))
                test = f"if {each.name} in {values}:" if values[1:] else f"if {each.name} == {values[0]}:"
                yield before(each.first_use, lines if each.is_literal else [test, INDENT + lines[0]], text)

    def _with_keywords(self, text: str, variable: str) -> str:
        """The launch gets them as `**`. They win over any that it already gets that way."""
        site = self.launcher.reread(text).site
        if unpacked := [each.value for each in site.keywords if each.arg is None]:
            merged = f"({ast.get_source_segment(text, unpacked[-1])} | {variable})"
            return applied(text, [replacing(unpacked[-1], merged)])
        lines, parts = text.split("\n"), list[Node]([*site.args, *site.keywords])
        if all(lines[each.lineno - 1][: each.col_offset].isspace() for each in parts) and parts[1:]:
            return applied(text, [before_line(site.end_lineno or 0, [f"**{variable},"], parts[-1].col_offset)])
        callee, *items = (ast.get_source_segment(text, each) or "" for each in (site.func, *parts))
        return applied(text, [replacing(site, f"{callee}({', '.join(items)}, **{variable})")])

    def _flag(self, device: Device) -> Iterator[Edit]:
        """It is set once, because asking the driver for a name takes longer than a launch."""
        if re.search(rf"^{flag_of(device)} =", self.launcher.text, re.MULTILINE):
            return
        imports = [each for each in self._preamble if isinstance(each, ast.Import | ast.ImportFrom)]
        end = max((each.end_lineno or 0 for each in imports), default=0) + 1
        if not any(alias.name == PLATFORM for each in imports for alias in each.names):
            modules = {each.lineno: each.module or "" for each in imports if isinstance(each, ast.ImportFrom)}
            later = [line for line, module in modules.items() if module.startswith("vllm") and module > PLATFORMS]
            earlier = [each.end_lineno or 0 for each in imports if modules.get(each.lineno, "").startswith("vllm")]
            line = later[0] if later else earlier[-1] + 1 if earlier else end
            yield before_line(line, [*[""] * (not earlier), f"from {PLATFORMS} import {PLATFORM}"])
        is_named = f"{PLATFORM}.get_device_name() == {json.dumps(device.name)}"
        yield before_line(end, ["", f"{flag_of(device)} = {PLATFORM}.is_cuda() and {is_named}"])

    @property
    def _preamble(self) -> Iterator[ast.stmt]:
        return takewhile(lambda each: not isinstance(each, ast.ClassDef | ast.FunctionDef), self.launcher.module.body)

    def _unused(self, name: str) -> str:
        """A launcher may have been tuned before."""
        words = {node.id for node in ast.walk(self.launcher.function) if isinstance(node, ast.Name)}
        return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(words) + 3))) if each not in words)


def flag_of(device: Device) -> str:
    return "_IS_" + re.sub(r"\W+", "_", short_name(device.key)).upper()
