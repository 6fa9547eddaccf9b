import json

import pytest

from tests.support import kernelwatch


def archs(*words):
    return kernelwatch("archs", "vllm==0.35.0", *words, COLUMNS="80")


def test_the_matrix_fits_80_columns_with_whole_names():
    lines = archs().stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) < 80
    marks = next(line.split()[2:] for line in lines if line.startswith("nvfp4_scaled_mm_sm120_kernels.cu"))
    assert marks == [*"·······✓✓"]


def test_a_long_list_of_targets_is_split():
    targets = "906 908 90a 942 950 1030 1100 1101 1102 1103 1150 1151 1152 1200 1201"
    lines = archs("--archs", " ".join(f"gfx{target}" for target in targets.split())).stdout.splitlines()
    headings = [line.partition("gfx")[2].split() for line in lines if line.startswith("Source files")]
    assert [*headings[0], *headings[1]] == targets.split()


@pytest.mark.parametrize(
    ("words", "said", "unsaid"),
    [
        (
            ["RTX 4090"],
            ["RTX 4090 (sm_89)", "runs on this GPU. This holds for the CUDA 13.2 wheel", "Not built for it:"],
            ["PTX only", "ROCm", "does not"],
        ),
        (
            ["Jetson Orin"],
            ["runs on this GPU. This holds for the CUDA 13.2 Arm wheel", "PTX only: ops.cu"],
            ["CUDA 13.2 wheel"],
        ),
        (["V100"], ["not run on this GPU. This holds for the CUDA 13.2 wheel", "--archs 7.0"], ["vLLM runs"]),
        (["RX 7600"], ["not run on this GPU. This holds for the ROCm image", "--archs gfx1102"], ["vLLM runs"]),
        (["RX 7600", "--archs", "gfx1102"], ["runs on this GPU. This holds for the ROCm build"], ["does not"]),
        # Marlin's PTX would load, but the general kernels would not.
        (["H100", "--archs", "8.0", "--cuda", "13.0"], ["does not run"], ["vLLM runs"]),
    ],
)
def test_will_it_run_on_mine(words, said, unsaid):
    answer = archs("--gpu", *words).stdout
    assert [each for each in [*said, *unsaid] if each in answer] == said


def test_json_keeps_its_keys_and_adds_the_gpu():
    [build] = json.loads(archs("--archs", "gfx942,gfx1201", "--gpu", "MI300X", "--json").stdout)["builds"]
    assert list(build) == ["name", "archs", "cuda", "sources", "gpu"]
    assert (build["archs"], build["cuda"], build["gpu"]["general_kernels"]) == ("gfx942;gfx1201", None, "native")
    assert "csrc/attention/octave_rdna4/decode.hip" in build["gpu"]["missing"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--archs", "gfx942", "--cuda", "13.0"], "Leave out --cuda"),
        (["--archs", "gfx942 9.0"], "Give both"),
        (["--gpu", "RTX 4009"], "RTX 4090"),
        (["--gpu", "H100", "--archs", "gfx942"], "for its maker"),
        (["--gpu", "B60"], "no known CUDA or ROCm target"),
    ],
)
def test_a_question_that_has_no_answer_says_why(words, reason):
    done = archs(*words)
    assert (done.returncode, reason in done.stderr) == (2, True)
