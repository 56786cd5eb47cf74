"""`re`, by way of Monty's own, whose `$` misses a last line feed and which misreads escapes in a replacement."""

import re
from typing import Any

I = IGNORECASE = re.IGNORECASE  # noqa: E741
M = MULTILINE = re.MULTILINE
S = DOTALL = re.DOTALL
X = VERBOSE = 64
U = UNICODE = NOFLAG = 0
Match = re.Match
error = PatternError = re.error
escape = re.escape

_ESCAPE_OR_SET = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}
_patterns: dict[tuple[str, int], "Pattern"] = {}
_templates: dict[str, list[tuple[str, Any]]] = {}


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self.flags = flags
        if flags & VERBOSE:
            pattern = _without_layout(pattern)
            flags -= VERBOSE
        self._plain = re.compile(pattern, flags)
        self._for_whole_lines = self._plain
        if "$" in pattern and not flags & MULTILINE and not re.match(r"\(\?[a-z]*m[a-z]*\)", pattern):
            self._for_whole_lines = re.compile(_with_python_ends(pattern), flags)

    def _for(self, string: Any) -> Any:
        """The form with a look-ahead is slower, so only a text that needs it gets it."""
        if isinstance(string, str) and string.endswith("\n"):
            return self._for_whole_lines
        return self._plain

    def search(self, string: str) -> Any:
        return self._for(string).search(string)

    def match(self, string: str) -> Any:
        return self._for(string).match(string)

    def fullmatch(self, string: str) -> Any:
        return self._for(string).fullmatch(string)

    def findall(self, string: str) -> Any:
        return self._for(string).findall(string)

    def finditer(self, string: str) -> Any:
        return self._for(string).finditer(string)

    def split(self, string: str, maxsplit: int = 0) -> Any:
        return self._for(string).split(string, maxsplit=maxsplit)

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        if isinstance(repl, str) and "\\" not in repl:
            return self._for(string).sub(repl, string, count=count)
        return self.subn(repl, string, count)[0]

    def subn(self, repl: Any, string: str, count: int = 0) -> tuple[str, int]:
        matches = list(self.finditer(string))[: count or None]
        pieces = []
        position = 0
        for found in matches:
            pieces.append(string[position : found.start()])
            pieces.append(_expand(repl, found) if isinstance(repl, str) else repl(found))
            position = found.end()
        pieces.append(string[position:])
        return "".join(pieces), len(matches)


def _without_layout(pattern: str) -> str:
    pieces = re.findall(f"(?s){_ESCAPE_OR_SET}|#[^\n]*|.", pattern)
    return "".join([piece for piece in pieces if piece[0] not in "# \t\n\r\v\f"])


def _with_python_ends(pattern: str) -> str:
    pieces = re.findall(f"(?s){_ESCAPE_OR_SET}|.", pattern)
    return "".join([r"(?=\n?\Z)" if piece == "$" else piece for piece in pieces])


def _expand(template: str, found: Any) -> str:
    if template not in _templates:
        pieces = re.findall(r"(?s)\\g<\w+>|\\0[0-7]{0,2}|\\[0-7]{3}|\\\d\d?|\\.?|[^\\]+", template)
        _templates[template] = [_meaning_of(piece) for piece in pieces]
    return "".join(
        [text if group is None else found.group(group) or "" for text, group in _templates[template]]
    )


def _meaning_of(piece: str) -> tuple[str, Any]:
    """The text that a piece of a replacement stands for, or else its group."""
    if not piece.startswith("\\"):
        return piece, None
    code = piece[1:]
    if code.startswith("g<"):
        name = code[2:-1]
        return "", int(name) if name.isdigit() else name
    if code.startswith("0") or len(code) == 3:
        return chr(int(code, 8)), None
    if code.isdigit():
        return "", int(code)
    if code in _ESCAPES:
        return _ESCAPES[code], None
    if not code or (code.isascii() and code.isalpha()):
        raise re.error(f"bad escape {piece}")
    return piece, None


def compile(pattern: Any, flags: int = 0) -> Pattern:
    if isinstance(pattern, Pattern):
        return pattern
    if (pattern, flags) not in _patterns:
        if len(_patterns) >= 512:
            _patterns.clear()
        _patterns[pattern, flags] = Pattern(pattern, flags)
    return _patterns[pattern, flags]


def search(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).search(string)


def match(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).match(string)


def fullmatch(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).fullmatch(string)


def findall(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).findall(string)


def finditer(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).finditer(string)


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).sub(repl, string, count)


def subn(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> tuple[str, int]:
    return compile(pattern, flags).subn(repl, string, count)
