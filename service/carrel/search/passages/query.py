"""Turning the query of `find_passages` into the words that are looked for. A query has no syntax."""

import re
from itertools import pairwise
from typing import NamedTuple

from carrel.errors import bad_argument
from carrel.search.passages.compounds import (
    AMOUNT,
    COMPOUND,
    is_phrase,
    join_parts,
    words_of_amount,
    words_of_compound,
)
from carrel.search.passages.languages import ASKING_WORDS, STOP_WORDS, language_of
from carrel.search.passages.spellings import fold, other_spellings
from carrel.search.passages.words import runs_of, words_of

MOST_CHARS = 4000

_STEM_CHARS = 5
_ASKING_WEIGHT = 0.25
_GUESS_WEIGHT = 0.5
"""For what the query may mean but does not say: another spelling, or two of its words as one."""
_HINT = "Give a question, or words that the passage would hold. search_files finds exact text and signs."


class PassageQuery(NamedTuple):
    """A query, as ranking needs it."""

    text: str
    language: str
    weights: dict[str, float]
    """The words to look for, folded, and how much each counts."""
    run_together: set[str]
    """Those of them that are two words of the query as one. They count only where a text has them so."""
    joined: dict[str, list[str]]
    """Neighbours as one word, which is how a file's name often has them, and the words that each is made of."""
    pairs: set[str]
    """Neighbours as a folded text would have them, but for the second one's ending."""


class _Run(NamedTuple):
    text: str
    words: list[str]


def parse_query(text: str) -> PassageQuery:
    """Split a query into its words. One that is too long, or has nothing but stop words, is refused."""
    if len(text) > MOST_CHARS:
        raise bad_argument(
            "query", f"has {len(text)} characters; the limit is {MOST_CHARS}.", "Ask one question."
        )
    plain = AMOUNT.sub(_without_separators, text)
    runs = []
    for run in map(bytes.decode, runs_of(plain)):
        if words := words_of(run):
            runs.append(_Run(run, words))
    if not runs:
        raise bad_argument("query", "has no words.", _HINT)
    language = language_of(word for run in runs for word in run.words)
    keywords = _keywords(runs, STOP_WORDS[language], capitals_count=not text.isupper() or len(runs) == 1)

    weights = {word: _ASKING_WEIGHT if word in ASKING_WORDS else 1.0 for word in keywords}
    for word in _words_with_punctuation(text, plain):
        weights.setdefault(word, 1)
    if not weights:
        raise bad_argument("query", "has only stop words, which nearly every passage holds.", _HINT)

    joined = _joined_neighbours([run.words[0] for run in runs])
    run_together = [word for word, parts in joined.items() if len(parts) == 2 and parts[0] in keywords]
    for compound in filter(is_phrase, COMPOUND.findall(plain)):
        run_together += words_of_compound(compound)
    guesses = dict.fromkeys([*run_together, *_other_spellings(runs, set(keywords))], _GUESS_WEIGHT)
    pairs = _pairs(text, set(keywords) - ASKING_WORDS)
    return PassageQuery(text, language, guesses | weights, set(run_together) - set(weights), joined, pairs)


def _without_separators(amount: re.Match[str]) -> str:
    """`7,200.00` is not about 7, 200 or 00. But `7 200` and `7,20` may each be two numbers, and stay as they are."""
    if amount["separator"] == " " or (amount["plain"] and amount["fraction"] != "00"):
        return amount[0]
    return words_of_amount(amount)[0]


def _keywords(runs: list[_Run], stop_words: frozenset[str], *, capitals_count: bool) -> list[str]:
    keywords = []
    for index, run in enumerate(runs):
        if capitals_count and _is_label(run.text, is_first=index == 0):
            keywords += run.words
        else:
            keywords += [word for word in run.words if word not in stop_words]
    return keywords


def _words_with_punctuation(text: str, with_plain_amounts: str) -> list[str]:
    words = []
    for amount in AMOUNT.finditer(text):
        words += words_of_amount(amount)
    for compound in COMPOUND.findall(with_plain_amounts):
        if not is_phrase(compound):
            words += words_of_compound(compound)
    return words


def _other_spellings(runs: list[_Run], keywords: set[str]) -> list[str]:
    words = []
    for run in runs:
        if keywords.intersection(run.words):
            words += [word for other in other_spellings(run.text) for word in words_of(other)]
    return words


def _joined_neighbours(words: list[str]) -> dict[str, list[str]]:
    """Each two and each three words that follow each other, as one word."""
    joined = {}
    for count in (2, 3):
        for start in range(len(words) - count + 1):
            parts = words[start : start + count]
            joined[join_parts(parts)] = parts
    return joined


def _pairs(text: str, keywords: set[str]) -> set[str]:
    pairs = set()
    for first, second in pairwise(fold(text).split()):
        if first in keywords and second in keywords:
            stem = f"{second} "[:_STEM_CHARS]  # a short word must end where it does
            pairs.add(f" {first} {stem}")
    return pairs


def _is_label(run: str, *, is_first: bool) -> bool:
    """Whether capitals make it a name or label, such as IT, US, WHO, and the A of Exhibit A."""
    if is_first and len(run) == 1:
        return False
    return run.isupper() and run not in ("I", "AND", "OR", "NOT", "THE")
