"""Installing, on a project of our own that has vLLM's layout and is small enough to build in seconds."""

import io
import json
import platform
import sys
import venv
import zipfile

import pytest
from flask import Flask, abort

from bot.demo import stack
from bot.demo.repository import HostedRepository
from bot.service.processes import free_port
from bot.web.server import serving
from tests.support import INTERPRETER, Edited, needs
from workers.core.errors import CannotCheck
from workers.core.progress import quietly
from workers.repo.git import Repository
from workers.repo.tree import Change, FolderTree
from workers.runtime.context import RunContext
from workers.runtime.install import environments, sides, triton_kernels
from workers.runtime.install.environments import Environment
from workers.runtime.install.programs import Failed, run_inside
from workers.runtime.sandbox import Access
from workers.runtime.toolchain import local_compilers

SOURCE = {"vllm/__init__.py": "SIDE = 'base'\n", "vllm/gone.py": "", "csrc/op.c": "int op() { return 1; }\n"}
CMAKE = """cmake_minimum_required(VERSION 3.26)
project(vllm C)
include(FetchContent)
FetchContent_Declare(header
  GIT_REPOSITORY {url}
  GIT_TAG {tag})
FetchContent_MakeAvailable(header)
add_library(op MODULE csrc/op.c)
target_include_directories(op PRIVATE ${{header_SOURCE_DIR}}/csrc)
install(TARGETS op DESTINATION vllm)
install(FILES $ENV{{TRITON_KERNELS_SRC_DIR}}/two.h DESTINATION vllm)
"""
TRITON_KERNELS = "FetchContent_Declare(triton_kernels GIT_REPOSITORY {url} GIT_TAG {tag} SOURCE_SUBDIR csrc)"


@pytest.fixture(autouse=True)
def _bare_environment(monkeypatch, tmp_path):
    bare = Environment(python=sys.executable, folders=[], torch="2")
    monkeypatch.setattr(sides, "environment_for", lambda *_: bare)
    for shelf in ("WHEELS", "BUILDS", "MIRRORS", "ENVIRONMENTS", "TRITON_KERNELS"):
        monkeypatch.setenv(f"KERNELWATCH_{shelf}", str(tmp_path / shelf))


def history(folder, *commits):
    """The change that the last commit makes, and every commit's id."""
    hosted = HostedRepository("vllm", folder)
    hosted.seed(Edited(FolderTree(folder / "nothing"), commits[0]))
    for files in commits[1:]:
        hosted.write("refs/heads/main", files)
    ids = Repository(folder).output("rev-list", "--reverse", "main").split()
    return Repository(folder).change(*ids[-2:]), ids


def said(side, context, expression):
    script = f"import ctypes, importlib.metadata, os, vllm; here = vllm.__path__[0]; print({expression})"
    with context.sandbox.start([sys.executable, "-c", script], side.access(context, ())) as child:
        return "".join(child.finish(60)).strip()


@pytest.fixture
def index():
    """vLLM's index of wheels, with one for each commit that is put in `index.commits`."""
    app, wheel, port = Flask(__name__), io.BytesIO(), free_port()
    app.commits, app.setup = [], {"setup.py": f'url = f"http://127.0.0.1:{port}/{{commit}}/vllm/"\n'}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in ("_C.so", "__init__.py", "gone.py", "stale.py", "vllm_flash_attn/interface.py"):
            archive.writestr(f"vllm/{name}", "")
        archive.writestr("vllm-1.2.dev3.dist-info/METADATA", "")
    entry = {"package_name": "vllm", "version": "1.2.dev3", "platform_tag": platform.machine(), "path": "../../w.whl"}
    app.get("/w.whl", endpoint="wheel")(wheel.getvalue)
    app.get("/<commit>/vllm/metadata.json")(lambda commit: json.dumps([entry]) if commit in app.commits else abort(404))
    with serving(app, port):
        yield app


def test_a_change_to_python_is_laid_over_the_newest_wheel_with_the_same_compiled_code(tmp_path, index, context):
    head = {"vllm/__init__.py": "SIDE = 'head'\n", "vllm/gone.py": None}
    change, ids = history(tmp_path / "git", SOURCE | index.setup, {"vllm/newer.py": ""}, head)
    index.commits.append(ids[0])
    with sides.installed(change, context) as (_, new):
        answer = said(new, context, "vllm.SIDE, importlib.metadata.version('vllm'), *sorted(os.listdir(here))")
    assert answer == "head 1.2.dev3 _C.so __init__.py __pycache__ newer.py vllm_flash_attn"


