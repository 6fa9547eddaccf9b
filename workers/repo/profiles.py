"""The profiles in a tree or a folder, and the GPUs that they add."""

from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from config_tables.hardware.gpus import Catalogue, Gpu, device_key, gpu_resembling
from config_tables.profiles.document import MAX_PROFILE_BYTES, Entry, Place, ProfileError, check_size
from config_tables.profiles.hardware import gpu_of
from config_tables.profiles.profile import SUFFIX, Profile, document_of, is_profile, load
from workers.core.wording import code, listed, tree_name
from workers.repo.tree import Change, Tree

MAX_PROFILES = 100


class Profiles:
    """The profiles of one tree. Each file is parsed once, however many extend it."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._parsed = tree, cache(self._parse)
        self.paths = sorted(filter(is_profile, tree.paths))

    def read(self, path: str) -> Profile:
        return load(path, self._document)

    def named(self, name: str) -> str:
        """Finds a profile by its path or file name. Raises ValueError."""
        wanted = f"/{name.removeprefix('./').removesuffix(SUFFIX)}{SUFFIX}"
        found = [path for path in self.paths if f"/{path}" == wanted]
        found = found or [path for path in self.paths if f"/{path}".lower().endswith(wanted.lower())]
        if len(found) > 1:
            raise ValueError(f"{code(name, 60)} matches {listed(map(code, found))}. Use the full path.")
        if not found:
            names = listed(code(PurePosixPath(path).stem) for path in self.paths)
            raise ValueError(
                f"There is no profile {code(name, 60)} in {tree_name(self._tree.label)}.{names and f' It has {names}.'}"
            )
        return found[0]

    @cached_property
    def gpus(self) -> dict[str, Gpu]:
        """By profile path. Parents come first, because a child usually changes only the settings."""
        paths = self.paths if len(self.paths) <= MAX_PROFILES else []  # the profiles check reports this
        ordered = sorted(map(self.read, paths), key=lambda profile: len(profile.files))
        return {profile.path: gpu for profile in ordered if (gpu := gpu_of(profile))}

    def _document(self, path: str) -> dict[str, Entry] | None:
        if isinstance(parsed := self._parsed(path), ProfileError):
            raise parsed.with_traceback(None)
        return parsed

    def _parse(self, path: str) -> dict[str, Entry] | ProfileError | None:
        if path not in self._tree.paths:
            return None
        if self._tree.is_link(path):
            return ProfileError(
                "The file is a symbolic link. Replace it with a profile that uses `extends`.", Place(path)
            )
        try:
            check_size(self._tree.sizes([path])[0], path)
            return document_of(self._tree.contents([path])[0], path)
        except ProfileError as error:
            return error


def gpus_of(tree: Tree) -> Catalogue:
    """For a tree that is trusted, such as the target branch."""
    return Catalogue(Profiles(tree).gpus.values())


def gpus_for_review(change: Change) -> Catalogue:
    """A pull request may add a GPU. It may not change a known one, or it could raise a limit to pass its review."""
    added = Profiles(change.head).gpus.values() if change.paths(is_profile) else ()
    unknown = [gpu for gpu in added if not any(gpu_resembling(device_key(name)) for name in gpu.devices)]
    return Catalogue([*Profiles(change.base).gpus.values(), *unknown])


def tree_around(file: Path) -> Path:
    """The git work tree that holds a file, else the current folder if that does, else the file's own folder."""
    folder = file.parent.resolve()
    work_trees = (each for each in (folder, *folder.parents) if (each / ".git").exists())
    return next(work_trees, Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)


def read_file(file: Path) -> Profile:
    """Paths in the result are relative to `tree_around(file)`."""
    root = tree_around(file)
    own = (file.parent.resolve() / file.name).relative_to(root).as_posix()

    def document(path: str) -> dict[str, Entry] | None:
        with suppress(OSError, RuntimeError):
            if path != own and not (root / path).resolve().is_relative_to(root):
                raise ProfileError(f"The file is a link that leads outside {code(root)}.", Place(path))
            if path == own or (root / path).is_file():
                with (root / path).open("rb") as stream:
                    return document_of(stream.read(MAX_PROFILE_BYTES + 1), path)
        return None

    return load(own, document, f"the tree {code(root)}")
