import base64
from pathlib import Path

from workers.runtime import tritons
from workers.runtime.tritons import own_triton, triton_probe


def test_a_package_that_was_installed_without_bytecode_is_compiled_only_once(tmp_path, monkeypatch, any_sandbox):
    def sources_compiled():
        with triton_probe(any_sandbox, "compiler", None, own_triton()) as probe:
            return probe.ask("compiled", list[str])

    installed = tritons.package_folders()
    (site := tmp_path / "site").mkdir()
    (module := site / "base64.py").write_text(Path(base64.__file__).read_text())
    monkeypatch.setenv("KERNELWATCH_BYTECODE", str(tmp_path / "bytecode"))
    monkeypatch.setattr(tritons, "package_folders", lambda: [site, *installed])
    assert str(module) in sources_compiled()
    assert str(module) not in sources_compiled()
