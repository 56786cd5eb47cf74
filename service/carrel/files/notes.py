"""Notes: `.md` files under `Notes/` that start with `_Description: …_`, a blank line and the body."""

import re

from carrel.datadir import NOTES  # not from the jail: `carrel.cursor` imports this module on Windows

_DERIVED_CHARS = 200
_HEADER = re.compile(r"_Description:([^\r\n]*)_[ \t]*(?:\r?\n|\Z)(?:[ \t]*\r?\n)?")
_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n.*?\n---[ \t]*(?:\r?\n|\Z)", re.DOTALL)
_HEADING_MARKS = re.compile(r"^#{1,6}(?: |$)| #+$")
_WORDED_LINE = re.compile(r"^[^\w\n]*\w.*", re.MULTILINE)
_LOOKED_AT = 8192


def is_note(path: str) -> bool:
    return path.startswith(NOTES + "/") and path[-3:].lower() == ".md"


def one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def header(description: str, newline: str = "\n") -> str:
    """The header and the blank line after it. It parses back to the same words, so nothing is escaped."""
    return f"_Description: {one_line(description)}_{newline}{newline}"


def split_header(text: str) -> tuple[str | None, str]:
    """The description in the first line, if that is a header, and the body."""
    found = _HEADER.match(text)
    return (one_line(found[1]), text[found.end() :]) if found else (None, text)


def first_line(body: str) -> str:
    """The first heading or line that has words in it, cut to a description's length."""
    start = body[:_LOOKED_AT]
    front_matter = _FRONT_MATTER.match(start)
    line = _WORDED_LINE.search(start[front_matter.end() :] if front_matter else start)
    words = _HEADING_MARKS.sub("", one_line(line[0] if line else start.strip().partition("\n")[0]))
    return words if len(words) <= _DERIVED_CHARS else words[: _DERIVED_CHARS - 1].rstrip() + "…"


def describe(text: str, path: str) -> str:
    """What a listing shows for a note that starts with `text`, header or no header."""
    description, body = split_header(text)
    return description or first_line(body) or _stem(path)


def leading_headers(text: str) -> tuple[list[str], str]:
    """The descriptions of all the headers at the top of a text, and what follows them."""
    descriptions, at = [], 0
    while (blank := _BLANK_LINES.match(text, at)) and (found := _HEADER.match(text, blank.end())):
        descriptions.append(one_line(found[1]))
        at = found.end()
    return descriptions, text[at:]


def with_header(text: str, path: str, was: str = "", description: str | None = None) -> str:
    """`text` as a note with exactly one header. `was` is the note's text until now.

    The description is the first of: `description`, the text's own header, the earlier one, the
    first heading or line, the file's name. Further headers that the note already had belong to its
    body, as in a migrated note whose content had one of its own.
    """
    own, body = leading_headers(text)
    earlier = leading_headers(was)[0]
    newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    candidates = (one_line(description or ""), *own, *earlier[:1])
    chosen = next(filter(None, candidates), None) or first_line(body) or _stem(path)
    kept = "".join(header(extra, newline) for extra in own[1:] if extra in earlier[1:])
    return header(chosen, newline) + kept + body


def _stem(path: str) -> str:
    name = path.rpartition("/")[2].encode(errors="replace").decode()
    return one_line(name[:-3]) or name
