"""The versions that a commit pins."""

import re

from workers.repo.tree import Tree

# torch pins Triton, so only the lock files of vLLM's tests spell its version out.
LOCK_FILES = ("requirements/test/cuda.txt", "requirements/test.txt", "requirements-test.txt")


def pinned_triton(tree: Tree) -> str | None:
    for path in LOCK_FILES:
        if found := re.search(r"^triton==(\d+(?:\.\d+)+)", tree.text(path) or "", re.MULTILINE):
            return found[1]
    return None


def pinned_torch(tree: Tree) -> str | None:
    found = re.search(r"^torch\s*==\s*([\d.]+)", tree.text("requirements/cuda.txt") or "", re.MULTILINE)
    return found[1] if found else None


def pinned_helion(tree: Tree) -> str | None:
    found = re.search(r"\bhelion==(\d+(?:\.\d+)+)", tree.text("setup.py") or "")
    return found[1] if found else None
