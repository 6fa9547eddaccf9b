"""The options that a tree's API server takes. They are read from its source: building its parser takes all of vLLM."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from config_tables.profiles.document import quoted
from config_tables.profiles.launch import EXTRA, SERVER, arguments, flag_for
from config_tables.profiles.problems import Problem
from config_tables.profiles.profile import Profile
from config_tables.spelling import nearest
from workers.core.errors import CannotCheck
from workers.core.wording import code, tree_name
from workers.repo.tree import Tree

ENGINE = "vllm/engine/arg_utils.py"
FRONTEND = r"vllm/entrypoints/\w+/cli_args\.py"
PARSER = "vllm/utils/argparse_utils.py"


@dataclass(frozen=True)
class Options:
    tree: Tree
    flags: frozenset[str]

    def accepts(self, flag: str) -> bool:
        """argparse also accepts an unambiguous prefix of a long option."""
        return flag in self.flags or (flag.startswith("--") and sum(each.startswith(flag) for each in self.flags) == 1)


def options_of(tree: Tree) -> Options:
    sources = [ENGINE, *(path for path in tree.paths if re.fullmatch(FRONTEND, path))]
    nodes = [node for path in sources for node in _nodes(tree, path)]
    fields = {name: kind for node in nodes for name, kind in _fields(node, "Args")}
    declared = [(flag, is_switch) for node in nodes for flag, is_switch in _declared(node, fields)]
    declared += [(flag_for(name), _is_bool(kind)) for node in nodes for name, kind in _fields(node, "FrontendArgs")]
    flags, switches = {flag for flag, _ in declared}, [flag for flag, is_switch in declared if is_switch]
    if not {"--model", "--port"} <= flags:
        raise CannotCheck(f"The `vllm` options were not checked: no list of them was found in {tree_name(tree.label)}.")
    opposites = {"--": "--no-"} | {old: new for node in _nodes(tree, PARSER) for old, new in _prefix_pairs(node)}
    flags |= {
        new + flag.removeprefix(old) for flag in switches for old, new in opposites.items() if flag.startswith(old)
    }
    return Options(tree, frozenset(flags))


def option_problems(profile: Profile, options: Options) -> Iterator[Problem]:
    """Warnings at most, since a platform's plugin may add options."""
    if f"{SERVER[-1].replace('.', '/')}.py" not in options.tree.paths and "vllm" in profile.root.children:
        yield Problem("option", f"This vLLM has no `{SERVER[-1]}`.", profile.root.children["vllm"].place, "warning")
    for argument in arguments(profile):
        for word in argument.words if argument.key == EXTRA else argument.words[:1]:
            flag = re.split("[=.]", word)[0].replace("_", "-")
            if re.match("--?[a-z]", flag) and not options.accepts(flag):
                cause = f"This vLLM has no option {quoted(flag)}, and will refuse to start."
                meant = nearest(flag, options.flags, 0.8)
                hint, identity = (
                    (f" Did you mean `{meant}`?", f"{cause} Its nearest is `{meant}`.") if meant else ("", "")
                )
                yield Problem("option", cause + hint, argument.place, "warning", identity)
    for key, entry in profile.values("vllm").items():
        if entry.value is False and (negation := f"--no-{flag_for(key)[2:]}") in options.flags:
            cause = f"`{key}: false` keeps vLLM's default. To turn it off, put `{negation}` in `{EXTRA}`."
            yield Problem("option", cause, entry.place, "note")


def _nodes(tree: Tree, path: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(tree.text(path) or "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise CannotCheck(f"The `vllm` options were not checked, because {code(path)} is not valid Python.") from None


def _fields(node: ast.AST, suffix: str) -> Iterator[tuple[str, str]]:
    """Each field of a `FrontendArgs` becomes an option."""
    if isinstance(node, ast.ClassDef) and node.name.endswith(suffix):
        for line in node.body:
            if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name):
                yield line.target.id, ast.unparse(line.annotation)


def _declared(node: ast.AST, fields: dict[str, str]) -> Iterator[tuple[str, bool]]:
    """Each flag of an `add_argument`, and whether it has a negation."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "add_argument":
        keywords = {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords}
        for flag in (each.value for each in node.args if isinstance(each, ast.Constant)):
            if isinstance(flag, str) and flag.startswith("-"):
                from_field = None in keywords and _is_bool(fields.get(flag[2:].replace("-", "_"), ""))
                yield flag, from_field or keywords.get("action", "").endswith("BooleanOptionalAction")


def _prefix_pairs(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Later releases give every `--enable-x` a `--disable-x`, from a table of prefixes."""
    if isinstance(node, ast.Dict):
        for pair in zip(node.keys, node.values, strict=True):
            old, new = (str(each.value) if isinstance(each, ast.Constant) else "" for each in pair)
            if re.fullmatch(r"--\w+- --\w+-", f"{old} {new}"):
                yield old, new


def _is_bool(annotation: str) -> bool:
    return re.search(r"\bbool\b", annotation) is not None
