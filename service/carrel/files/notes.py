"""The header of a note: reading it, writing it, and deriving a description where there is none.

A note is a `.md` file under `Notes/`. It starts with the line `_Description: …_`, and a blank line before its body.
"""

import json
import re
from contextlib import suppress

from carrel.datadir import NOTES  # not from the jail: `carrel.cursor` imports this module on Windows
from carrel.text.encodings import replace_surrogates, usual_line_end, with_line_feeds

_DERIVED_CHARS = 200
_LINE_END = r"[ \t]*(?>\r\n?|\n)"
_HEADER = re.compile(rf"_Description:([^\r\n]*)_(?:{_LINE_END}|[ \t]*\Z)(?:{_LINE_END})?")
_HEADER_AFTER_BLANK_LINES = re.compile(f"(?:{_LINE_END})*+{_HEADER.pattern}")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^(description|summary|title):(?=\s)(.*(?:\n+[ \t].*)*)", re.MULTILINE | re.IGNORECASE)
_SCALAR = re.compile(
    r"[>|][-+\d]* ?(?P<block>.*)"
    r'|"(?P<double>(?:\\.|[^"\\])*)"'
    r"|'(?P<single>(?:''|[^'])*)'"
    r"|(?P<plain>.*?)(?:(?<!\S)#|$)"
)
_HEADING_MARKS = re.compile(r"^#{1,6}(?: |$)| #+$")
# A span ends at the next mark of its kind or not at all, which keeps the search linear.
_INLINE_MARKS = re.compile(
    r"""
    (?<!`) (?P<ticks>`++) (?P<code>[^`]++) (?P=ticks) (?!`)
    | (?<![\w\]]) !? \[ (?P<linked>[^\[\]]++) \] \( [^\s()]*+ \)
    | (?<![^\s(\["'“‘]) (?!_\w+_\b)  # not within a word or a path, nor a name such as __init__
      (?P<mark>\*{1,3}+|_{1,2}+|~~) (?![\s./])  # nor a glob
      (?P<marked>(?>(?:(?!(?P=mark)).)+)) (?<=\S) (?P=mark) (?![\w*])
    """,
    re.VERBOSE,
)
_WORDED_LINE = re.compile(r"^[^\w\n]*\w.*", re.MULTILINE)
_CHARS_SEARCHED_FOR_A_LINE = 8192
_LONGEST_FRONT_MATTER = 32_768


def is_note(path: str) -> bool:
    return path.startswith(NOTES + "/") and path.lower().endswith(".md")


def one_line(text: str) -> str:
    """The text with one space in place of each run of spaces, line ends and NULs."""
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
    return _shortened(_whole_first_line(body))


def without_marks(words: str) -> str:
    """A line of Markdown without its marks for emphasis, code and links."""
    return _INLINE_MARKS.sub(
        lambda found: found["code"] or without_marks(found["marked"] or found["linked"]), words
    )


def describe(text: str, path: str) -> str:
    """What a listing shows for a note that starts with `text`, header or no header."""
    description, body = split_header(text)
    return description or _derived(body, path)


def leading_headers(text: str) -> tuple[list[str], str]:
    """The descriptions of all the headers at the top of a text, and what follows them."""
    descriptions = []
    at = 0
    while found := _HEADER_AFTER_BLANK_LINES.match(text, at):
        descriptions.append(one_line(found[1]))
        at = found.end()
    return descriptions, text[at:]


def with_header(text: str, path: str, was: str = "", description: str | None = None) -> str:
    """`text` as a note with exactly one header. `was` is the note's text until now.

    The description is the first of: `description`, the text's own header, the earlier one, the front
    matter, the first heading or line, the file's name. Further headers that the note already had belong
    to its body, as in a migrated note whose content had one of its own.
    """
    own, body = leading_headers(text)
    earlier = leading_headers(was)[0]
    if len(own) == 1 and not description and _is_untouched(text, was):
        return text
    newline = usual_line_end(text[: len(text) - len(body)] or text)
    if newline == "\r" and body.startswith("\n"):  # the two would read as one line end
        newline = "\r\n"
    candidates = (one_line(description or ""), *own, *earlier[:1])
    chosen = next(filter(None, candidates), None) or _derived(body, path)
    kept = "".join(header(extra, newline) for extra in own[1:] if extra in earlier[1:])
    return header(chosen, newline) + kept + body


def _is_untouched(text: str, was: str) -> bool:
    """Whether both start with the very same header, which then keeps its own spaces and line ends."""
    now = _HEADER.match(text)
    before = _HEADER.match(was)
    if not now or not before or now[0] != before[0]:
        return False
    has_description = bool(one_line(now[1]))
    return has_description and now[0].endswith(("\r", "\n"))


def _derived(body: str, path: str) -> str:
    """A description for a note that has none: from its front matter, its first line or else its name."""
    if from_front_matter := _from_front_matter(body):
        return from_front_matter
    first = without_marks(_whole_first_line(body))
    return _shortened(one_line(first)) or _stem(path)


def _whole_first_line(body: str) -> str:
    """The first line with words in it after any front matter, without the marks of a heading."""
    start = _with_plain_line_ends(body[:_CHARS_SEARCHED_FOR_A_LINE])
    front_matter = _FRONT_MATTER.match(start)
    worded = _WORDED_LINE.search(start[front_matter.end() :] if front_matter else start)
    line = worded[0] if worded else start.strip().partition("\n")[0]
    return _HEADING_MARKS.sub("", one_line(line))


def _from_front_matter(body: str) -> str:
    front_matter = _FRONT_MATTER.match(_with_plain_line_ends(body[:_LONGEST_FRONT_MATTER]))
    if front_matter is None:
        return ""
    fields = {key.lower(): value for key, value in _FIELD.findall(front_matter[1])}
    for key in ("description", "summary", "title"):
        if words := _scalar(one_line(fields.get(key, ""))):
            return _shortened(words)
    return ""


def _scalar(value: str) -> str:
    """The words of a YAML value. Much front matter is not valid YAML (`title: Re: rent`), so no parser is used."""
    found = _SCALAR.match(value)
    assert found is not None
    if found["double"] is not None:
        with suppress(ValueError):
            return one_line(replace_surrogates(json.loads(found[0])))
    if found["single"] is not None:
        return one_line(found["single"].replace("''", "'"))
    words = one_line(found["block"] or found["double"] or found["plain"] or "")
    return "" if words in ("null", "~") else words


def _with_plain_line_ends(text: str) -> str:
    return with_line_feeds(text, usual_line_end(text) == "\r")


def _shortened(words: str) -> str:
    return words if len(words) <= _DERIVED_CHARS else words[: _DERIVED_CHARS - 1].rstrip() + "…"


def _stem(path: str) -> str:
    name = path.rpartition("/")[2].encode(errors="replace").decode()
    return one_line(name[: -len(".md")]) or name
