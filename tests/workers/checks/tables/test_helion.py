"""Real compiles of Helion's entries."""

import json

from config_tables.families.helion import HelionName
from tests.support import change, replaced
from workers.checks.tables.compiling.review import CompileTask
from workers.registry import run_task
from workers.repo.pins import LOCK_FILES
from workers.repo.releases import release

VERSION = "0.35.0"
B200 = f"{HelionName.FOLDER}/rms_norm_per_block_quant/nvidia_b200.json"


def test_changed_entries_are_compiled_and_those_that_crash_the_compiler_are_named(context):
    entries = json.loads(release(VERSION).text(B200))
    harmless, crashing, unreachable = entries[8], entries[9], entries[11]
    harmless["config"]["num_stages"] += 1
    crashing["config"]["range_warp_specializes"][2] = True
    unreachable["key"]["num_tokens"] = 3
    one_a_line = "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]"
    with_the_fault = replaced(VERSION, LOCK_FILES[0], "triton==3.8.0", "triton==3.7.1")
    report = run_task(CompileTask(), change(VERSION, {B200: one_a_line}, with_the_fault), context)
    [finding], [skipped], [summary] = report.findings, report.not_checked, report.checked
    assert (finding.rule, finding.severity, [each.line for each in finding.locations]) == ("launch", "error", [11])
    assert finding.headline.startswith("B200 cannot launch")
    assert "ttg.partition" in finding.detail
    assert skipped.reason.endswith("The kernel names no input for such a key. See line 13.")
    assert summary.summary.startswith("Compiled 2 Helion configs for sm_100")


def test_nothing_is_installed_that_the_base_does_not_pin(context):
    unpinned = {"setup.py": release(VERSION).text("setup.py").replace("helion==", "helion>=")}
    entry = json.dumps([{"key": {"num_tokens": 3}, "config": {}}])
    report = run_task(CompileTask(), change(VERSION, {B200: entry}, unpinned), context)
    assert [each.reason.rpartition("compiled. ")[2] for each in report.not_checked] == [
        "The base's `setup.py` pins no version of Helion."
    ]
