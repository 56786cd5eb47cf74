"""How a line of text shows what a page shows by its looks."""

import re
from collections.abc import Iterable

_EXPONENT = re.compile(r"[-+−]?\d")

MERGED = "[Merged with above]"


def one_line(text: str) -> str:
    return " ".join(text.split())


def row(cells: Iterable[str]) -> str:
    """A bar within a cell is escaped, or the cells after it would seem to stand under other headings."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def struck(text: str) -> str:
    return _around(text, "~~", "~~")


def hidden(text: str) -> str:
    return _around(text, "[Hidden: ", "]")


def raised(text: str) -> str:
    """`10^6` must not read as `106`, while `1st` is best left as it is."""
    return "^" + text if _EXPONENT.match(text) else text


def comment(text: str, author: str = "") -> str:
    by = f" by {one_line(author)}" if author.strip() else ""
    return f"[Comment{by}: {one_line(text)}]"


def is_page_number(margin: str) -> bool:
    """Whether a header or footer says nothing but that."""
    return set(re.findall(r"[^\W\d]+|\d{3,}", margin.lower())) <= {"page", "of"}


def picture(description: str) -> str:
    return f"[Picture: {one_line(description)}]" if description.strip() else "[Picture]"


def link(text: str, address: str) -> str:
    """An address is shown if it leads out of the document, and its text does not say it already."""
    bare = address.removeprefix("mailto:").rpartition("://")[2].rstrip("/")
    if bare in text or not text.strip() or not address.startswith(("http:", "https:", "mailto:")):
        return ""
    return f"[Link: {one_line(text)} <{address}>]"


def numeral(count: int, style: str) -> str:
    """A list item's number. `style` is how the first one looks: `1`, `a`, `A`, `i` or `I`."""
    if style in ("a", "A") and 0 < count < 1000:
        return chr(ord(style) + (count - 1) % 26) * ((count + 25) // 26)
    if style in ("i", "I") and 0 < count < 4000:
        spelled = "M" * (count // 1000)
        for digit, letters in zip(f"{count % 1000:03}", ("CDM", "XLC", "IVX"), strict=True):
            shape = ("", "0", "00", "000", "01", "1", "10", "100", "1000", "02")[int(digit)]
            spelled += "".join(letters[int(place)] for place in shape)
        return spelled if style == "I" else spelled.lower()
    return str(count)


def _around(text: str, before: str, after: str) -> str:
    words = text.strip()
    return text.replace(words, before + words + after, 1) if words else text
