"""A bare git repository that the stand-in hosts."""

from collections.abc import Mapping
from pathlib import Path

from workers.source.git import Repository
from workers.source.tree import Tree

Files = Mapping[str, str | bytes | None]
"""None deletes the file."""


class HostedRepository(Repository):
    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(folder)
        self.name = name
        folder.mkdir(parents=True)
        self.run("init", "--bare", "--quiet", "--initial-branch=main")
        self.run("config", "uploadpack.allowAnySHA1InWant", "true")

    def write(self, ref: str, files: Files, parent: str | None = None) -> str:
        """Commits the files on top of `parent`, or else of `ref`, and points `ref` at the result."""
        parent = self.commit(parent or ref)
        stream = [f"commit {ref}\ncommitter demo <demo@example.invalid> now\ndata 0\n".encode()]
        stream += [f"from {parent}\n".encode()] if parent else []
        for path, content in files.items():
            if content is None:
                stream.append(f"D {path}\n".encode())
            else:
                data = content.encode() if isinstance(content, str) else content
                stream += [f"M 644 inline {path}\ndata {len(data)}\n".encode(), data, b"\n"]
        self.run("fast-import", "--quiet", "--force", "--date-format=now", stdin=b"".join(stream))
        return self.output("rev-parse", ref)

    def seed(self, tree: Tree) -> None:
        paths = sorted(tree.paths)
        self.write("refs/heads/main", dict(zip(paths, tree.contents(paths), strict=True)))

    def changed_files(self, base: str, head: str) -> list[tuple[str, str, str]]:
        """Git's letter for each change, the old path and the new, since the merge base as on GitHub."""
        fields = iter(self.output("diff", "--name-status", "-M", "-z", f"{base}...{head}").split("\0"))
        changes = []
        for status in filter(None, fields):
            old = next(fields)
            changes.append((status[0], old, next(fields) if status[0] == "R" else old))
        return changes
