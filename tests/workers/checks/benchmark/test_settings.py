import pytest

from config_tables.specs.bench import ENGINE_SETTINGS, VARIABLES, LayerBench, ModelBench
from tests.support import change, replaced
from workers.checks.benchmark import layers
from workers.checks.benchmark.serving import review
from workers.checks.benchmark.settings import ARGUMENTS, ENVS, options_in, refuse_unknown, variables_in
from workers.checks.benchmark.tasks import LayersTask, ServingTask
from workers.core.errors import CannotCheck
from workers.repo.releases import release


def test_seven_of_the_allowed_variables_are_gone_and_no_option_is():
    assert len(set(VARIABLES) - variables_in(release("0.35.0"))) == 7
    assert set(ENGINE_SETTINGS) <= options_in(release("0.35.0"))


def test_models_and_layers_refuse_a_variable_that_vllm_would_ignore(context):
    variables, unchanged = [("VLLM_ATTENTION_BACKEND", "FLASHINFER")], change("0.35.0", {})
    for run, task in (
        (review.review, ServingTask(bench=ModelBench(model="org/Model", variables=variables))),
        (layers.review, LayersTask(bench=LayerBench(user="", layers=(), variables=variables))),
    ):
        with pytest.raises(CannotCheck, match=r"`VLLM_ATTENTION_BACKEND` .* Did you mean `attention_backend=`\?"):
            run(unchanged, task, context)


def test_a_variable_that_the_change_adds_is_accepted():
    asked = ModelBench(model="org/Model", variables=[("VLLM_NEW", "1")])
    with pytest.raises(CannotCheck, match="Neither side has `VLLM_NEW`"):
        refuse_unknown(change("0.35.0", {ENVS: release("0.35.0").text(ENVS) + '# "VLLM_NEW": soon\n'}), asked)
    refuse_unknown(change("0.35.0", replaced("0.35.0", ENVS, '"VLLM_USE_DEEP_GEMM":', '"VLLM_NEW":')), asked)


def test_both_sides_must_have_an_option():
    asked = ModelBench(model="org/Model", engine=[("moe_backend", "triton")])
    with pytest.raises(CannotCheck, match=r"no option `moe_backend` on the base and the head\."):
        refuse_unknown(change("0.9.1", {}), asked)
    with pytest.raises(CannotCheck, match=r"no option `moe_backend` on the head\."):
        refuse_unknown(change("0.35.0", replaced("0.35.0", ARGUMENTS, "    moe_backend: ", "    experts: ")), asked)
