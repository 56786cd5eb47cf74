"""Compiling a caller's regular expression. Start at `compile_pattern`.

The pattern is rewritten so that it cannot match a line feed. One call then runs over a whole buffer and still matches
within lines. Rewriting also finds the *needles*, the plain text that every match must hold, for `filters.py`.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from carrel.errors import CarrelError, quoted
from carrel.files import regex

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|b\{[a-z-]+\}|[pP]\w|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.|\Z)"
_TOKEN = re.compile(
    rf"(?P<escape>{_ESCAPE})"
    r"|(?P<repeat>[*+?]|\{(?:\d+(?:, ?\d*)?|,\d+)\})"
    r"|\(\?(?P<flags>[a-zA-Z-]*)(?P<scope>[:)])"
    r"|(?P<group>\((?:\?P?<\w+>|\?)?)"
    r"|.",
    re.DOTALL,
)
_SET_TOKEN = re.compile(rf"{_ESCAPE}|\[:\^?[a-z]+:\]|(?:&&|--|~~)\[|.", re.DOTALL)
_ANCHORS = {r"\A": "^", r"\z": "$", r"\Z": "$"}
_WIDE_CLASSES = (r"\s", r"\D", r"\W", r"\p", r"\P")
_LINE_FEED = re.compile(r"\n|\\n|\\[xuU](?:0+[aA]|\{0*[aA]\})")
_LITERAL_HINT = "To find these very characters, set `literal` to true, or put a `\\` before each of ()[]*+?|."


@dataclass(frozen=True)
class Pattern:
    """A compiled pattern, and what is known of any text that it matches."""

    regex: regex.LineRegex
    needles: tuple[tuple[str, ...], ...]
    """A matching line holds all the strings of one of these, but for their case."""
    ignores_case: bool
    """Whether at least one part of it does."""
    is_ascii_text: bool
    """It is plain ASCII text, so bytes that are not UTF-16 or UTF-32 can be searched as they are."""
    plain: tuple[str, ...]
    """Its alternatives, if each is nothing but plain text."""


@lru_cache(maxsize=16)
def compile_pattern(pattern: str, literal: bool, ignore_case: bool) -> Pattern:
    """Compile a pattern, or with `literal` these very characters. Raises `invalid_pattern`."""
    rewriter = _Rewriter(ignore_case)
    try:
        pattern.encode()
        if literal:
            for char in pattern:
                rewriter.add_character(char)
        else:
            rewriter.parse(pattern)
        plain = rewriter.plain_alternatives()
        is_exact_text = len(plain) == 1 and not rewriter.ignores_case
        compiled = regex.PlainText(plain[0]) if is_exact_text else regex.LineRegex(rewriter.expression())
    except UnicodeEncodeError:
        raise CarrelError("invalid_pattern", "The pattern holds a lone surrogate.", "Remove it.") from None
    except regex.BadRegexError as error:
        hint = "Use smaller counts in `{}`." if "size limit" in str(error) else _LITERAL_HINT
        detail = f"The pattern {quoted(pattern)} does not parse: {error}."
        raise CarrelError("invalid_pattern", detail, hint) from None
    needles = tuple(tuple(filter(None, strings)) for strings in rewriter.needles)
    return Pattern(compiled, needles, rewriter.ignores_case, rewriter.is_ascii_text, plain)


class _Rewriter:
    """Takes the line feed out of every class, and notes the plain text that a match must hold."""

    def __init__(self, ignore_case: bool) -> None:
        self._parts: list[str] = []
        self._caseless = [ignore_case]  # for each open group
        self._repeatable = False
        self.needles = [[""]]
        """For each alternative, its runs of plain text. The last run of the last one is still growing."""
        self.ignores_case = False
        self.is_ascii_text = True
        self.has_flags = False
        """Whether it sets flags anywhere but at its start."""

    def plain_alternatives(self) -> tuple[str, ...]:
        """The pattern's alternatives if each is nothing but plain text, and otherwise none."""
        if self.has_flags:
            return ()
        alternatives = []
        for text, *further_runs in self.needles:
            if further_runs or not text:
                return ()
            alternatives.append(text)
        return tuple(alternatives)

    def expression(self) -> str:
        if len(self._caseless) > 1:
            raise regex.BadRegexError("a `(` is not closed")
        return "".join(self._parts)

    def parse(self, pattern: str) -> None:
        offset = 0
        while token := _TOKEN.match(pattern, offset):
            text = token[0]
            offset = token.end()
            if token["escape"]:
                self._add_escape(text)
            elif token["repeat"]:
                self._add_repeat(text)
            elif token["scope"] or token["group"]:
                self._open_group(token)
            elif text == "[":
                members, offset = _character_set(pattern, offset)
                self._add_special_atom(f"[{members}&&[^\\n]]")
            elif text in ")|":
                self._close_or_branch(text)
            elif text in ".^$":
                self._add_special_atom(text)
            else:
                self.add_character(text)

    def add_character(self, char: str) -> None:
        if char == "\n":
            raise _line_break_error()
        self._add_atom(regex.escape(char))
        self.is_ascii_text &= char.isascii()
        if len(self._caseless) == 1:
            self.needles[-1][-1] += char

    def _add_atom(self, atom: str) -> None:
        # Each atom carries its own flag, since a group's flags are not passed on.
        self._parts.append(f"(?i:{atom})" if self._caseless[-1] else atom)
        self.ignores_case |= self._caseless[-1]
        self._repeatable = True

    def _add_special_atom(self, atom: str) -> None:
        """Add something that is not a plain character, such as a class or an anchor. It ends the current needle."""
        self._add_atom(atom)
        self.is_ascii_text = False
        self.needles[-1].append("")

    def _add_escape(self, text: str) -> None:
        if _LINE_FEED.fullmatch(text):
            raise _line_break_error()
        if len(text) == 1:
            raise regex.BadRegexError("it ends with a `\\`")
        if text[1].isdigit():
            raise _not_linear_error("Backreferences")
        if not text[1].isalnum() and text[1] not in "<>":
            self.add_character(text[1])
        elif text.startswith(_WIDE_CLASSES):
            self._add_special_atom(f"[{text}&&[^\\n]]")
        else:
            self._add_special_atom(f"(?:{_ANCHORS.get(text, text)})")

    def _add_repeat(self, text: str) -> None:
        if not self._repeatable:
            raise CarrelError(
                "invalid_pattern",
                f"The pattern has a `{text}` with nothing before it to repeat.",
                "It is a regular expression: `.*` is any text, and `glob` picks files by name. "
                + _LITERAL_HINT,
                for_programs=True,
            )
        self._parts.append(text.replace("{,", "{0,").replace(" ", ""))
        # In `ab+?` the `b` is certain and in `ab+*` it is not. Dropping it is right for both.
        if len(self._caseless) == 1:
            self.needles[-1][-1] = self.needles[-1][-1][:-1]
        self.needles[-1].append("")

    def _open_group(self, token: re.Match[str]) -> None:
        if token["group"] == "(?":
            raise _not_linear_error("Lookahead, lookbehind and other `(?…)` groups")
        on, _, off = (token["flags"] or "").partition("-")
        unknown = (set(on) - set("imsuUR")) | (set(off) - set("imsUR"))
        if unknown:
            raise regex.BadRegexError(f"the flag `{min(unknown)}` is not supported")
        caseless = "i" not in off and ("i" in on or self._caseless[-1])
        self._repeatable = False
        if token["scope"] == ")":
            self._caseless[-1] = caseless
            if self._parts:
                self.has_flags = True
        else:
            self._caseless.append(caseless)
            self._parts.append("(?:")
            self.needles[-1].append("")

    def _close_or_branch(self, text: str) -> None:
        if text == ")":
            if len(self._caseless) == 1:
                raise regex.BadRegexError("a `)` has no `(`")
            self._caseless.pop()
        elif len(self._caseless) == 1:
            self.needles.append([""])
        self._parts.append(text)
        self._repeatable = text == ")"


def _character_set(pattern: str, offset: int) -> tuple[str, int]:
    """Read the set whose `[` lies just before `offset`. Returns it and its end. A `[` inside is plain, as in grep."""
    parts = ["["]
    depth = 1
    while token := _SET_TOKEN.match(pattern, offset):
        text = token[0]
        offset = token.end()
        is_first_member = parts in (["["], ["[", "^"])
        if text == "[" or (text == "]" and is_first_member):
            text = "\\" + text
        elif text in ("&&[", "--[", "~~["):
            depth += 1
        elif text == "]":
            depth -= 1
        parts.append(text)
        if depth == 0:
            return "".join(parts), offset
    raise regex.BadRegexError("a `[` is not closed")


def _line_break_error() -> CarrelError:
    return CarrelError(
        "invalid_pattern",
        "The pattern holds a line break, and a match never spans lines.",
        "Set `phrase` to find words across a line end, or search for one line and set `context`.",
        for_programs=True,
    )


def _not_linear_error(what: str) -> CarrelError:
    return CarrelError(
        "invalid_pattern",
        f"{what} are not supported, since a search must take linear time.",
        f"Write the pattern without them. {_LITERAL_HINT}",
    )
