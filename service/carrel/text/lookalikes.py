"""Characters that a person or a model types in place of each other, such as curly and straight quotes.

File names, globs and searched phrases are all compared by `plain_spelling`.
"""

import re
import unicodedata

LOOKALIKES = {
    "'": "\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4\u2039\u203a",
    '"': "\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    " ": "\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "": "\u00ad\u200b\u200e\u200f\u2060\ufeff",
}
"""For each plain character, those that stand for it. The last ones are invisible."""

_PLAIN_BY_LOOKALIKE = {char: plain for plain, others in LOOKALIKES.items() for char in others}
_ANY_LOOKALIKE = re.compile(f"[{''.join(_PLAIN_BY_LOOKALIKE)}]")


def composed(text: str) -> str:
    """Return the text in NFC, so that its Unicode normal forms count as one spelling."""
    return unicodedata.normalize("NFC", text)


def has_own_typography(typed: str, stored: str) -> bool:
    """Whether `typed` has a special quote, dash or space that `stored` lacks.

    Such a character was typed on purpose, and not because the keyboard has no other.
    """
    return any(char not in stored for char in _ANY_LOOKALIKE.findall(typed))


def plain_spelling(text: str) -> str:
    """Return the text with plain quotes, dashes and spaces, in NFC. Texts that look the same are then equal."""
    if text.isascii():
        return text
    return composed(_ANY_LOOKALIKE.sub(lambda found: _PLAIN_BY_LOOKALIKE[found[0]], text))
