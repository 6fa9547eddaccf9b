import json
import subprocess
from pathlib import Path

import pytest

from tests.reports import comparison
from tests.support import ROW, Edited, table, table_path
from workers.checks.tables.repairs.names import repair_names
from workers.checks.tables.repairs.rows import repair_rows
from workers.core.report import Finding, Report
from workers.repo.releases import release
from workers.repo.tree import FolderTree, Without

DEFAULT = ROW | {"BLOCK_SIZE_N": 64}


def on_h200(sizes, rest=""):
    return table_path(f"{sizes},device_name=NVIDIA_H200{rest}.json")


def with_tables(files):
    return Edited(Without(release("0.35.0"), lambda path: not path.startswith("vllm/") or ".json" in path), files)


def applied(repairs, folder):
    patch = "".join(each.patch for each in repairs).encode()
    subprocess.run(["git", "apply"], cwd=folder, input=patch, check=True)
    return FolderTree(Path(folder))


def test_only_a_table_with_one_free_name_that_compiles_is_renamed(context):
    renamed = {
        on_h200("E=8,N=64", ",dtype=bf16"): on_h200("E=8,N=64"),
        on_h200("E=8, N=128"): on_h200("E=8,N=128"),
    }
    left = {
        on_h200("E=8,N=256", ",dtype=bf16"): (table(), "keep the faster one"),
        on_h200("E=8,N=256", ",dtype=fp16"): (table(num_stages=2), "Delete each copy"),
        on_h200("E=8,N=320", ",dtype=bf16"): (table(), "Choose one"),
        on_h200("E=8,N=320", ",dtype=fp16"): (table(num_stages=2), "Choose one"),
        on_h200("E=8,N=384", ",dtype=int8_w8a8"): (table(), "which name is meant"),
        on_h200("E=8,N=448", ",dtype=bf16"): (table(BLOCK_SIZE_K=512, num_stages=8), "shared memory"),
        on_h200("E=8,N=512", ",dtype=bf16"): ("{,}", "not safe to rename"),
    }
    live = {on_h200("E=8,N=256"): table(num_stages=2)}
    tree = with_tables(dict.fromkeys(renamed, table()) | {path: text for path, (text, _) in left.items()} | live)
    repairs = {each.path: each for each in repair_names(tree, context)}

    assert {path for path, each in repairs.items() if each.patch} == renamed.keys()
    assert [path for path, (_, choice) in left.items() if choice not in repairs[path].summary] == []
    with tree.exported(lambda path: path.endswith(".json")) as folder:
        assert applied(repairs.values(), folder).paths == {*renamed.values(), *left, *live}


def timed(ratios):
    rows = [row.model_copy(update={"base_config": DEFAULT}) for row in comparison(ratios).rows]
    return comparison(ratios, rows=rows)


@pytest.mark.parametrize("is_disturbed", [False, True])
def test_a_row_gets_the_default_only_if_no_model_loses_by_it(is_disturbed):
    tree = with_tables({table_path(): table(rows=(4, 64, 1024))})
    note = Finding(check="benchmark", rule="disturbed", severity="note", headline="")
    models = timed({4: 1.3, 32: 1.3, 64: 1.3, 1024: 0.8}), timed({4: 1.2, 32: 1.3, 64: 0.8, 1024: 0.8})
    *patched, choice = repair_rows(tree, Report(comparisons=models, findings=[note] * is_disturbed))

    assert choice.summary.startswith("Batch 4 and 64 is" if is_disturbed else "Batch 64 is")
    assert len(patched) == (not is_disturbed)
    for repair in patched:
        with tree.exported(lambda path: path.endswith(".json")) as folder:
            assert json.loads(applied([repair], folder).text(table_path())) == {"4": DEFAULT, "64": ROW, "1024": ROW}
