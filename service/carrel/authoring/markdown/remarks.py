"""Collects what did not go into a document as it was written, so that the reply can say so."""

from collections import defaultdict
from enum import Enum

from carrel.errors import quoted

_MOST_NAMED = 5
_LONGEST_NAME = 60


class Remark(Enum):
    """Each value is the start of a sentence, which the cases complete."""

    HTML = "HTML is shown as typed, since only Markdown is formatted"
    COMMENT = "Comments were left out"
    CONTROL = "Control characters were left out"
    LINK = "Links that are very long, or lead to no web page, address or heading, are plain text"
    REMOTE_PICTURE = "Pictures are never fetched, so these became links"
    BROKEN_PICTURE = "A picture's path that has spaces needs <> around it, so these are shown as typed"
    MISSING_FOOTNOTE = "Footnotes that have no text, or are cited in a footnote, are shown as typed"
    UNUSED_FOOTNOTE = "Footnotes that nothing cites are shown where they were typed"
    WIDE_TABLE = "Tables that are too wide for the page have broken words and numbers. Their first cells are"
    BROKEN_TABLE = "A table's second row must have |---| for each column, so these are shown as typed"


class Remarks:
    def __init__(self) -> None:
        self._cases: defaultdict[Remark, dict[str, None]] = defaultdict(dict)

    def add(self, remark: Remark, case: str) -> None:
        self._cases[remark][case] = None

    def sentences(self) -> list[str]:
        """One for each kind of remark, which names its first few cases."""
        sentences = []
        for remark, cases in self._cases.items():
            named = ", ".join(quoted(case, _LONGEST_NAME) for case in list(cases)[:_MOST_NAMED])
            if len(cases) > _MOST_NAMED:
                named += f" and {len(cases) - _MOST_NAMED} more"
            sentences.append(f"{remark.value}: {named}.")
        return sentences
