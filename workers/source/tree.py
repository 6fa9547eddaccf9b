"""One version of vLLM's source, read file by file."""

import hashlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workers.report import CannotCheck
from workers.wording import code

# No check reads anything else, and a working copy may hold gigabytes beside these.
ROOTS = ("CMakeLists.txt", "Dockerfile", ".buildkite", "cmake", "csrc", "docker", "requirements", "vllm")
MAX_FILE_BYTES = 2 * 1024**2
MAX_EXPORT_BYTES = 256 * 1024**2


class Tree(ABC):
    """Symbolic links are listed, and never followed."""

    def __init__(self, label: str) -> None:
        self.label = label

    @property
    @abstractmethod
    def paths(self) -> frozenset[str]: ...

    @abstractmethod
    def is_link(self, path: str) -> bool: ...

    @abstractmethod
    def digest(self, path: str) -> str:
        """Git's id for the file's content."""

    @abstractmethod
    def sizes(self, paths: Sequence[str]) -> list[int]: ...

    @abstractmethod
    def contents(self, paths: Sequence[str]) -> list[bytes]: ...

    def text(self, path: str) -> str | None:
        if path not in self.paths or self.is_link(path):
            return None
        if self.sizes([path])[0] > MAX_FILE_BYTES:
            raise CannotCheck(f"{code(path)} is over the limit of {MAX_FILE_BYTES // 1024**2} MiB.")
        return self.contents([path])[0].decode("utf-8-sig", errors="replace")

    @contextmanager
    def exported(self, wanted: Callable[[str], bool]) -> Iterator[Path]:
        """A temporary folder with copies of the wanted files, less links and files over the limit."""
        paths = [path for path in self.paths if wanted(path) and not self.is_link(path)]
        sizes = {path: size for path, size in zip(paths, self.sizes(paths), strict=True) if size <= MAX_FILE_BYTES}
        if sum(sizes.values()) > MAX_EXPORT_BYTES:
            raise CannotCheck(f"The files to check are over the limit of {MAX_EXPORT_BYTES // 1024**2} MiB.")
        with tempfile.TemporaryDirectory(prefix="kernelwatch-") as name:
            folder = Path(name).resolve()
            for path, content in zip(sizes, self.contents(list(sizes)), strict=True):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
            yield folder


class FolderTree(Tree):
    def __init__(self, folder: Path, label: str | None = None) -> None:
        super().__init__(label or str(folder))
        self.folder = folder

    @cached_property
    def paths(self) -> frozenset[str]:
        found, unseen = set(), [root for root in ROOTS if (self.folder / root).exists()]
        while unseen:
            path = unseen.pop()
            if (self.folder / path).is_file() or self.is_link(path):
                found.add(path)
            elif (self.folder / path).is_dir() and not path.endswith("__pycache__"):
                unseen += [f"{path}/{child.name}" for child in (self.folder / path).iterdir()]
        return frozenset(found)

    def is_link(self, path: str) -> bool:
        return (self.folder / path).is_symlink()

    def digest(self, path: str) -> str:
        file = self.folder / path
        content = bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()

    def sizes(self, paths: Sequence[str]) -> list[int]:
        return [(self.folder / path).lstat().st_size for path in paths]

    def contents(self, paths: Sequence[str]) -> list[bytes]:
        return [(self.folder / path).read_bytes() for path in paths]


@dataclass(frozen=True)
class Change:
    base: Tree
    head: Tree
    conflict: bool = False

    def paths(self, concerned: Callable[[str], bool]) -> list[str]:
        """The added, edited and deleted files among those concerned."""
        both = self.base.paths & self.head.paths
        return sorted(
            path
            for path in filter(concerned, self.base.paths | self.head.paths)
            if path not in both or self.base.digest(path) != self.head.digest(path)
        )
