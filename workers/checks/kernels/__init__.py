"""The kernel review: does a changed Triton kernel still compile and fit on every GPU, and is its code the same?"""

from workers.checks.kernels import tasks
from workers.checks.kernels.results import CHECK
from workers.kind import JobKind, lazily

KINDS = [
    JobKind(
        task=tasks.ListingTask,
        run=lazily(f"{__name__}.review:list_kernels"),
        check=CHECK,
        activity="listing changed kernels",
        concerns=tasks.concerns,
        plan=tasks.plan_listing,
        minor_rules=["touched"],
    ),
    JobKind(
        task=tasks.KernelsTask,
        run=lazily(f"{__name__}.review:review"),
        check=CHECK,
        activity="compiling kernels",
        concerns=tasks.concerns,
        plan=tasks.plan,
        is_slow=True,
        good_news=["same-code", "compiles"],
    ),
    JobKind(
        task=tasks.IndexTask,
        run=lazily(f"{__name__}.indexing:renew"),
        check=CHECK,
        activity="finding the tests of each kernel",
        on_push="restart",
    ),
]
