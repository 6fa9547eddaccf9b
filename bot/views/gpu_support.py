"""Whether each build of vLLM runs on one GPU, and what it lacks there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, Self

from bot.views.document import Block, Paragraph
from config_tables.catalogue import Frozen
from config_tables.hardware.builds import Build
from config_tables.hardware.cuda import Images, Support
from config_tables.hardware.gpus import Gpu
from workers.checks.archs.configuration import Sources
from workers.checks.archs.coverage import targets_of
from workers.core.wording import counted, file_names, listed

Verdict = Literal["native", "ptx", "none"]
VERDICTS: dict[Support, Verdict] = {Support.NATIVE: "native", Support.PTX: "ptx", Support.NONE: "none"}
HEADLINES: dict[Verdict, tuple[str, str]] = {
    "native": ("✅", "vLLM runs on this GPU"),
    "ptx": ("⚠️", "vLLM runs on this GPU only through PTX"),
    "none": ("❌", "vLLM does not run on this GPU"),
}


class GpuSupport(Frozen):
    general_kernels: Verdict
    """What the GPU gets of the kernels that every model needs."""
    ptx_only: list[str]
    missing: list[str]

    @classmethod
    def of(cls, gpu: Gpu, build: Build, sources: Sources) -> Self:
        target = gpu.sm or gpu.gfx or ""
        support = {path: images.support(target, build.cuda) for path, images in sources.items()}
        return cls(
            general_kernels=VERDICTS[_general_images(build, sources).support(target, build.cuda)],
            ptx_only=[path for path in sources if support[path] is Support.PTX],
            missing=[path for path in sources if support[path] is Support.NONE],
        )


def builds_for(gpu: Gpu, builds: Iterable[Build]) -> list[Build]:
    """Those for the GPU's maker. An integrated NVIDIA GPU comes with an Arm processor."""
    same_maker = [build for build in builds if (gpu.sm if build.cuda else gpu.gfx)]
    return [build for build in same_maker if build.arm and gpu.integrated] or same_maker


def answer(gpu: Gpu, builds: Mapping[Build, Sources]) -> Iterator[Block]:
    target = gpu.device(gpu.name).target
    yield Paragraph(lead=gpu.name if gpu.name == target else f"{gpu.name} ({target})")
    by_verdict = defaultdict(list)
    for build, sources in builds.items():
        by_verdict[GpuSupport.of(gpu, build, sources).general_kernels].append(build)
    for verdict, (icon, headline) in HEADLINES.items():
        if alike := by_verdict.get(verdict):
            names = dict.fromkeys(f"the {build.name}" for build in alike)
            yield Paragraph(f"This holds for {listed(names, most=8)}.", lead=f"{headline}.", icon=icon)
            if verdict != "none":
                yield from _gaps(gpu, alike[0], builds[alike[0]])
    if set(by_verdict) == {"none"}:
        own = f"--archs {gpu.gfx}" if gpu.gfx else f"--archs {(gpu.sm or 0) / 10:.1f} --cuda VERSION"
        yield Paragraph(f"To check a build from source for this GPU, use `{own}`.")
    else:
        yield Paragraph("Not checked: your driver, your GPU's memory, Triton kernels and flash-attention.")


def _gaps(gpu: Gpu, build: Build, sources: Sources) -> Iterator[Block]:
    support, total = GpuSupport.of(gpu, build, sources), len(sources)
    native = total - len(support.ptx_only) - len(support.missing)
    yield Paragraph(f"In the {build.name}, {native} of {counted(total, 'source file')} have native code for it.")
    if paths := support.ptx_only:
        yield Paragraph(f"{file_names(paths)}. The driver compiles these at start-up.", lead="PTX only:")
    if paths := support.missing:
        yield Paragraph(
            f"{file_names(paths)}. It is normal that some kernels are for other GPUs.", lead="Not built for it:"
        )


def _general_images(build: Build, sources: Sources) -> Images:
    """What the general kernels are compiled for: the commonest targets among the files that serve the most GPUs."""
    uses = Counter(sources.values())

    def gpus_served(images: Images) -> int:
        return sum(images.support(target, build.cuda) is Support.NATIVE for target in targets_of(build))

    return max(uses, key=lambda images: (gpus_served(images), uses[images]))
