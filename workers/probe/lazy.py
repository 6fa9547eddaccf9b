"""Imports a commit's Python one definition at a time.

Importing any part of vLLM the usual way needs its compiled extensions and dozens of packages. Here a module
starts empty, and a name is defined when it is first used, by running only the top-level statements that bind it.
Nothing is mocked on the way: a name is the commit's own, or one of the few supplied, or an error.
"""

import __future__

import ast
import builtins
import copy
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

NOT_SUPPLIED = object()
Supply = Callable[[str, str], object]
"""Given a module and a name: what to use in place of the commit's definition, or NOT_SUPPLIED."""
imported_files: set[Path] = set()
"""By any importer of this process."""


class LazyImporter(MetaPathFinder, Loader):
    def __init__(self, root: Path, package: str, supply: Supply) -> None:
        self._root, self._package, self._supply = root, package, supply

    def install(self) -> None:
        """Takes over from any earlier importer, whose modules may have cached answers for another device."""
        for name in [name for name in sys.modules if name.partition(".")[0] == self._package]:
            del sys.modules[name]
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if not isinstance(finder, LazyImporter))]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] != self._package:
            return None
        base = self._root.joinpath(*name.split("."))
        if base.is_dir() and ((base / "__init__.py").exists() or not base.with_suffix(".py").exists()):
            return spec_from_file_location(name, base / "__init__.py", loader=self, submodule_search_locations=[])
        if base.with_suffix(".py").exists():
            return spec_from_file_location(name, base.with_suffix(".py"), loader=self)
        raise ModuleNotFoundError(f"this commit has no module {name}", name=name)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        imported_files.add(Path(str(spec.origin)))
        return _LazyModule(spec.name, Path(str(spec.origin)), self._supply)

    def exec_module(self, module: ModuleType) -> None:
        """Nothing runs until a name is asked for."""


def run_statement(module: ModuleType, line: int) -> None:
    """Runs the top-level statement that begins at this line, whether or not anything needs it."""
    definer: _Definer = vars(module)["__builtins__"]
    definer.run(next(each for each in ast.parse(Path(str(module.__file__)).read_bytes()).body if each.lineno == line))


def forget(module: ModuleType, name: str) -> None:
    """The name is defined again when it is next used."""
    del vars(module)[name]
    vars(module)["__builtins__"].tried.discard(name)


class _LazyModule(ModuleType):
    def __init__(self, name: str, file: Path, supply: Supply) -> None:
        super().__init__(name)
        vars(self)["__builtins__"] = _Definer(self, file, supply)

    def __getattr__(self, name: str) -> Any:
        definer: _Definer = vars(self)["__builtins__"]
        if definer.define(name):
            return vars(self)[name]
        if not name.startswith("__") and definer.define("__getattr__"):
            # Left in the module, the commit's own fallback would be asked ahead of this method.
            definer.fallback = vars(self).pop("__getattr__")
        if definer.fallback and not name.startswith("__"):
            return definer.fallback(name)
        raise AttributeError(f"{self.__name__} has no {name} at this commit")


class _Definer(dict[str, Any]):
    """Serves as a module's builtins, which is where Python looks for a global that is not defined yet."""

    def __init__(self, module: ModuleType, file: Path, supply: Supply) -> None:
        self._module, self._file, self._supply = module, file, supply
        self.tried: set[str] = set()
        self.fallback: Callable[[str], Any] | None = None
        super().__init__(vars(builtins))

    def __missing__(self, name: str) -> Any:
        if not self.define(name):
            raise KeyError(name)
        return vars(self._module)[name]

    def define(self, name: str) -> bool:
        namespace = vars(self._module)
        is_special = name.startswith("__") and name not in ("__getattr__", "__all__")
        if name in namespace or name in self.tried or is_special:
            return name in namespace
        if (supplied := self._supply(self._module.__name__, name)) is not NOT_SUPPLIED:
            namespace[name] = supplied
            return True
        self.tried.add(name)
        try:
            for statement in _bindings(self._file).get(name, ()):
                self.run(statement)
        except Exception as error:
            self.tried.discard(name)
            if isinstance(error, AttributeError | KeyError):  # would be mistaken for "no such name"
                raise ImportError(f"defining {self._module.__name__}.{name}: {error}") from error
            raise
        return name in namespace

    def run(self, statement: ast.stmt) -> None:
        code, mentioned, needed_first = _compiled(statement, self._file)
        for name in needed_first:
            self.define(name)
        for name in mentioned & self.keys() & _bindings(self._file).keys():
            del self[name]  # the module hides this builtin
        exec(code, vars(self._module))


@cache
def _compiled(statement: ast.stmt, file: Path) -> tuple[CodeType, set[str], list[str]]:
    """A statement's code, the names in it, and those of them that must be defined before it runs."""
    is_kernel = _is_kernel(statement)
    # Annotations name half of vLLM, so they stay unevaluated; only Triton needs them.
    flags = 0 if is_kernel else __future__.annotations.compiler_flag
    code = compile(ast.Module([statement], []), file, "exec", flags, dont_inherit=True)
    mentioned = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    # Triton and dataclasses look straight into a module's dictionary.
    return code, mentioned, sorted(mentioned if is_kernel else mentioned & {"ClassVar", "InitVar"})


def _is_kernel(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return any(map(_is_kernel, [*statement.body, *statement.orelse]))
    return any("jit" in ast.unparse(decorator) for decorator in getattr(statement, "decorator_list", ()))


@cache
def _bindings(file: Path) -> dict[str, list[ast.stmt]]:
    """For each top-level name, the statements that bind or alter it, in order."""
    found: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in ast.parse(file.read_bytes(), file).body if file.exists() else ():
        for name, part in _parts(statement):
            found[name].append(part)
        name_altered = _altered(statement)
        if name_altered in found and not isinstance(found[name_altered][0], ast.Import | ast.ImportFrom):
            found[name_altered].append(statement)
    return dict(found)


def _parts(statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    """Each name that a statement binds, with the statement cut down to that name."""
    match statement:
        case ast.Import() | ast.ImportFrom():
            for alias in statement.names:
                single = copy.copy(statement)
                single.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], single
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield statement.name, statement
        case ast.If():
            branches = [
                [part for inner in body for part in _parts(inner)] for body in (statement.body, statement.orelse)
            ]
            for name in {name for branch in branches for name, _ in branch}:
                narrow = copy.copy(statement)
                narrow.body, narrow.orelse = (
                    [part for bound, part in branch if bound == name] or [ast.copy_location(ast.Pass(), statement)]
                    for branch in branches
                )
                yield name, narrow
        case ast.Try() | ast.With() | ast.For():
            inner = [node for node in ast.walk(statement) if isinstance(node, ast.stmt) and node is not statement]
            yield from ((name, statement) for name in {name for node in inner for name, _ in _parts(node)})
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                for node in ast.walk(target):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        yield node.id, statement


def _altered(statement: ast.stmt) -> str:
    """The `x` of `x.y = ...`, `x[y] = ...` or `x.y(...)`."""
    match statement:
        case (
            ast.Assign(targets=[ast.Attribute(value=ast.Name(id=name)) | ast.Subscript(value=ast.Name(id=name))])
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
        ):
            return name
    return ""
