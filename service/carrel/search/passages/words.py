"""From text to the terms that an index holds. A term is a hash of a word, so an index holds no text.

A text is split into *runs* at ASCII spaces and punctuation, a run gives one or more words, and a word gives a term.
A term's high bits stand for the word's stem, and its low bits for its *form*: the word as it was typed. So all the
forms of one stem lie side by side in an index, and one read gets them.
"""

import hashlib
import operator
import re
import zlib
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from itertools import chain

from Stemmer import Stemmer

from carrel.search.passages.compounds import AMOUNT, COMPOUND, is_phrase, words_of_amount, words_of_compound
from carrel.search.passages.languages import split_ending, stemmer_for
from carrel.search.passages.spellings import SIGNS_TO_SPACES, fold, other_spellings

TERM_BITS = 42
FORM_BITS = 10
FORM_MASK = (1 << FORM_BITS) - 1
ENDING_BITS = 2
"""The lowest bits of a form, in which alone the inflections of one word differ."""


class Field(IntEnum):
    """Where a word stands. A term is moved from the text to another field by an exclusive or with this."""

    TEXT = 0
    HEADING = 1 << FORM_BITS
    NAME = 2 << FORM_BITS


_LONGEST_WORD = 100
_MOST_PARTS = 7  # what has more is a hash or Base64
_IDEOGRAPHS = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Tibetan, Burmese, Khmer, kana, and Korean, whose words carry their particles.
_SYLLABLES = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af"
_WORD = re.compile(f"(?P<unspaced>[{_IDEOGRAPHS}{_SYLLABLES}]+)|[^ {_IDEOGRAPHS}{_SYLLABLES}]+")
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}\uac00-\ud7af]")
# Where the parts of `getUser`, `HTTPServer` and `FY2018` meet.
_JOINT = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])"
)


def runs_of(text: str) -> list[bytes]:
    """Split a text at ASCII spaces and punctuation. This is quick, and most runs are a word that is known."""
    return text.encode(errors="replace").translate(SIGNS_TO_SPACES).split()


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
    """The terms of each run in one language, worked out when it is first met. For one thread."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._stemmers: dict[str, Stemmer] = {}
        self.of_word = cache(self._of_word)
        self._of_compound = cache(self._terms_of_compound)

    def __missing__(self, run: bytes) -> tuple[int, ...]:
        text = run.decode()
        terms = list(map(self.of_word, words_of(text)))
        if len(text) <= _LONGEST_WORD:
            for word in _words(" ".join(other_spellings(text))):
                stem = self.of_word(word) & ~FORM_MASK  # with no form, since nobody typed it
                if all(term & ~FORM_MASK != stem for term in terms):
                    terms.append(stem)
        self[run] = tuple(terms)
        return self[run]

    def of_text(self, text: str) -> Iterator[int]:
        """The terms of a text's words."""
        return chain.from_iterable(map(self.__getitem__, runs_of(text)))

    def of_wholes(self, text: str) -> Iterator[int]:
        """The terms of its amounts and compounds, of which `of_text` gives only the parts."""
        for amount in AMOUNT.finditer(text):
            yield from map(self.of_word, words_of_amount(amount))
        for compound in COMPOUND.findall(text):
            yield from self._of_compound(compound)

    def stem(self, word: str) -> str:
        name = stemmer_for(word, self._language)
        if name not in self._stemmers:
            self._stemmers[name] = Stemmer(name, 0)
        return str(self._stemmers[name].stemWord(word))

    def _terms_of_compound(self, compound: str) -> list[int]:
        terms = [self.of_word(word[:_LONGEST_WORD]) for word in words_of_compound(compound)]
        if is_phrase(compound):
            return [term & ~FORM_MASK for term in terms]
        return terms

    def _of_word(self, word: str) -> int:
        key = f"{self._language} {self.stem(word)}"
        stem_hash = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())
        return stem_hash >> (64 - TERM_BITS) & ~FORM_MASK | _form_of(word)


def _form_of(word: str) -> int:
    """A hash of the word without its ending, and then the ending. The hash is never 0, which stands for no form."""
    base, ending = split_ending(word)
    base_hash = 1 + zlib.crc32(base.encode()) % (FORM_MASK >> ENDING_BITS)
    return base_hash << ENDING_BITS | ending
