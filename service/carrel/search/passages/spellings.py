"""One spelling for all the ways in which a word is typed, and the other spellings under which it is found too."""

import re
import unicodedata
from itertools import product

SIGNS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
"""For `bytes.translate`: all of ASCII but letters and digits becomes a space."""

_BEYOND_ASCII = re.compile("[^\x00-\x7f][^a-z0-9]*")
# Of Latin, Greek and Cyrillic (but й is a letter of its own), the vowel signs of Hebrew and Arabic, and the nukta.
_ACCENTS = re.compile(
    "(?<!и)[\u0300-\u036f]"
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u093c\u09bc\u0a3c\ufe00-\ufe0f]"
)
_TYPED_IN_PLACE_OF = {
    "o": "ø",
    "l": "ł",
    "d": "đð",
    "h": "ħ",
    "i": "ı",
    "ae": "æ",
    "oe": "œ",
    "th": "þ",
    "г": "ґ",
    "\u064a": "\u06cc\u0649\u06d2",  # Arabic yeh: the Persian one, alef maksura, and Urdu's
    "\u0643": "\u06a9\u06aa",  # kaf
    "\u0647": "\u0629\u06be\u06c1\u06c3\u06d5",  # heh: teh marbuta, and the Urdu and Persian ones
    "\u0627": "\u0671",  # alef
    "\u0902": "\u0901",  # the two nasal signs of Devanagari
    "": "\u02bb",  # the okina
    " ": " \u02bc\u200b\u200c",
}
"""For each plain letter, those that count as it."""
_ACCENTS_WRITTEN_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})

# Each prefix is one choice from each list: a conjunction, a preposition, the article.
_HEBREW_PREFIXES = ["", "ו"], ["", "ש", "כש"], ["", "ב", "כ", "ל", "מ"], ["", "ה"]
_ARABIC_PREFIXES = ["", "و", "ف"], ["", "ب", "ك", "ل", "ال", "بال", "كال", "لل"]
_PERSIAN_PREFIXES = (["مي", "نمي"],)
_AMHARIC_PREFIXES = (["የ", "በ", "ለ", "ከ"],)
_PREFIXES = {
    "".join(choice)
    for lists in (_HEBREW_PREFIXES, _ARABIC_PREFIXES, _PERSIAN_PREFIXES, _AMHARIC_PREFIXES)
    for choice in product(*lists)
}
_LONGEST_PREFIX = max(map(len, _PREFIXES))
_ARTICLES = ("ה", "ال", "لل")


class _LetterTable(dict[int, str]):
    """For `str.translate`: what is no part of a word becomes a space, and what is invisible goes."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Nd":  # a digit of any script
            return self.setdefault(code, str(unicodedata.digit(character)))
        if category == "Cf":
            return ""
        if "ぁ" <= character <= "ゖ":  # hiragana, as katakana
            return self.setdefault(code, chr(code + ord("ァ") - ord("ぁ")))
        return self.setdefault(code, character) if category[0] in "LMN" else " "


_letters = _LetterTable(
    {ord(letter): plain for plain, letters in _TYPED_IN_PLACE_OF.items() for letter in letters}
)


def fold(text: str) -> str:
    """The text's words between spaces, spelled alike in every case, accent and Unicode form."""
    plain = text.encode(errors="replace").translate(SIGNS_TO_SPACES).lower().decode()
    return plain if plain.isascii() else _BEYOND_ASCII.sub(_fold_beyond_ascii, plain)


def _fold_beyond_ascii(stretch: re.Match[str]) -> str:
    # Signs go first, since ™ would become letters.
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", stretch[0].translate(_letters)).casefold())
    return unicodedata.normalize("NFC", bare).translate(_letters)


def other_spellings(text: str) -> list[str]:
    """The folded words that a text's words may also be: `Müller` as `mueller`, and without an attached prefix."""
    if text.isascii():
        return []
    words = fold(text).split()
    written_out = fold(unicodedata.normalize("NFC", text).lower().translate(_ACCENTS_WRITTEN_OUT)).split()
    others = [word for word in written_out if word not in words]
    for word in words:
        others += _without_prefixes(word)
    return others


def _without_prefixes(word: str) -> list[str]:
    """What is left by each prefix that the word may have. Only a dictionary could tell which is one."""
    rests = []
    for length in range(1, _LONGEST_PREFIX + 1):
        prefix, rest = word[:length], word[length:]
        shortest_rest = 2 if prefix.endswith(_ARTICLES) else 3
        if prefix in _PREFIXES and len(rest) >= shortest_rest:
            rests.append(rest)
    return rests
