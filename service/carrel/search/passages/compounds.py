"""Words with punctuation in them: amounts such as `18,450.00`, and compounds such as `e-mail`, `7(a)` and `AT&T`.

A text is split at punctuation, so the index has their parts anyway. This adds each one as a whole, in one spelling.
"""

import re
from itertools import pairwise

from carrel.search.passages.spellings import fold

_MOST_PARTS = 7

AMOUNT = re.compile(
    r"""
    (?=\d) (?<!\d) (?<!\d[.,])
    (?:
        (?P<grouped>
            (?!0) \d{1,3} (?P<separator>[,.'’\u066c \u00a0\u2009\u202f]) \d{3} (?:(?P=separator)\d{3}){0,5}
          | \d{1,2} (?:,\d\d){1,5} ,\d{3}  # lakhs and crores
        )
      | (?P<plain>\d++) (?=[.,\u066b]\d)
    )
    (?: [.,\u066b] (?P<fraction>\d{1,2}) )?
    (?![.,\u066b]?\d)
    """,
    re.VERBOSE,
)

# Of the scripts that put spaces between words, with their accents, ligatures and the soft hyphen.
_LETTER = "[0-9A-Za-z\u00ad\u00c0-\u05bd\u05bf-\u05f2\u0620-\u0dff\u1e00-\u1fff\ufb00-\ufb06]"
_JOINER = r"""
    [-\u2010-\u2013./&_:@\u05be\u05f4\u200c]
  | [-\u2010] \r?\n [ ]*+                    # a word that is broken at a line's end
  | \)?\(                                    # 7(a)(ii)
  | (?<=\d) \)? [ \u00a0] \( (?=[A-Za-z]{1,4}\))  # 7 (a)
  | ['’](?=[A-Z])                            # O'Brien, but not tenant's
  | "(?=[\u05d0-\u05ea])                     # a Hebrew abbreviation
"""
_JOINERS = re.compile(_JOINER, re.VERBOSE)
COMPOUND = re.compile(
    rf"(?<!{_LETTER}) {_LETTER}++ (?: (?:(?:{_JOINER}){_LETTER}++)+ | (?:\+\+?|\#)(?!{_LETTER}) )", re.VERBOSE
)
_PHRASE = re.compile(r"[^\W\d_]{3,}+(?:[\W_]++[^\W\d_]{2,}+)+")


def words_of_amount(amount: re.Match[str]) -> list[str]:
    """Its whole part without separators, and also with its decimals if it has any."""
    whole = _squeezed(amount["grouped"] or amount["plain"])
    fraction = _squeezed(amount["fraction"] or "")
    if fraction in ("", "00"):
        return [whole]
    return [whole, f"{whole}.{fraction}"]


def words_of_compound(compound: str) -> list[str]:
    """Each two neighbouring parts as one word, and each longer beginning. So `7(a)(ii)` is found as `7(a)` too."""
    if compound.endswith(("+", "#")):  # C++, A+
        name = compound.rstrip("+#")
        return [_squeezed(name) + compound.removeprefix(name)]
    parts = [part for part in map(_squeezed, _JOINERS.split(compound)) if part]
    if len(parts) > _MOST_PARTS:
        return []
    groups = [*map(list, pairwise(parts)), *(parts[:count] for count in range(3, len(parts) + 1))]
    return list(dict.fromkeys(map(join_parts, groups)))


def is_phrase(compound: str) -> bool:
    """Whether it is made of ordinary words, as `long-term` is, so that it means the same with spaces."""
    return _PHRASE.fullmatch(compound) is not None


def join_parts(parts: list[str]) -> str:
    """Folded words as one. A point stays between digits, so that `3.12` is neither `31.2` nor `312`."""
    joined = parts[0]
    for part in parts[1:]:
        if joined[-1].isdigit() and part[0].isdigit():
            joined += "."
        joined += part
    return joined


def _squeezed(text: str) -> str:
    return fold(text).replace(" ", "")
