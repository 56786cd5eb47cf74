"""Turning the query of `find_passages` into the words that are looked for. A query has no syntax."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from carrel.errors import bad_argument
from carrel.search.passages.languages import STOP_WORDS, language_of
from carrel.search.passages.words import Terms, fold, runs_of, words_of

MOST_CHARS = 4000

_STEM_CHARS = 5
_HINT = "Give a question, or words that the passage would hold. search_files finds exact text and signs."


class PassageQuery(NamedTuple):
    """A query, as ranking needs it."""

    text: str
    words: list[str]
    """Without its stop words, and each once."""
    joined: list[str]
    """Neighbours as one word, which is how a file's name often has them."""
    pairs: set[str]
    """Neighbours as a folded text would have them, but for the second one's ending."""

    def terms(self, languages: Collection[str], *, in_name: bool = False) -> list[tuple[int, ...]]:
        """For each word, its term in each language. Words with one stem count once."""
        stemmers = [Terms(language, in_name=in_name) for language in languages]
        words = self.words + self.joined if in_name else self.words
        terms = [tuple(stemmer.of_word(word) for stemmer in stemmers) for word in words]
        return list(dict.fromkeys(terms))


def parse_query(text: str) -> PassageQuery:
    """Split a query into its words. One that is too long, or has nothing but stop words, is refused."""
    if len(text) > MOST_CHARS:
        raise bad_argument(
            "query", f"has {len(text)} characters; the limit is {MOST_CHARS}.", "Ask one question."
        )
    runs = []
    for run in map(bytes.decode, runs_of(text)):
        if words := words_of(run):
            runs.append((run, words))
    if not runs:
        raise bad_argument("query", "has no words.", _HINT)
    all_words = [word for _, words in runs for word in words]
    stop_words = STOP_WORDS[language_of(all_words)]
    capitals_mean_something = not text.isupper() or len(runs) == 1
    keywords = []
    for index, (run, words) in enumerate(runs):
        if capitals_mean_something and _is_label(run, is_first=index == 0):
            keywords += words
        else:
            keywords += [word for word in words if word not in stop_words]
    if not keywords:
        raise bad_argument("query", "has only stop words, which nearly every passage holds.", _HINT)
    joined = _joined_neighbours([words[0] for _, words in runs])
    return PassageQuery(text, list(dict.fromkeys(keywords)), joined, _pairs(text, set(keywords)))


def _joined_neighbours(words: list[str]) -> list[str]:
    """Each two and each three words that follow each other, as one word."""
    joined = []
    for count in (2, 3):
        for start in range(len(words) - count + 1):
            joined.append("".join(words[start : start + count]))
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
