"""Escapes for file names that text cannot carry: those with a control character, or a byte that is not UTF-8.

Models are shown `\\u000a` or `\\udce9` in its place, and every path argument takes that spelling back.
"""

import re

_NEEDS_ESCAPE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_ESCAPE = re.compile(r"\\u(00[01][0-9a-f]|007f|0085|202[89]|dc[89a-f][0-9a-f])")


def escape(path: str) -> str:
    """A path as a model is shown it."""
    if path.isprintable():
        return path
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", path)


def unescape(path: str) -> str:
    """Undo `escape`. Any other backslash stays, and is later read as a separator."""
    if "\\" not in path:
        return path
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), path)
