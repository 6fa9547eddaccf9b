"""The words after `/tune`, as people type them."""

import difflib
import re
from collections.abc import Collection, Iterable

from bot.arguments import gpu_word
from config_tables.checkpoints import precision_named
from config_tables.models import models_named_in
from config_tables.wishes import Wish
from workers.wording import code

LONGEST = 400
FILLERS = ("please", "pls", "thanks", "thx", "on", "for", "with", "and", "using")
# Each option, under its own name and under those of vLLM's tuner.
SPELLINGS = {
    "gpu": "gpu|device",
    "tp": "tp(?:[-_]size)?|tensor[-_]parallel(?:[-_]size)?",
    "ep": "ep(?:[-_]size)?|enable[-_]expert[-_]parallel",
    "model": "model",
    "dtype": "dtype",
    "batch": "batch(?:es|[-_]sizes?)?",
    "table": "table",
}
NUMBERS = r"\[?\d+(?:(?:\s*,\s*|\s+)\d+\b)*\]?(?![\w-])"
OPTION = re.compile(
    r"(?<!\S)[-–—]{0,2}(?:"
    + "|".join(f"(?P<{name}>{spellings})" for name, spellings in SPELLINGS.items())
    + rf")(?![a-z_-])\s*(?P<sign>[=:])?\s*(?P<value>(?(gpu)\S+|(?(ep)(?:{NUMBERS}|(?(sign)\S*))|(?:{NUMBERS}|\S*))))",
    re.IGNORECASE,
)


class Mistake(ValueError):
    """Replacing `wrong` with `right` gives the nearest right command."""

    def __init__(self, reason: str, wrong: str = "", right: str = "") -> None:
        super().__init__(reason)
        self.wrong, self.right = wrong, right


def options_in(text: str) -> dict[str, str]:
    """A GPU, a dtype and a catalogue model may stand without their option's name."""
    if len(text) > LONGEST:
        raise Mistake(f"A command holds at most {LONGEST} characters.")
    text = re.sub(r"[`\"'“”]|[.!]$", "", text.strip())
    if "table" not in text.lower():  # a table's name has commas of its own
        text = re.sub(r",(?=\s*[a-z-])", " ", text, flags=re.IGNORECASE)
    pairs = [
        (next(name for name in SPELLINGS if found[name]), found["value"].rstrip(",")) for found in OPTION.finditer(text)
    ]
    gpu_words = []
    for word in re.sub(r"\s*=\s*", "=", OPTION.sub(" ", text)).replace(",", " ").split():
        if "=" in word:
            key = word.partition("=")[0]
            if key.lower() in ("e", "n", "headdim"):
                raise Mistake("A table's name goes after `table=`.", f"{key}=", f"table={key}=")
            raise Mistake(f"{code(key, 40)} is no option.", key, nearest(key.lstrip("-"), SPELLINGS))
        if several := re.fullmatch(r"(\d+)[x×](\w+)", word, re.IGNORECASE):
            pairs += [("tp", several[1]), ("gpu", several[2])]
        elif precision_named(word):
            pairs.append(("dtype", word))
        elif models_named_in(word) or "/" in word:
            pairs.append(("model", word))
        elif word.lower() not in FILLERS:
            gpu_words.append(word)

    options: dict[str, str] = {}
    for name, value in [*pairs, *([("gpu", " ".join(gpu_words))] if gpu_words else [])]:
        if options.setdefault(name, value) != value:
            raise Mistake(f"`{name}` is given twice, as {code(options[name], 40)} and as {code(value, 40)}.")
    if options.get("ep") == "":  # vLLM's flag, which takes its size from TP
        options["ep"] = options.get("tp", "")
    return options


def nearest(word: str, known: Collection[str]) -> str:
    """Empty where nothing is near."""
    by_lower_case = {each.lower(): each for each in known}
    return next(
        (by_lower_case[each] for each in difflib.get_close_matches(word.lower(), by_lower_case, cutoff=0.65)), ""
    )


def command_for(wish: Wish, device: str, typed: dict[str, str]) -> str:
    """The command that asks for exactly this."""
    options = {
        "tp": _joined(wish.tp),
        "ep": _joined(wish.ep),
        "model": typed.get("model") or (wish.checkpoint.model.name if wish.checkpoint else ""),
        "dtype": wish.precision,
        "table": typed.get("table"),
        "batch": typed.get("batch", "").replace(" ", ""),
    }
    return " ".join(["/tune", gpu_word(device), *(f"{name}={value}" for name, value in options.items() if value)])


def _joined(sizes: Iterable[int]) -> str:
    return ",".join(map(str, sizes))
