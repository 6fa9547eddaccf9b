"""A problem in a profile, and the messages that several sections share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from config_tables.profiles.document import Entry, Place, quoted
from config_tables.spelling import nearest


@dataclass(frozen=True)
class Problem:
    """Two problems are equal even if the line has moved."""

    rule: str
    cause: str
    place: Place = field(compare=False)
    severity: Literal["error", "warning", "note"] = "error"
    identity: str = ""
    """Stands for `cause` in the fingerprint, so that an accepted warning stays accepted when it is reworded."""


def suggestion(word: str, known: Iterable[str]) -> str:
    known = sorted(set(known))
    containing = [each for each in known if word and word.lower() in each.lower()]
    if meant := nearest(word, known, 0.8) or nearest(word, containing, 0) or nearest(word, known, 0.6):
        return f"Did you mean `{meant}`?"
    return f"The choices are {', '.join(f'`{each}`' for each in known)}."


def unknown_key(key: str, entry: Entry, what: str, known: Iterable[str]) -> Problem:
    return Problem("unknown-key", f"Unknown {what} {quoted(key)}. {suggestion(key, known)}", entry.place)


def wrong_value(key: str, entry: Entry, expected: str) -> Problem:
    is_quoted = isinstance(entry.value, str) and entry.text.lower() in ("true", "false")
    is_quoted |= isinstance(entry.value, str) and entry.text.replace(".", "", 1).isdecimal()
    hint = " YAML reads it as text, so remove any quotes or leading zeros." if is_quoted else ""
    return Problem("value", f"{quoted(key)} is {entry.described}, but it must be {expected}.{hint}", entry.place)


def is_count(entry: Entry) -> bool:
    return type(entry.value) is int and entry.value > 0
