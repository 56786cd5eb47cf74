"""Globs: `*`, `?`, `[a-z]`, `{a,b}`, `**` and a leading `!`, matched in linear time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from carrel.errors import CarrelError, quoted
from carrel.files import regex
from carrel.text.encodings import shown

_TOKEN = re.compile(
    r"(?P<folders>(?<![^/{,])\*\*+/)|(?P<deep>\*\*+)|\[(?P<set>[!^]?+\]?+(?:\[:[a-z]+:\]|[^\]])*+)\]|\\(?P<escaped>.)|.",
    re.DOTALL,
)
_RANGE = re.compile(r"\[:[a-z]+:\]|(.)(?:-(.))?", re.DOTALL)
_BACKSLASH_AS_SLASH = re.compile(r"\\(?![][{},!])")
_WILD = re.compile(r"[][*?{}\\]")
_SIMPLE = {"*": "[^/]*", "?": "[^/]", "{": "(?:"}


@dataclass(frozen=True)
class Glob:
    """A glob, bound to the folder that is listed or searched."""

    _test: Callable[[str], bool]
    _negated: bool
    on_paths: bool
    """It has a `/` or `**`. Without one it is matched against names."""
    _names_suffice: bool
    _starts: tuple[str, ...]
    """Every match starts with one of these."""
    _slashes: float
    """No match has more."""

    def select(self, prefix: str, names: list[str]) -> list[str]:
        """Those of the names in the folder `prefix` (with its `/`) that match."""
        subjects = names if self._names_suffice else [prefix + name for name in names]
        if not "".join(subjects).isascii():
            subjects = list(map(shown, subjects))
        if subjects is names and not self._negated:
            return list(filter(self._test, names))
        hits = map(self._test, subjects)
        return [name for name, hit in zip(names, hits, strict=True) if hit != self._negated]

    def reaches(self, folder: str) -> bool:
        """Whether anything in this folder could match."""
        if self._negated or not self.on_paths:
            return True
        folder = shown(folder) + "/"
        return folder.count("/") <= self._slashes and any(
            folder.startswith(start) or start.startswith(folder) for start in self._starts
        )


def compile_glob(glob: str, base: str) -> Glob:
    """A glob with a `/` may start at the folder `base` or at the workspace's root, since both get written."""
    return _compile(shown(glob), "" if base == "." else shown(base) + "/")


@lru_cache(maxsize=32)
def _compile(glob: str, base: str) -> Glob:
    negated = glob.startswith("!") and len(glob) > 1
    body = _BACKSLASH_AS_SLASH.sub("/", glob[negated:])
    on_paths = "/" in body or "**" in body
    body = re.sub(r"^(?:\.?/)+", "", body)
    body += "**" if body.endswith("/") or not body else ""
    last = body.removeprefix("**/")
    names_suffice = not on_paths or (last != body and "/" not in last and "**" not in last)
    try:
        # A name such as `#1 [draft].md`, pasted as it is, finds itself too.
        expression = f"(?:{_translate(last if names_suffice else body)}|{regex.escape(body)})"
        lead = f"(?:{regex.escape(base)})?" if on_paths and base else ""
        test = regex.tester(rf"(?s:\A{lead}{expression}\z)")
    except regex.BadRegexError as error:
        raise CarrelError(
            "invalid_pattern",
            f"The glob {quoted(glob)} does not parse: {error}.",
            "Write it like `*.md`, `drafts/**/*.txt` or `*.{pdf,docx}`. `\\[` and `\\{` are plain brackets.",
        ) from None
    fixed = _WILD.split(body, maxsplit=1)[0]
    slashes = float("inf") if "**" in body else base.count("/") + body.count("/")
    return Glob(test, negated, on_paths, names_suffice, (fixed, base + fixed), slashes)


def _translate(glob: str) -> str:
    parts, braces = [], 0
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
        elif braces and text in ",}":
            parts.append("|" if text == "," else ")")
            braces -= text == "}"
        else:
            parts.append(_SIMPLE.get(text) or regex.escape(token["escaped"] or text))
            braces += text == "{"
    if braces:
        raise regex.BadRegexError("a `{` is not closed")
    return "".join(parts)


def _character_set(members: str) -> str:
    negated = members[0] in "!^"
    ranges = (
        "-".join(regex.escape(end) for end in found.groups() if end) or found[0]
        for found in _RANGE.finditer(members[negated:])
    )
    return f"[[{'^' * negated}{''.join(ranges)}]&&[^/]]"
