from pathlib import Path

import pytest

from bot.demo.repository import HostedRepository
from workers.core.errors import CannotCheck
from workers.repo.naming import open_change, open_tree
from workers.repo.tree import Change, FolderTree, Without

MAIN, TOPIC = "refs/heads/main", "refs/heads/topic"


def quiet(_):
    pass


@pytest.fixture
def repository(tmp_path):
    repository = HostedRepository("vllm", tmp_path / "repo")
    repository.write(MAIN, {"vllm/a.py": "a\n", "vllm/b.py": "b\n"})
    repository.write(TOPIC, {"vllm/a.py": "topic\n"}, parent="main")
    return repository


def test_the_head_is_merged_with_the_tip(repository):
    tip = repository.write(MAIN, {"vllm/b.py": "main\n"})
    change = open_change("main", "topic", repository.folder, quiet)
    assert (change.base.label, change.conflict, change.paths(bool)) == (tip[:7], False, ["vllm/a.py"])
    assert change.head.text("vllm/b.py") == "main\n"


def test_a_conflict_falls_back_on_the_merge_base(repository):
    repository.write(MAIN, {"vllm/a.py": "main\n"})
    change = open_change("main", "topic", repository.folder, quiet)
    assert (change.conflict, change.base.text("vllm/a.py"), change.head.text("vllm/a.py")) == (True, "a\n", "topic\n")


def test_a_folder_compares_with_a_revision(repository, tmp_path):
    (tmp_path / "copy/vllm").mkdir(parents=True)
    (tmp_path / "copy/vllm/a.py").write_text("a\n")
    assert open_change("main", str(tmp_path / "copy"), repository.folder, quiet).paths(bool) == ["vllm/b.py"]


def test_a_folders_files_are_read_once_and_only_where_they_matter(tmp_path, monkeypatch):
    for side in ("base", "head"):
        (tmp_path / side / "vllm").mkdir(parents=True)
        for name, text in {"same.py": "", "edited.py": side, "large.so": side}.items():
            (tmp_path / side / "vllm" / name).write_text(text)
    read, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda file: read.append(file.name) or read_bytes(file))
    base, head = FolderTree(tmp_path / "base"), FolderTree(tmp_path / "head")
    assert Change(Without(head, "vllm/same.py".__eq__), head).paths(bool) == ["vllm/same.py"]
    assert read == []
    for _ in range(2):
        assert Change(base, head).paths(lambda path: path.endswith(".py")) == ["vllm/edited.py"]
    assert sorted(read) == ["edited.py", "edited.py", "same.py", "same.py"]


def test_links_are_never_followed(tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    (tmp_path / "tree/vllm").mkdir(parents=True)
    (tmp_path / "tree/vllm/file.py").symlink_to(tmp_path / "secret")
    (tmp_path / "tree/vllm/folder").symlink_to(tmp_path)
    tree = FolderTree(tmp_path / "tree")
    assert tree.paths == {"vllm/file.py", "vllm/folder"}
    assert tree.text("vllm/file.py") is None
    with tree.exported(bool) as copy:
        assert not list(Path(copy).iterdir())


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("nowhere", "or a git revision"),
        ("--all", "or a git revision"),
        ("vllm==../x", "is not a version"),
        ("/usr", "root of"),
    ],
)
def test_an_invalid_tree_name_is_explained(repository, name, reason):
    with pytest.raises(CannotCheck, match=reason):
        open_tree(name, repository.folder, quiet)