def test_a_wheel_from_before_a_change_to_compiled_code_is_not_taken(tmp_path, index, context):
    change, ids = history(tmp_path / "git", SOURCE | index.setup, {"csrc/op.c": ""}, {"vllm/newer.py": ""})
    index.commits.append(ids[0])
    with pytest.raises(CannotCheck, match="must be built"), sides.installed(change, context):
        pass


@pytest.mark.parametrize(("pinned", "is_compiled"), [("2.0", True), ("3.0", False)])
def test_a_wheel_is_preferred_to_no_compiled_code_if_torch_fits(tmp_path, index, sandbox, pinned, is_compiled):
    files = SOURCE | index.setup | {"requirements/cuda.txt": f"torch=={pinned}"}
    change, ids = history(tmp_path / "git", files, {"vllm/newer.py": ""})
    index.commits.append(ids[0])
    with sides.installed(change, RunContext(sandbox, INTERPRETER), needs_compiled=False) as both:
        assert [side.is_compiled for side in both] == [is_compiled] * 2


def test_a_change_to_compiled_code_is_built_once_with_its_dependency_and_no_network(tmp_path, sandbox):
    needs("nvcc", None if local_compilers() else "it is not installed")
    steps = []
    context = RunContext(sandbox, INTERPRETER, lambda step, *_: steps.append(step))
    with stack.fake_github(tmp_path) as hub:
        header = hub.host("demo/header", Edited(FolderTree(tmp_path / "nothing"), {"csrc/two.h": "#define TWO 2\n"}))
        place = {"url": hub.json.repository(header.name)["clone_url"], "tag": Repository(header.folder).commit("main")}
        cmake = {"CMakeLists.txt": CMAKE.format(**place), triton_kernels.FILE: TRITON_KERNELS.format(**place)}
        head = {"csrc/op.c": '#include "two.h"\nint op() { return TWO; }\n'}
        change, _ = history(tmp_path / "git", SOURCE | cmake, head)
        for _ in range(2):
            with sides.installed(change, context) as both:
                assert [said(side, context, "ctypes.CDLL(here + '/libop.so').op()") for side in both] == ["1", "2"]
        with sides.installed(Change(change.base, change.base), context, needs_compiled=False) as (side, _):
            assert said(side, context, "*sorted(os.listdir(here))").endswith("libop.so two.h")
    assert sum(step.startswith("Building") for step in steps) == 2


@pytest.mark.parametrize("line", ["evil @ http://127.0.0.1:9/evil.whl", "./evil", "evil.whl", "-r ../../elsewhere.txt"])
def test_requirements_name_only_packages_of_an_index(tmp_path, line):
    tree = Edited(FolderTree(tmp_path), {"requirements/cuda.txt": line})
    with pytest.raises(CannotCheck, match=r"only packages on an index|to install from"):
        environments.environment_for(tree, quietly)


def test_an_environment_takes_only_wheels_from_the_operators_own_index_and_is_reused(tmp_path, monkeypatch):
    files = {
        "requirements/cuda.txt": "-r common.txt\r\n--extra-index-url http://127.0.0.1:9\r\ntorch == 2.0  # pinned\r\n",
        "requirements/common.txt": "numpy\n",
    }
    installs, run = [], environments.run_outside
    monkeypatch.setattr(
        environments,
        "run_outside",
        lambda words, *rest: installs.append(words) if "pip" in words else run(words, *rest),
    )
    first, second = (environments.environment_for(Edited(FolderTree(tmp_path), files), quietly) for _ in range(2))
    [words] = installs
    assert first == second
    assert {"--only-binary=:all:", "numpy", "torch==2.0"} <= set(words)
    assert "127.0.0.1" not in str(words)


def test_a_named_environment_must_hold_torch(monkeypatch, tmp_path):
    venv.create(tmp_path)
    monkeypatch.setenv(environments.NAMED, str(tmp_path))
    with pytest.raises(CannotCheck, match="torch is not installed"):
        environments.named_environment()


def test_a_build_for_the_cpu_gives_no_figures_in_a_gpus_name(monkeypatch, sandbox):
    named = Environment(python=sys.executable, folders=[], torch="2", vllm="/nowhere", vllm_version="1+cpu")
    monkeypatch.setattr(sides, "named_environment", lambda: named)
    with (
        pytest.raises(CannotCheck, match="cannot use the GPU"),
        sides.installed(Change(None, None), RunContext(sandbox, INTERPRETER)),
    ):
        pass


def test_a_failure_is_told_by_its_first_cause(sandbox):
    script = (
        "print('WARNING ImportError: optional'); print('(core) ValueError: too long'); raise RuntimeError('see above')"
    )
    with pytest.raises(Failed, match=r"^`ValueError: too long`$"):
        run_inside(sandbox, [sys.executable, "-u", "-c", script], Access(), 60)
