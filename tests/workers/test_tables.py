import pytest

from config_tables.families import moe
from tests.support import FUSED_MOE, change, replaced, table, table_path
from workers.review import run_task
from workers.source.releases import release
from workers.source.tree import Change
from workers.task import Task

PATH = table_path()


@pytest.fixture
def review(bench):
    return lambda *args, **kwargs: run_task(Task(work="tables"), change(*args, **kwargs), bench)


@pytest.mark.parametrize("version", ["0.9.1", "0.13.0", "0.20.2", "0.35.0"])
def test_a_sound_table_gets_one_note(review, version):
    report = review(version, {PATH: table()})
    [finding] = report.findings
    assert (finding.rule, finding.severity, finding.paths) == ("loadable", "note", [PATH])
    assert "GLM-4.6 at TP=8" in finding.message
    assert not report.not_checked


@pytest.mark.parametrize(
    ("path", "says"),
    [
        (table_path("E=8,N=64,device_name=NVIDIA_H200,dtype=float8.json"), "never asks for the dtype `float8`"),
        (table_path("E=8,N=64,device_name=NVIDIA_H200,block_shape=[128,128].json"), "name a dtype as well"),
        (table_path("E=8,N=64,device_name=NVIDIA H200.json"), "asks for `E=8,N=64,device_name=NVIDIA_H200.json`"),
        (table_path("E=8,N=64,device_name=NVIDIA_H200 (1).json"), "asks for `E=8,N=64,device_name=NVIDIA_H200.json`"),
        (table_path("E=8,N=64,device_name=NVIDIA_L4,dtype=fp8_w8a8,block_shape=[128, 128].json"), "[128,128].json`"),
        (table_path("tuned.json"), "names of the form"),
        (f"{moe.PACKAGE}/E=8,N=64,device_name=NVIDIA_H200.json", "Move it there"),
    ],
)
def test_a_name_that_the_loader_never_asks_for(review, path, says):
    [finding] = review("0.13.0", {path: table()}).findings
    assert (finding.rule, finding.severity) == ("unreachable", "error")
    assert says in finding.message


def test_each_commit_is_judged_by_its_own_loader(review):
    nvl = {table_path("E=8,N=64,device_name=NVIDIA_H200_NVL.json"): table()}
    assert [review(version, nvl).findings[0].rule for version in ("0.9.1", "0.13.0")] == ["loadable", "unreachable"]

    stamped = {PATH: table().replace("{\n", '{\n    "triton_version": "3.5.1",\n', 1)}
    old, new = (review(version, stamped).findings[0] for version in ("0.9.1", "0.13.0"))
    assert (old.rule, old.severity, old.locations[0].line, new.rule) == ("invalid", "error", 2, "loadable")


def test_a_device_name_that_no_known_card_reports(review):
    [finding] = review("0.13.0", {table_path("E=8,N=64,device_name=NVIDIA_B300.json"): table()}).findings
    assert finding.severity == "warning"
    assert "`NVIDIA_B300_SXM6_AC`" in finding.message


def test_broken_json_and_bad_rows_name_their_lines(review):
    other = table_path("E=8,N=64,device_name=NVIDIA_H200.json")
    report = review("0.13.0", {PATH: table().replace(": 3\n", ": 3,\n"), other: table(BLOCK_SIZE_N=48)})
    lines = {finding.paths[0]: [location.line for location in finding.locations] for finding in report.findings}
    assert lines == {PATH: [8], other: [4, 12, 20]}
    assert report.count("error") == 2


def test_a_loader_change_that_strands_tables_is_one_finding(review):
    [finding] = review("0.13.0", replaced("0.13.0", FUSED_MOE, '= "NVIDIA_H200"', '= "H200"')).findings
    assert (finding.rule, finding.severity) == ("unreachable", "error")
    assert len(finding.paths) > 30
    assert all("NVIDIA_H200" in path for path in finding.paths)


def test_faults_of_the_base_are_not_the_changes(review):
    dead = table_path("E=8,N=64,device_name=NVIDIA_H200,dtype=float8.json")
    [finding] = review("0.13.0", {dead: table(num_warps=8)}, base_files={dead: table()}).findings
    assert finding.severity == "note"
    assert "before this change" in finding.message


def test_it_says_when_another_backend_comes_first(review):
    [finding] = review("0.35.0", {PATH: table()}).findings
    assert "With fp8 per tensor: This commit tries `FLASHINFER_TRTLLM`" in finding.message
    assert "per channel" not in finding.message


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({PATH: table() + " " * 300_000}, "over the limit of 256 KiB"),
        ({PATH: table(), FUSED_MOE: None}, "has no"),
        ({PATH: table(), FUSED_MOE: "def broken(:\n"}, "SyntaxError"),
        ({PATH: table(), FUSED_MOE: "import os\ndef get_moe_configs(*_): os._exit(3)\n"}, "it died"),
        ({"vllm/novel/configs/a.json": "{}"}, "a.json"),
    ],
)
def test_what_cannot_be_checked_says_why(review, files, reason):
    report = review("0.13.0", files)
    assert reason in report.not_checked[0].reason
    assert not report.findings
    assert not report.checked


def test_tables_that_vllm_really_added_raise_no_alarm(bench):
    report = run_task(Task(work="tables"), Change(release("0.13.0"), release("0.14.0")), bench)
    assert {finding.severity for finding in report.findings} == {"note"}
