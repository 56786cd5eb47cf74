"""A cell's value as its number format shows it (ECMA-376 part 1, 18.8.31), with English separators and names."""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.sheets import dates

_TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[-+]|y+|m+|d+|h+|s+|e+|g+|a{3,}|.',
    re.IGNORECASE | re.DOTALL,
)
_CONDITION = re.compile(r"\[([<>=]{1,2})\s*(-?[\d.]+)\]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)

BUILT_IN = dict(enumerate(("General", "0", "0.00", "#,##0", "#,##0.00")))
BUILT_IN |= dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)") | dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)")
BUILT_IN |= {9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??", 15: "d-mmm-yy", 16: "d-mmm"}
BUILT_IN |= {17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss"}
BUILT_IN |= dict.fromkeys((37, 38, 41), "#,##0;(#,##0)") | dict.fromkeys((39, 40, 43), "#,##0.00;(#,##0.00)")
BUILT_IN |= {45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0", 32: "h:mm", 33: "h:mm:ss"}
# These follow the reader's country, so they are given in the one order that nobody misreads.
BUILT_IN |= dict.fromkeys((14, *range(27, 32), *range(34, 37), *range(50, 59)), "yyyy-mm-dd")
BUILT_IN[22] = "yyyy-mm-dd hh:mm"


class _Section(NamedTuple):
    tokens: list[str]
    test: Callable[[float], bool] | None
    is_date: bool


def format_number(value: float, code: str, since_1904: bool = False) -> str:
    if code == "General" or not math.isfinite(value):
        return general(value)
    section, signed = _choose(_sections(code), value)
    if section.is_date:
        return dates.format_date(value, section.tokens, since_1904, _literal) or general(value)
    text = text_marks.one_line(_number(abs(value), section.tokens))
    if not text:
        return text_marks.hidden(general(value)) if value else ""
    return "-" + text if signed and value < 0 and re.search("[1-9]", text) else text


def text_shown(text: str, code: str) -> str:
    """A format may put words around a text too, as `"INV-"@` does."""
    if "@" not in code:
        return text
    tokens = _TOKEN.findall(code)
    last = tokens[max((at + 1 for at, token in enumerate(tokens) if token == ";"), default=0) :]
    return "".join(text if token == "@" else _literal(token) for token in last) if "@" in last else text


def general(value: float) -> str:
    """A sheet keeps 15 digits."""
    return f"{value:.15g}".upper()


@cache
def _sections(code: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    sections = []
    for tokens in groups[:3]:
        condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
        if "@" not in tokens:
            sections.append(_Section(tokens, condition and _test(condition), dates.is_format(tokens)))
    return sections if sections and code else [_Section(["General"], None, False)]


def _test(condition: re.Match[str]) -> Callable[[float], bool]:
    return lambda value: _TESTS.get(condition[1], operator.ne)(value, float(condition[2]))


def _choose(sections: list[_Section], value: float) -> tuple[_Section, bool]:
    """The section for this value, and whether a minus is put before it: one for negatives has its own."""
    if any(section.test for section in sections):
        chosen = next((each for each in sections if not each.test or each.test(value)), None)
        return chosen or _Section(["General"], None, False), not (
            chosen and {"-", "\\-", "(", "\\("} & {*chosen.tokens}
        )
    if value < 0 and len(sections) > 1:
        # Where red alone marks a loss, the text has no other way to show it.
        plain = ["".join(map(_literal, section.tokens)).strip() for section in sections[:2]]
        return sections[1], plain[0] == plain[1]
    return sections[2 if value == 0 and len(sections) > 2 else 0], True


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if len(token) > 1 and token[0] in '"\\_*':
        return {'"': token.strip('"'), "\\": token[1:], "_": " ", "*": ""}[token[0]]
    return token


def _number(value: float, tokens: list[str]) -> str:
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(general(value) if token.lower() == "general" else _literal(token) for token in tokens)
    exact = Decimal(general(value)).scaleb(2 * tokens.count("%"))
    if "/" in tokens and tokens.index("/") - 1 in places:
        return _fraction(exact, tokens, places)
    for at, token in enumerate(tokens):
        if token.lower() in ("e+", "e-"):
            return _scientific(exact, tokens[:at], token, tokens[at + 1 :])
    return _decimal(exact, tokens)


def _decimal(value: Decimal, tokens: list[str]) -> str:
    point = tokens.index(".") if "." in tokens else len(tokens)
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    commas = [at for at, token in enumerate(tokens) if token == "," and places and at > places[0]]
    grouping = [at for at in commas if any(at < place < point for place in places)]
    value = value.scaleb(-3 * (len(commas) - len(grouping)))  # each other comma stands for thousands
    decimals = sum(place > point for place in places)
    whole, _, part = f"{value.quantize(Decimal(1).scaleb(-decimals), context=_EXACT):f}".partition(".")
    before = [token for at, token in enumerate(tokens[:point]) if at not in commas]
    text = _integer(whole.lstrip("0"), before, bool(grouping))
    digits = iter(part.rstrip("0"))
    for at, token in enumerate(tokens[point:], point):
        if at not in commas:
            text += next(digits, "0" * (token == "0")) if token in _DIGITS else _literal(token)
    return text


def _integer(digits: str, tokens: list[str], grouped: bool = False) -> str:
    """Placeholders are filled from the right, and the first takes all the digits that are left."""
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(map(_literal, tokens)) + digits
    digits = digits.zfill(next((len(places) - n for n, at in enumerate(places) if tokens[at] == "0"), 0))
    pieces = ["" if token in _DIGITS else _literal(token) for token in tokens]
    for rank, digit in enumerate(reversed(digits)):
        at = places[max(len(places) - 1 - rank, 0)]
        pieces[at] = digit + ("," if grouped and rank and rank % 3 == 0 else "") + pieces[at]
    return "".join(pieces)


def _scientific(value: Decimal, mantissa: list[str], marker: str, exponent: list[str]) -> str:
    point = mantissa.index(".") if "." in mantissa else len(mantissa)
    step = max(1, sum(token in _DIGITS for token in mantissa[:point]))
    decimals = sum(token in _DIGITS for token in mantissa[point:])
    power = value.adjusted() // step * step if value else 0
    if round(value.scaleb(-power), decimals) >= 10**step:
        power += step
    sign = "-" if power < 0 else marker[1].strip("-")
    return _decimal(value.scaleb(-power), mantissa) + marker[0] + sign + _integer(str(abs(power)), exponent)


def _fraction(value: Decimal, tokens: list[str], places: list[int]) -> str:
    slash = start = tokens.index("/")
    while start - 1 in places:
        start -= 1
    end = slash + 1
    while end < len(tokens) and (tokens[end] in _DIGITS or tokens[end].isdecimal()):
        end += 1
    below = "".join(tokens[slash + 1 : end])
    fixed = int(below) if below.isdecimal() else 0
    denominator = fixed or Fraction(value).limit_denominator(max(1, 10 ** len(below) - 1)).denominator
    numerator = int((value * denominator).to_integral_value(ROUND_HALF_UP))
    whole, numerator = divmod(numerator, denominator) if places[0] < start else (0, numerator)
    text = _integer(
        str(whole or ("" if numerator else 0)), [token for token in tokens[:start] if token != ","]
    )
    return text + (f"{numerator}/{denominator}" if numerator else "") + "".join(map(_literal, tokens[end:]))
