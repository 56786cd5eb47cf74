"""From text to the terms that an index holds. A term is the hash of a stemmed word, so an index holds no text.

A text is split into *runs* at ASCII spaces and punctuation, a run gives one or more words, and a word gives a term.
"""

import hashlib
import operator
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import chain

from Stemmer import Stemmer

from carrel.search.passages.languages import stemmer_for

TERM_BITS = 40

_LONGEST_WORD = 100
_MOST_PARTS = 7  # what has more is a hash or Base64
_SIGNS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
"""For `bytes.translate`: all of ASCII but letters and digits becomes a space."""
# Of Latin, Greek and Cyrillic (but й is a letter of its own), and the vowel signs of Hebrew and Arabic.
_ACCENTS = re.compile(
    "(?<!и)[\u0300-\u036f]|[\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]"
)
_IDEOGRAPHS = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Tibetan, Burmese, Khmer, kana, and Korean, whose words carry their particles.
_SYLLABLES = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af"
_WORD = re.compile(f"(?P<unspaced>[{_IDEOGRAPHS}{_SYLLABLES}]+)|[^ {_IDEOGRAPHS}{_SYLLABLES}]+")
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}\uac00-\ud7af]")
# Where the parts of `getUser`, `HTTPServer` and `FY2018` meet.
_JOINT = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])"
)


class _LetterTable(dict[int, str]):
    """For `str.translate`: what is no part of a word becomes a space, and what is invisible goes."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Nd":  # a digit of any script
            return self.setdefault(code, str(unicodedata.digit(character)))
        if category == "Cf" and character != "\u200b":
            return ""
        return self.setdefault(code, character) if category[0] in "LMN" else " "


_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ʼ": " ", " ": " "}
_letters = _LetterTable({ord(letter): plain for letter, plain in _PLAIN_LETTERS.items()})


def fold(text: str) -> str:
    """The text's words between spaces, spelled alike in every case, accent and Unicode form."""
    if text.isascii():
        return text.encode().translate(_SIGNS_TO_SPACES).lower().decode()
    # Signs go first, since ™ would become letters.
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.translate(_letters)).casefold())
    return unicodedata.normalize("NFC", bare).translate(_letters)


def runs_of(text: str) -> list[bytes]:
    """Split a text at ASCII spaces and punctuation. This is quick, and most runs are a word that is known."""
    return text.encode(errors="replace").translate(_SIGNS_TO_SPACES).split()


def words_of(run: str) -> list[str]:
    """The folded words of a run.

    `FY2018` and `getUser` give their parts too. A script without spaces gives each pair of neighbouring characters.
    """
    words = list(_words(fold(run)))
    if len(run) > _LONGEST_WORD:
        return words
    parts = _JOINT.split(run)
    if 1 < len(parts) <= _MOST_PARTS:
        words += [part for part in _words(fold(" ".join(parts))) if len(part) > 1 and part not in words]
    return words


def _words(folded: str) -> Iterator[str]:
    for found in _WORD.finditer(folded):
        word = found[0]
        if found["unspaced"] and len(word) > 1:
            yield from map(operator.add, word, word[1:])  # each two neighbouring characters
            yield from _IDEOGRAPH.findall(word)
        else:
            yield word[:_LONGEST_WORD]


class Terms(dict[bytes, tuple[int, ...]]):
    """The terms of each run in one language and field, worked out when it is first met. For one thread."""

    def __init__(self, language: str, *, in_name: bool = False) -> None:
        self._language = language
        self._field = "name" if in_name else "text"
        self._stemmers: dict[str, Stemmer] = {}
        self.of_word = cache(self._of_word)

    def __missing__(self, run: bytes) -> tuple[int, ...]:
        terms = self[run] = tuple(map(self.of_word, words_of(run.decode())))
        return terms

    def of_text(self, text: str) -> Iterator[int]:
        return chain.from_iterable(map(self.__getitem__, runs_of(text)))

    def _of_word(self, word: str) -> int:
        name = stemmer_for(word, self._language)
        if name not in self._stemmers:
            self._stemmers[name] = Stemmer(name, 0)
        key = f"{self._field} {self._language} {self._stemmers[name].stemWord(word)}"
        return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=TERM_BITS // 8).digest())
