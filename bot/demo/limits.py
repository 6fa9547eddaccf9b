"""GitHub's documented limits, as the stand-in enforces them."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

# Where GitHub's documents and its behaviour disagree on bytes or characters, the stricter holds.
MOST_COMMENT_CHARACTERS = 65_536
MOST_OUTPUT_BYTES = 65_535
MOST_ANNOTATIONS = 50
MOST_PER_PAGE, MOST_FILES = 100, 3000
CREATIONS_PER_WINDOW = {60: 80, 3600: 500}


def comment_problems(fields: dict[str, Any]) -> Iterator[str]:
    if not 0 < len(fields.get("body") or "") <= MOST_COMMENT_CHARACTERS:
        yield f"body must have 1 to {MOST_COMMENT_CHARACTERS} characters"


def check_run_problems(fields: dict[str, Any]) -> Iterator[str]:
    output = fields.get("output", {})
    annotations = output.get("annotations", [])
    if fields.get("status") == "completed" and not fields.get("conclusion"):
        yield "a completed run needs a conclusion"
    if output and not (output.get("title") and output.get("summary")):
        yield "output needs a title and a summary"
    texts = [output.get("summary", ""), output.get("text", ""), *(note["message"] for note in annotations)]
    if any(len(text.encode()) > MOST_OUTPUT_BYTES for text in texts):
        yield f"a text is over {MOST_OUTPUT_BYTES} bytes"
    if len(annotations) > MOST_ANNOTATIONS or len(fields.get("actions", [])) > 3:
        yield f"at most {MOST_ANNOTATIONS} annotations and 3 actions"
    if any(len(note.get("title", "")) > 255 or note["start_line"] < 1 for note in annotations):
        yield "an annotation's title is over 255 characters, or its line is below 1"


class CreationLimit:
    """The secondary rate limit on requests that create content."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=max(CREATIONS_PER_WINDOW.values()))

    def wait_s(self) -> float:
        """0 if one more is allowed now, which is then counted."""
        now, windows = time.monotonic(), CREATIONS_PER_WINDOW.items()
        wait = max([0, *(self._times[-most] + seconds - now for seconds, most in windows if len(self._times) >= most)])
        if not wait:
            self._times.append(now)
        return wait
