"""The plain-text marks that all readers share, such as `| a | b |` for a row and `~~500~~` for struck words."""

import re
from collections.abc import Iterable

_EXPONENT = re.compile(r"[-+−]?\d")
_ROMAN_DIGITS = (
    (1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"), (50, "L"), (40, "XL"),
    (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I"),
)  # fmt: skip

MERGED = "[Merged with above]"


def one_line(text: str) -> str:
    """Turn each run of white space into one space."""
    return " ".join(text.split())


def row(cells: Iterable[str]) -> str:
    """Write a table's row. A bar within a cell is escaped, or later cells would seem to be in other columns."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def struck(text: str) -> str:
    return _around(text, "~~", "~~")


def hidden(text: str) -> str:
    return _around(text, "[Hidden: ", "]")


def raised(text: str) -> str:
    """Mark a raised number, since `10^6` must not read as `106`. Raised letters, as in `1st`, are left alone."""
    return "^" + text if _EXPONENT.match(text) else text


def comment(text: str, author: str = "") -> str:
    by = f" by {one_line(author)}" if author.strip() else ""
    return f"[Comment{by}: {one_line(text)}]"


def is_page_number(margin: str) -> bool:
    """Whether a header or footer says no more than `3` or `Page 3 of 7`. An empty one counts too."""
    return set(re.findall(r"[^\W\d]+|\d{3,}", margin.lower())) <= {"page", "of"}


def picture(description: str) -> str:
    return f"[Picture: {one_line(description)}]" if description.strip() else "[Picture]"


def link(text: str, address: str) -> str:
    """Write a link's line. Empty if it does not lead out of the document, or its text says the address already."""
    bare = address.removeprefix("mailto:").rpartition("://")[2].rstrip("/")
    if bare in text or not text.strip() or not address.startswith(("http:", "https:", "mailto:")):
        return ""
    return f"[Link: {one_line(text)} <{address}>]"


def numeral(count: int, style: str) -> str:
    """Spell a list item's number. `style` is how the first one looks: `1`, `a`, `A`, `i` or `I`."""
    if style in ("a", "A") and 0 < count < 1000:
        rounds, letter = divmod(count - 1, 26)  # after `z` come `aa`, `bb` and so on
        return chr(ord(style) + letter) * (rounds + 1)
    if style in ("i", "I") and 0 < count < 4000:
        return _roman(count) if style == "I" else _roman(count).lower()
    return str(count)


def _roman(number: int) -> str:
    text = ""
    for value, letters in _ROMAN_DIGITS:
        times, number = divmod(number, value)
        text += letters * times
    return text


def _around(text: str, before: str, after: str) -> str:
    """Put marks around the words of a text, within the white space at its ends."""
    words = text.strip()
    return text.replace(words, before + words + after, 1) if words else text
