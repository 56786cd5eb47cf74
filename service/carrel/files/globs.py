"""Matching paths against a glob: `*`, `?`, `[a-z]`, `{a,b}`, `**` and a leading `!`.

`compile_glob` translates one into a regular expression for an engine that matches in linear time.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from carrel.errors import CarrelError, quoted
from carrel.files import regex
from carrel.text.encodings import replace_surrogates
from carrel.text.lookalikes import plain_spelling

_TOKEN = re.compile(
    r"(?P<folders>(?<![^/{,])\*\*+/)|(?P<deep>\*\*+)|\[(?P<set>[!^]?+\]?+(?:\[:[a-z]+:\]|[^\]])*+)\]|\\(?P<escaped>.)|.",
    re.DOTALL,
)
_RANGE = re.compile(r"\[:[a-z]+:\]|(.)(?:-(.))?", re.DOTALL)
_BACKSLASH_AS_SLASH = re.compile(r"\\(?![][{},!])")
_WILD = re.compile(r"[][*?{}\\]")
_WILDCARDS = {"*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Glob:
    """A glob, bound to the folder that is listed or searched."""

    _matches: Callable[[str], bool]
    _negated: bool
    on_paths: bool
    """It has a `/` or `**`. Without one it is matched against names."""
    _names_suffice: bool
    """A name alone tells whether its path matches."""
    _starts: tuple[str, ...]
    """Every match starts with one of these."""
    _most_slashes: float
    """No match has more slashes than this."""
    _leaves_out: Callable[[str], bool] | None
    """For `!name`: whether a folder, with its `/`, is or lies in a folder of that name."""

    def select(self, prefix: str, names: list[str]) -> list[str]:
        """Those of the names in the folder `prefix` (with its `/`) that match."""
        if self._leaves_out and self._leaves_out(plain_text(prefix)):
            return []
        subjects = names if self._names_suffice else [prefix + name for name in names]
        if not "".join(subjects).isascii():
            subjects = list(map(plain_text, subjects))
        if subjects is names and not self._negated:
            return list(filter(self._matches, names))
        hits = map(self._matches, subjects)
        return [name for name, hit in zip(names, hits, strict=True) if hit != self._negated]

    def reaches(self, folder: str) -> bool:
        """Whether anything in this folder could match."""
        if self._leaves_out:
            return not self._leaves_out(plain_text(folder) + "/")
        if self._negated or not self.on_paths:
            return True
        folder = plain_text(folder) + "/"
        if folder.count("/") > self._most_slashes:
            return False
        return any(folder.startswith(start) or start.startswith(folder) for start in self._starts)


def compile_glob(glob: str, prefix: str) -> Glob:
    """A glob for use in the folder whose paths start with `prefix`.

    One with a `/` may start there or at the root, since people write both.
    """
    return _compile(plain_text(glob), plain_text(prefix))


def plain_text(text: str) -> str:
    """A glob or a path in the one spelling in which the two are compared."""
    return plain_spelling(replace_surrogates(text))


@lru_cache(maxsize=32)
def _compile(glob: str, base: str) -> Glob:
    negated = glob.startswith("!") and len(glob) > 1
    body = glob.removeprefix("!") if negated else glob
    body = _BACKSLASH_AS_SLASH.sub("/", body)
    on_paths = "/" in body or "**" in body
    body = re.sub(r"^(?:\.?/)+", "", body)
    if body.endswith("/") or not body:
        body += "**"
    last = body.removeprefix("**/")
    names_suffice = not on_paths or (last != body and "/" not in last and "**" not in last)
    try:
        # A name such as `#1 [draft].md`, pasted as it is, finds itself too.
        expression = f"(?:{_translate(last if names_suffice else body)}|{regex.escape(body)})"
        lead = f"(?:{regex.escape(base)})?" if on_paths and base else ""
        test = regex.tester(rf"(?s:\A{lead}{expression}\z)")
        leaves_out = None
        if negated and not re.search(r"[*?]", last):
            above = f"{regex.escape(base)}(?:.*/)?" if names_suffice else lead
            leaves_out = regex.tester(rf"(?s:\A{above}{expression}/)")
    except regex.BadRegexError as error:
        raise CarrelError(
            "invalid_pattern",
            f"The glob {quoted(glob)} does not parse: {error}.",
            "Write it like `*.md`, `drafts/**/*.txt` or `*.{pdf,docx}`. `\\[` and `\\{` are plain brackets.",
            for_programs=True,
        ) from None
    fixed_start = _WILD.split(body, maxsplit=1)[0]
    starts = (fixed_start, base + fixed_start)
    most_slashes = float("inf") if "**" in body else base.count("/") + body.count("/")
    return Glob(test, negated, on_paths, names_suffice, starts, most_slashes, leaves_out)


def _translate(glob: str) -> str:
    """A glob as a regular expression."""
    parts = []
    open_braces = 0
    for token in _TOKEN.finditer(glob):
        text = token[0]
        if token["folders"]:
            parts.append("(?:.*/)?")
        elif token["deep"]:
            parts.append(".*")
        elif token["set"]:
            parts.append(_character_set(token["set"]))
        elif text == "[":
            raise regex.BadRegexError("a `[` is not closed")
        elif text == "{":
            parts.append("(?:")
            open_braces += 1
        elif open_braces and text == ",":
            parts.append("|")
        elif open_braces and text == "}":
            parts.append(")")
            open_braces -= 1
        else:
            parts.append(_WILDCARDS.get(text) or regex.escape(token["escaped"] or text))
    if open_braces:
        raise regex.BadRegexError("a `{` is not closed")
    return "".join(parts)


def _character_set(members: str) -> str:
    """What stands between `[` and `]`, as a class of characters that never holds the slash."""
    negation = ""
    if members.startswith(("!", "^")):
        negation = "^"
        members = members[1:]
    ranges = ""
    for found in _RANGE.finditer(members):
        ends = [regex.escape(end) for end in found.groups() if end]
        ranges += "-".join(ends) or found[0]  # a named class, such as `[:digit:]`, has no ends
    return f"[[{negation}{ranges}]&&[^/]]"
