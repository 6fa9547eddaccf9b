"""The table review: can vLLM read this file, and will it ever?"""

from workers.checks.tables import review
from workers.checks.tables.compiling import review as rows
from workers.kind import JobKind

KINDS = [
    JobKind(
        task=review.TablesTask,
        run=review.review,
        check="tables",
        activity="checking tables",
        concerns=review.concerns,
        plan=lambda scope: [review.TablesTask(models=scope.models, is_audit=scope.is_audit)],
        good_news=["loadable"],
        minor_rules=["copy", "file-mode", "triton-version"],
    ),
    JobKind(
        task=rows.CompileTask,
        run=rows.review,
        check="tables",
        activity="compiling rows",
        concerns=rows.concerns,
        plan=lambda scope: [rows.CompileTask(is_audit=scope.is_audit)],
        is_slow=True,
        good_news=["compiled"],
        minor_rules=["spills", "clamped-tile"],
    ),
]
