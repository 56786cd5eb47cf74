"""The errors of an edit whose `old_text` is not in the file, or is in it more than once."""

from collections.abc import Iterable
from itertools import islice

from carrel.errors import CarrelError, quoted
from carrel.text.near_misses import near_miss

_MOST_LINES_NAMED = 20


def no_match(text: str, wanted: str, path: str, advice: str = "") -> CarrelError:
    """The error for text that is not in the file, with a hint at the likeliest reason. `advice` is added to that."""
    hint = "Read the file and copy the text exactly, with its spaces and without line numbers."
    nearest = near_miss(text, wanted)
    if nearest and nearest.differences:
        lookalikes = (
            f"line {line} has {has} where `old_text` has {had}" for line, has, had in nearest.differences
        )
        hint = f"The file has text that only looks the same: {'; '.join(lookalikes)}."
    hint += advice
    if nearest:
        hint += f" The nearest passage starts at line {nearest.line}:\n{nearest.passage}"
    return CarrelError(
        "no_match", f"`old_text` is not in {quoted(path)}. Nothing was changed.", hint, argument="old_text"
    )


def ambiguous_match(lines: Iterable[int], count: int, path: str) -> CarrelError:
    """The error for text that is in the file `count` times. `lines` has the line of each."""
    named = list(dict.fromkeys(islice(lines, _MOST_LINES_NAMED)))
    noun = "lines" if len(named) > 1 else "line"
    where = ", ".join(map(str, named))
    if count > _MOST_LINES_NAMED:
        where += " and more"
    return CarrelError(
        "ambiguous_match",
        f"`old_text` is in {quoted(path)} {count} times, at {noun} {where}.",
        "Add neighbouring text until it is unique, or pass replace_all=true.",
        argument="old_text",
    )
