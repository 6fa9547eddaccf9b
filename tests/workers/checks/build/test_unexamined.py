"""Changes that no check examines are named, on real releases."""

import re

import pytest

from bot.views.report import heading
from tests.support import FUSED_MOE, change, replaced
from workers.checks.build.pins import changed_pins, may_hold_pins
from workers.kind import Scope
from workers.registry import is_watched, kind_of, local_tasks, run_task
from workers.repo.releases import release

ATTENTION = "vllm/v1/attention/ops/triton_unified_attention.py"


def bumped(version, path, pattern):
    """With another digit after the first match."""
    text, count = re.subn(pattern, r"\g<0>1", release(version).text(path), count=1, flags=re.MULTILINE)
    assert count
    return change(version, {path: text})


@pytest.mark.parametrize(
    ("version", "path", "pattern", "name"),
    [
        ("0.35.0", "cmake/external_projects/deepgemm.cmake", r'_TAG "\w', "deepgemm"),
        ("0.35.0", "cmake/external_projects/flashmla.cmake", r"GIT_TAG \w", "flashmla"),
        ("0.35.0", "cmake/external_projects/vllm_flash_attn.cmake", r"github.com/", "vllm-flash-attn"),
        ("0.35.0", "CMakeLists.txt", r'CUTLASS_REVISION "v', "cutlass"),
        ("0.35.0", "requirements/cuda.txt", r"^flashinfer-python==", "flashinfer-python"),
        ("0.35.0", "requirements/cuda.txt", r"^nvidia-cutlass-dsl\S*==", "nvidia-cutlass-dsl"),
        ("0.35.0", "requirements/test/cuda.txt", r"^triton==", "triton"),
        ("0.35.0", "docker/Dockerfile.rocm_base", r'^ARG AITER_BRANCH="', "aiter"),
        ("0.9.1", "requirements/test.txt", r"^triton==", "triton"),
        ("0.9.1", "requirements/cuda.txt", r"^torch==", "torch"),
    ],
)
def test_a_changed_pin_is_found(version, path, pattern, name):
    assert changed_pins(bumped(version, path, pattern)) == {name: path}


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("requirements/test/cuda.txt", r"^pytest=="),
        ("requirements/cuda.txt", r"^# >="),
        ("CMakeLists.txt", r"# .*GIT_TAG "),
        ("docker/Dockerfile", r"^ARG UBUNTU_VERSION="),
    ],
)
def test_comments_and_other_versions_are_no_pins(path, pattern):
    assert not changed_pins(bumped("0.35.0", path, pattern))


def test_a_pin_in_an_install_script():
    files = [{"tools/install_deepgemm.sh": f'DEEPGEMM_GIT_REF="{ref}"\r\n'} for ref in ("abc", "def")]
    assert list(changed_pins(change("0.9.1", *files))) == ["deepgemm"]


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"csrc/new.cu": "#error\n"}, "· not checked: `new.cu`"),
        ({"csrc/rocm/new.cuh": "#error\n"}, "· not checked: `new.cuh`"),
        ((ATTENTION, "tl.exp", "tl.expp"), ""),
        ({"vllm/tiled.py": "@helion.kernel\ndef add(x): ...\n"}, "· not checked: `tiled.py`"),
        (("requirements/test/cuda.txt", "\ntriton==", "\ntriton==1"), "· not checked: the pin of `triton`"),
        ((FUSED_MOE, "import torch\n", "import torch  # the tables check has this file\n"), ""),
        (("setup.py", "=ext_modules", "=ext_moduls"), "· not checked: `setup.py`"),
        (("docker/Dockerfile", "COPY cmake ", "COPY cmak "), "· not checked: `Dockerfile`"),
        ({"vllm/plain.py": "x = 1\n"}, ""),
    ],
)
def test_the_heading_names_them(context, files, named):
    edit = change("0.35.0", files if isinstance(files, dict) else replaced("0.35.0", *files))
    tasks = [task for task in local_tasks(Scope(edit.paths(is_watched))) if kind_of(task).check == "build"]
    headings = [heading(run_task(task, edit, context)).text.partition("· `edited`")[0].strip() for task in tasks]
    assert "".join(headings) == named


def test_a_release_is_read_with_its_install_scripts():
    assert any(path.startswith("tools/") for path in filter(may_hold_pins, release("0.35.0").paths))
