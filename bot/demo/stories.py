"""The demo's pull requests, made from real releases."""

from dataclasses import dataclass

from bot.demo.hub import Hub
from bot.demo.repository import Files
from bot.demo.state import MAINTAINER, Pull
from config_tables.families import moe
from config_tables.hardware.gpus import Device, gpu_word, short_name
from workers.core.progress import Progress
from workers.repo.releases import release
from workers.repo.tree import Tree, Without


@dataclass(frozen=True)
class Story:
    version: str
    base: Tree
    title: str
    files: Files
    background: str
    command: str = ""
    """A command that a maintainer then posts."""
    repository: str = "vllm"


def narrow_the_moe_archs(progress: Progress) -> Story:
    base = release("0.9.1", progress)
    above, file, below = (base.text("CMakeLists.txt") or "").partition("moe/grouped_mm_c3x.cu")
    start, _, end = above.rpartition('"9.0a;10.0a"')
    return Story(
        "0.9.1",
        base,
        "Build the CUTLASS MoE kernels for Hopper only",
        {"CMakeLists.txt": f'{start}"9.0a"{end}{file}{below}'},
        "This is vLLM's PR 19648. It removed moe_data.cu from B200 by accident, which was fixed 12 days later.",
    )


def add_b300_tables(progress: Progress) -> Story:
    base, later = release("0.13.0", progress), release("0.14.0", progress)
    paths = [_glm_table("NVIDIA_B300_SXM6_AC", width) for width in (192, 384, 768)]
    files = {path: later.text(path) for path in paths}
    return Story(
        "0.13.0",
        base,
        "Add tuned GLM-4.6 tables for B300",
        files,
        "This is vLLM's PR 30629.",
        command="/tune b300 tp=8",
    )


def add_a_table_for(device: Device, progress: Progress) -> Story:
    """vLLM's own H200 table, offered for the GPU at hand to a main that lacks it."""
    base = release("0.35.0", progress)
    path = _glm_table(device.key)
    if not device.has_fp8:
        path = path.replace(",dtype=fp8_w8a8", "")
    return Story(
        "0.35.0",
        Without(base, lambda each: each == path),
        f"Add a GLM-4.6 table for {short_name(device.key)}",
        {path: base.text(_glm_table("NVIDIA_H200"))},
        "This is the table that vLLM 0.35.0 ships for H200. Is it better than none?",
        command=f"/tune {gpu_word(device.key)} tp=8",
        repository="untuned-vllm",
    )


def pipeline_the_prefill_kernel(progress: Progress) -> Story:
    base, path = release("0.35.0", progress), "vllm/v1/attention/ops/triton_prefill_attention.py"
    return Story(
        "0.35.0",
        base,
        "Use two pipeline stages in the Triton prefill attention",
        {path: (base.text(path) or "").replace("num_stages=1", "num_stages=2")},
        "This change is made up. An author who tests it on an H100 sees no problem.",
    )


def stage(story: Story, hub: Hub) -> Pull:
    repository = hub.host(f"demo/{story.repository}-{story.version}", story.base)
    pull = hub.open_pull(repository, story.title, story.files)
    if story.command:
        hub.say(pull, MAINTAINER, story.command)
    return pull


def _glm_table(device: str, width: int = 192) -> str:
    return f"{moe.MoeName.FOLDER}/E=160,N={width},device_name={device},dtype=fp8_w8a8.json"
