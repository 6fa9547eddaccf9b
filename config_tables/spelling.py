"""Finds what someone meant by a misspelt name."""

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], cutoff: float = 0.65) -> str:
    """Whatever the case. Empty where nothing is near."""
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, 1, cutoff)
    return by_lower_case[close[0]] if close else ""
