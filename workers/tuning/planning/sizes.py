"""What a checkpoint's sizes alone say, for a model that the commit cannot build."""

from config_tables.families.gemm import GemmWorkload
from config_tables.families.moe import MoeWorkload
from config_tables.hardware.gpus import Device
from config_tables.models.configs import CONFIG, flat_config
from config_tables.models.formats import USUAL_BLOCK
from config_tables.specs.deployment import Deployment
from workers.core.errors import CannotCheck
from workers.runtime.loader import Loader
from workers.tuning.planning.needs import Need, Needs


def needs_by_sizes(deployment: Deployment, loader: Loader, device: Device) -> Needs:
    checkpoint, needs = deployment.checkpoint, Needs()
    if checkpoint.unreadable:
        raise CannotCheck(checkpoint.unreadable)
    _require_whole_heads(deployment)
    for format in checkpoint.formats:
        block = (format.block_shape or (USUAL_BLOCK, USUAL_BLOCK)) if format.precision == "fp8-block" else None
        if not format.precision:
            needs.gaps.append(f"kernelwatch can tune no table for weights in {format}, and lists none for them.")
        elif checkpoint.model:
            shard = deployment.shard_of(checkpoint.model)
            block = block and loader.served_blocks(device, shard, block)
            if block and (shard.width % block[0] or (shard.tp > 1 and shard.width % block[1])):
                raise CannotCheck(
                    f"In {shard}, each expert has a width of {shard.width}. That is not a whole number of blocks for "
                    "block fp8. Use a smaller TP, or use EP."
                )
            workload = MoeWorkload.of(shard, format.precision, block or format.block_shape)
            needs.tables.append(Need("experts", workload.name(device.key), workload))
        elif checkpoint.decoder and block:
            try:
                projections = checkpoint.decoder.model_copy(update={"name": checkpoint.name}).projections(
                    deployment.gpus
                )
            except ValueError as reason:
                raise CannotCheck(str(reason)) from None
            for layer, (outputs, inputs) in projections.items():
                if deployment.gpus > 1 and layer in ("o_proj", "down_proj") and inputs % block[1]:
                    raise CannotCheck(
                        f"{checkpoint.name} cannot be split at {deployment.split}. Each GPU would hold {inputs} inputs "
                        f"of `{layer}`, which is not a whole number of blocks for block fp8. Use a smaller TP."
                    )
                gemm = GemmWorkload(outputs=outputs, inputs=inputs, block_shape=block)
                needs.tables.append(Need(layer, gemm.name(device.key), gemm))
        elif format.precision.startswith("fp8"):
            needs.remarks.append("A dense model reads tables only in block fp8. If it has blocks, say `fp8-block`.")
    return needs


def _require_whole_heads(deployment: Deployment) -> None:
    """With EP, attention may be split over fewer GPUs."""
    heads = flat_config(dict(deployment.checkpoint.files).get(CONFIG, "{}")).get("num_attention_heads")
    if isinstance(heads, int) and heads % deployment.gpus and not deployment.expert_parallel:
        name = deployment.checkpoint.name
        raise CannotCheck(f"{name} cannot be split at {deployment.split}. It has {heads} attention heads.")
