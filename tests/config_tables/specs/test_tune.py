import pytest

from config_tables.families import name_as_typed
from config_tables.models.checkpoints import checkpoint_named
from config_tables.models.names import model_named
from config_tables.specs.tune import AmbiguousSpec, TuneSpec, deployments_for, workloads_for


def names(*texts):
    return [name_as_typed(text, "NVIDIA_H200") for text in texts]


GLM = names(*(f"E=160,N={width},dtype=fp8_w8a8" for width in (192, 384, 768)))


def tuned(*arguments):
    return [f"{workload.name('X')} {workload.user}".strip() for workload in workloads_for(*arguments)]


def test_what_is_left_out_comes_from_the_tables():
    assert tuned(TuneSpec(tp=(8,)), GLM) == ["E=160, N=192, fp8 GLM-4.6 at TP=8"]
    assert tuned(TuneSpec(tp=(1,)), GLM) == ["E=160, N=1536, fp8 GLM-4.6 at TP=1"]
    assert tuned(TuneSpec(tp=(8,), ep=(8,), precision="bf16"), GLM) == ["E=20, N=1536, bf16 GLM-4.6 at EP=8"]
    assert len(tuned(TuneSpec(), GLM)) == 3


def test_other_families_need_no_model():
    tables = names("N=2112,K=7168", "headdim=64,dstate=128,cache_dtype=float32")
    assert tuned(TuneSpec(), tables) == ["N=2112, K=7168, fp8 block 128×128", "headdim=64, dstate=128, float32"]
    assert tuned(TuneSpec(table=tables[0]), GLM) == ["N=2112, K=7168, fp8 block 128×128"]


def test_each_reading_that_is_offered_settles_the_question():
    tables = names("E=128,N=192")
    with pytest.raises(AmbiguousSpec, match="Which model") as caught:
        workloads_for(TuneSpec(), tables)
    users = [workloads_for(reading, tables)[0].user for reading in caught.value.choices]
    assert {"Qwen3-235B-A22B at TP=8", "Qwen3-30B-A3B at TP=4"} <= set(users)
    assert tuned(TuneSpec(), tables, [model_named("qwen3 30b")]) == ["E=128, N=192, bf16 Qwen3-30B-A3B at TP=4"]


def deployed(name, tables=(), **options):
    return list(map(str, deployments_for(TuneSpec(checkpoint_named(name), **options), tables)))


def test_fp8_means_blocks_for_a_model_that_has_them():
    assert deployed("deepseek r1", tp=(8,), precision="fp8") == ["DeepSeek-R1 (fp8-block) at TP=8"]
    assert deployed("Qwen3-30B", ep=(4,), precision="fp8") == ["Qwen3-30B-A3B (fp8-block) at EP=4"]


def test_tables_say_the_format_and_the_split_unless_the_name_does():
    tables = names("E=128,N=384,dtype=fp8_w8a8,block_shape=[128,128]")
    assert deployed("Qwen3-30B-A3B", tables) == ["Qwen3-30B-A3B (fp8-block) at TP=2"]
    assert deployed("Qwen3-30B-A3B-BF16", tables) == ["Qwen3-30B-A3B (bf16) at TP=2"]
    assert deployed("Qwen3-30B-A3B-BF16", tp=(1,)) == ["Qwen3-30B-A3B (bf16) at TP=1"]


def test_a_named_table_keeps_its_own_blocks():
    [table] = names("E=128,N=192,dtype=fp8_w8a8,block_shape=[64,64]")
    assert "block 64×64" in tuned(TuneSpec(checkpoint_named("Qwen3-235B-A22B-FP8"), table=table))[0]


def test_a_down_table_is_tuned_when_it_comes_without_its_main_table():
    main, down = names(*(f"E=256,N=256,dtype=fp8_w8a8,block_shape=[128,128]{end}" for end in ("", "_down")))
    deepseek = [model_named("DeepSeek-V3")]
    for spec, tables, expected in [(TuneSpec(table=down), [main], down), (TuneSpec(), [down, main], main)]:
        assert [each.name("NVIDIA_H200") for each in workloads_for(spec, tables, deepseek)] == [expected]


def test_a_model_beside_a_gemm_table_changes_nothing():
    [table] = names("N=2112,K=7168")
    assert tuned(TuneSpec(checkpoint_named("DeepSeek-V3"), tp=(8,), table=table)) == tuned(TuneSpec(table=table))
    with pytest.raises(AmbiguousSpec, match="does not take"):
        tuned(TuneSpec(tp=(8,), table=table))
