"""The runner image's CUDA toolkit, installed by the Dockerfile's own command into another folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR

from tests.deploy.chart import ROOT

pytestmark = pytest.mark.slow
LIBRARIES = ("cudart", "cublas", "cublasLt", "curand", "nvrtc")
"""What FlashInfer links, and what torch's CMake files ask for."""
HEADERS = ("curand_kernel.h", "cublas_v2.h", "cublasLt.h", "nvrtc.h")


def test_it_has_what_flashinfer_and_cmake_look_for(tmp_path):
    dockerfile = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    version, command = re.search(r"^ARG CUDA=(.*)\nRUN (.*)", dockerfile, re.MULTILINE).groups()
    environment = os.environ | {"CUDA": version, "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    subprocess.run(["sh", "-ec", command.replace("/usr/local", str(tmp_path))], env=environment, check=True)

    home, source = tmp_path / "cuda", tmp_path / "kernel.cu"
    source.write_text("".join(f"#include <{name}>\n" for name in HEADERS))
    subprocess.run([home / "bin/nvcc", "-Xcompiler=-fPIC", "-c", source], cwd=tmp_path, check=True)
    link = ["c++", "-shared", "kernel.o", f"-L{home}/lib64", *(f"-l{name}" for name in LIBRARIES), "-o", "kernel.so"]
    subprocess.run(link, cwd=tmp_path, check=True)

    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.26)\nproject(check CXX CUDA)\nfind_package(CUDAToolkit REQUIRED)\n"
        f"add_library(op MODULE kernel.cu)\ntarget_link_libraries(op CUDA::{' CUDA::'.join(LIBRARIES)})\n"
    )
    cmake = [f"{CMAKE_BIN_DIR}/cmake", "-S.", "-Bbuild", f"-DCMAKE_CUDA_COMPILER={home}/bin/nvcc"]
    subprocess.run(cmake, cwd=tmp_path, check=True)
