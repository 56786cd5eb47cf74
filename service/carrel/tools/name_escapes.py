"""Names that text cannot carry: those with a control character, or with a byte that is not UTF-8.

Models are shown `\\u000a` or `\\udce9` in its place, and every path argument takes that spelling back.
"""

import re

_ODD = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_ESCAPE = re.compile(r"\\u(00[01][0-9a-f]|007f|0085|202[89]|dc[89a-f][0-9a-f])")


def escape(path: str) -> str:
    return path if path.isprintable() else _ODD.sub(lambda odd: f"\\u{ord(odd[0]):04x}", path)


def unescape(path: str) -> str:
    """Any other backslash stays, and is a separator."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), path) if "\\" in path else path
