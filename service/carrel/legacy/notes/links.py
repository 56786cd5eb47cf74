"""Finding links in a note's text that worked only inside its application, such as Joplin's `:/ID`.

The migration leaves them as they are, and counts them for a warning.
"""

import re
from typing import NamedTuple

# Each begins with plain text, which a regex finds many times faster than a choice.
_JOPLIN = re.compile(rb":/([0-9a-f]{32})\b")
_OTHERS = (
    re.compile(rb"note(?:s?/|://)([\w-]{1,64})"),
    re.compile(rb"memos?/([\w-]{1,64})"),
    re.compile(rb"openNote\?id=(\w{1,64})"),
    re.compile(rb"\[\[([^][|#\n]{1,255})[]|#]"),
)


class NoteLink(NamedTuple):
    target: str
    """The id or the title that it might point to."""
    is_sure: bool
    """Whether it is surely such a link, even if no note has that id or title."""


def links_in(body: bytes) -> list[NoteLink]:
    if b"/" not in body and b"[[" not in body:
        return []
    links = []
    for pattern in (_JOPLIN, *_OTHERS):
        for target in pattern.findall(body):
            links.append(NoteLink(target.decode(errors="replace").strip(), is_sure=pattern is _JOPLIN))
    return links
