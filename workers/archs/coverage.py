"""Which GPU gains or loses which source file between two configured builds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from config_tables.cuda import Images, Support, gencode_flags
from config_tables.gpus import known_sms
from workers.archs.configuring import Sources
from workers.report import CoverageChange
from workers.task import Build

NOT_BUILT = Images()


@dataclass(frozen=True)
class Side:
    build: Build
    sources: Sources

    def support(self, path: str, sm: int) -> Support:
        return self.sources.get(path, NOT_BUILT).support(sm, self.build.cuda)


def targeted_sms(build: Build) -> list[int]:
    """The GPUs that a build is meant for. Others may run some of it through PTX, but nobody promised that."""
    asked = Images.from_flags(gencode_flags(build.archs), build.cuda)
    return [sm for sm in known_sms() if asked.support(sm, build.cuda) is Support.NATIVE]


def differences(before: Side, after: Side, files_after: frozenset[str]) -> Iterator[CoverageChange]:
    sms = sorted({*targeted_sms(before.build), *targeted_sms(after.build)})
    for old, new in _counterparts(before.sources, after.sources, files_after):
        steps = {sm: (before.support(old, sm), after.support(new, sm)) for sm in sms}
        if any(was != now for was, now in steps.values()):
            yield CoverageChange(
                build=after.build.name,
                path=new,
                before=before.sources.get(old, NOT_BUILT),
                after=after.sources.get(new, NOT_BUILT),
                gained=[sm for sm, (was, now) in steps.items() if now > was],
                lost=[sm for sm, (was, now) in steps.items() if was > now is Support.NONE],
                ptx_only=[sm for sm, (was, now) in steps.items() if was > now is Support.PTX],
            )


def _counterparts(before: Sources, after: Sources, files_after: frozenset[str]) -> Iterator[tuple[str, str]]:
    """Each source's old and new path. A deleted file is no loss; one that stays in the tree, unbuilt, is."""
    by_name = defaultdict(list)
    for path in sorted(after.keys() - before.keys()):
        by_name[PurePosixPath(path).name].append(path)
    for path in before:
        if path in after or path in files_after:
            yield path, path
        elif moved := by_name.get(PurePosixPath(path).name):
            yield path, moved.pop(0)
    yield from ((path, path) for paths in by_name.values() for path in paths)
