"""Links in a note's text that worked only inside its application."""

import re

# Each begins with plain text, which a regex finds many times faster than a choice.
_JOPLIN = re.compile(rb":/([0-9a-f]{32})\b")
_OTHERS = (
    re.compile(rb"note(?:s?/|://)([\w-]{1,64})"),
    re.compile(rb"memos?/([\w-]{1,64})"),
    re.compile(rb"openNote\?id=(\w{1,64})"),
    re.compile(rb"\[\[([^][|#\n]{1,255})[]|#]"),
)


def links_in(body: bytes) -> list[tuple[str, bool]]:
    """What each might point to, by id or by title, and whether it surely is such a link."""
    if b"/" not in body and b"[[" not in body:
        return []
    return [
        (target.decode(errors="replace").strip(), pattern is _JOPLIN)
        for pattern in (_JOPLIN, *_OTHERS)
        for target in pattern.findall(body)
    ]
